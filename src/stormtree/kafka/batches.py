"""What a spout emits: consecutive messages of one partition, and where they came from."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson


def position_key(topic: str, partition: int) -> str:
    """How a partition is called among a record's offsets."""
    return f"{topic}:{partition}"


def log_key(topic: str, partition: int) -> str:
    """Where the offsets say which `Origin.log` they count in."""
    return f"{topic}:{partition}:log"


class Origin(NamedTuple):
    topic: str  # or a file
    partition: int
    offsets: list[int]  # of each message
    end: int  # the offset to resume from, once the batch is committed
    # The topic's id and the last message's leader epoch. Kafka may give an offset out twice.
    log: tuple[str, int] | None = None

    @property
    def position(self) -> dict[str, Any]:
        part = self.topic, self.partition
        return {position_key(*part): self.end} | ({log_key(*part): self.log} if self.log else {})

    def name(self, message: int) -> str:
        return f"{self.topic}:{self.partition}:{self.offsets[message]}"

    def rejections(self, rejections: Iterable[Any]) -> list[tuple[bytes, bytes]]:
        """Keys and values for the rejected topic. One that is sent again has the same key."""
        return [
            (
                f"{self.name(message)}:{line}".encode(),
                orjson.dumps(
                    {
                        "topic": self.topic,
                        "partition": self.partition,
                        "offset": self.offsets[message],
                        "line": line,
                        "reason": reason,
                    }
                ),
            )
            for message, line, reason in rejections
        ]


class Batch(NamedTuple):
    origin: Origin
    messages: list[Any]
