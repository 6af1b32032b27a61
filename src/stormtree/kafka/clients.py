"""kafka-python's clients, set up so that they neither skip, commit nor create anything."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import AuthorizationError, KafkaError, PolicyViolationError

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError

from . import internals, logins


def open_client(client: type, environment: Environment, **options: Any) -> Any:
    try:
        return client(
            bootstrap_servers=environment.kafka.split(","),
            client_id="stormtree",
            bootstrap_timeout_ms=5_000,
            reconnect_backoff_max_ms=2_000,
            **logins.arguments(environment.kafka_login),
            **options,
        )
    except KafkaError as error:
        raise environment.unreachable("Kafka", error) from error


def consumer(environment: Environment) -> KafkaConsumer:
    return open_client(
        KafkaConsumer,
        environment,
        enable_auto_commit=False,
        metrics_enabled=False,
        auto_offset_reset="none",
        allow_auto_create_topics=False,
        isolation_level="read_committed",
        max_poll_records=20_000,
        fetch_max_bytes=internals.FETCH_BYTES,
        max_partition_fetch_bytes=internals.FETCH_BYTES,
        metadata_max_age_ms=10_000,
        fetch_max_wait_ms=40,
    )


def admin(environment: Environment) -> KafkaAdminClient:
    return open_client(KafkaAdminClient, environment)


def create_topics(environment: Environment, topics: Iterable[str], partitions: int) -> list[str]:
    """Create the missing topics, with the broker's default number of replicas.

    Returns those that this account may not create.
    """
    with closing(admin(environment)) as client, explained("create topics"):
        absent = sorted(set(topics) - set(client.list_topics()))
        wanted = {topic: {"num_partitions": partitions} for topic in absent}
        try:
            if wanted:
                client.create_topics(wanted, wait_for_metadata=True)
        except AuthorizationError, PolicyViolationError:
            return absent
    return []


def partitions_of(client: KafkaConsumer, topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in sorted(client.partitions_for_topic(topic))]


def required_partitions(client: KafkaConsumer, topic: str) -> list[TopicPartition]:
    if not (partitions := partitions_of(client, topic)):
        raise StormtreeError(f"Kafka has no topic {topic}, or this account may not see it")
    return partitions


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise StormtreeError(f"Kafka could not {action}: {error}") from error
