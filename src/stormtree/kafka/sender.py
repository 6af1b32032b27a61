"""Writing single messages to Kafka. `writing` is for whole batches of them."""

from contextlib import suppress
from typing import Any, NoReturn

from kafka import KafkaProducer
from kafka.errors import KafkaError

from stormtree.base.environment import MAX_MESSAGE_BYTES, Environment
from stormtree.base.errors import StormtreeError

from . import internals
from .clients import open_client


class Sender:
    """A producer that knows whether all that it was given has arrived."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._producer: Any = None  # Many tasks never reject a row, and so need none.
        self._sent: list[tuple[str, Any]] = []

    def send(
        self, topic: str, value: bytes, key: bytes | None = None, milliseconds: int | None = None
    ) -> None:
        self._producer = self._producer or self._connect()
        try:
            self._sent.append(
                (topic, self._producer.send(topic, value, key, timestamp_ms=milliseconds))
            )
        except KafkaError as error:
            self._give_up(topic, error)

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
        producer, self._producer, self._sent = self._producer, None, []
        internals.stop_sending(producer)
        with suppress(KafkaError):
            producer.close(timeout=0)
        raise StormtreeError(f"Kafka topic {topic} cannot be written: {error}") from error
