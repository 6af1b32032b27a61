"""Writing to Kafka."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError, MessageSizeTooLargeError
from xxhash import xxh32_intdigest

from stormtree.base.environment import MAX_MESSAGE_BYTES, Environment
from stormtree.base.errors import StormtreeError

from . import internals
from .clients import open_client


class Sender:
    """A producer that knows whether all that it was given has arrived."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._producer = self._connect()
        self._sent: list[tuple[str, Any]] = []
        self._appended: dict[Any, str] = {}  # the topics of batches, by their futures
        self._may_append = True

    def send(
        self, topic: str, value: bytes, key: bytes | None = None, partition: int | None = None
    ) -> None:
        self._producer = self._producer or self._connect()
        try:
            self._sent.append((topic, self._producer.send(topic, value, key, partition=partition)))
        except KafkaError as error:
            self._give_up(topic, error)

    def send_all(self, topic: str, messages: Iterable[tuple[bytes, bytes]]) -> None:
        """Send keys and values. Appending to an open batch takes an eighth as long as `send`."""
        self._producer = self._producer or self._connect()
        try:
            parts = [TopicPartition(topic, n) for n in sorted(self._producer.partitions_for(topic))]
        except KafkaError as error:
            self._give_up(topic, error)
        now, append = int(time.time() * 1_000), internals.append_to_open_batch
        for key, value in messages:
            part = parts[xxh32_intdigest(key) % len(parts)]
            if self._may_append and (future := append(self._producer, part, now, key, value)):
                self._appended[future] = topic
            else:
                self.send(topic, value, key, part.partition)

    def flush(self) -> None:
        if self._sent:
            with suppress(KafkaError):  # The futures give a better reason.
                self._producer.flush()
        sent, self._sent = self._sent, []
        for topic, future in sent:
            if not future.succeeded():
                try:
                    future.get()
                except KafkaError as error:
                    self._give_up(topic, error)
        appended, self._appended = self._appended, {}
        for future, topic in appended.items():
            if not future.succeeded():  # The batch was split, and its parts cannot be traced.
                self._may_append = False
                self._give_up(topic, MessageSizeTooLargeError("a batch"))

    def close(self) -> None:
        if self._producer is not None:
            self._producer.close()

    def _connect(self) -> Any:
        return open_client(
            KafkaProducer,
            self._environment,
            allow_auto_create_topics=False,
            batch_size=256 << 10,
            linger_ms=10,
            metrics_enabled=False,
            max_request_size=MAX_MESSAGE_BYTES,
            max_block_ms=15_000,
        )

    def _give_up(self, topic: str, error: Exception) -> NoReturn:
        """Some errors end a producer for good, so the next message gets a new one."""
        producer, self._producer, self._sent, self._appended = self._producer, None, [], {}
        internals.stop_sending(producer)
        with suppress(KafkaError):
            producer.close(timeout=0)
        raise StormtreeError(f"Kafka topic {topic} cannot be written: {error}") from error
