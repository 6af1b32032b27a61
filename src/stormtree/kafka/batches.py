"""What a spout emits: consecutive messages of one partition, and where they came from."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson


def position_key(topic: str, partition: int) -> str:
    """The key of a partition's offset in a job's record."""
    return f"{topic}:{partition}"


def log_key(topic: str, partition: int) -> str:
    """The key of the `Origin.log` to which that offset belongs."""
    return f"{topic}:{partition}:log"


class Origin(NamedTuple):
    """Where the messages of a batch stand in their partition."""

    topic: str  # or the name of a file
    partition: int
    offsets: list[int]  # of each message
    end: int  # the offset to resume from, once the batch is committed
    # Kafka can reuse an offset, so the topic's id and the last message's leader epoch go with it.
    log: tuple[str, int] | None = None

    @property
    def position(self) -> dict[str, Any]:
        part = self.topic, self.partition
        return {position_key(*part): self.end} | ({log_key(*part): self.log} if self.log else {})

    def name(self, message: int) -> str:
        return f"{self.topic}:{self.partition}:{self.offsets[message]}"

    def rejections(self, rejections: Iterable[Any]) -> Iterator[tuple[bytes, bytes]]:
        """Keys and values for the rejected topic. One that is sent again has the same key."""
        partition = {"topic": self.topic, "partition": self.partition}
        for message, line, reason in rejections:
            value = partition | {"offset": self.offsets[message], "line": line, "reason": reason}
            yield f"{self.name(message)}:{line}".encode(), orjson.dumps(value)


class Batch(NamedTuple):
    origin: Origin
    messages: list[Any]
