"""What a spout emits: some messages of one topic, and where they came from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from stormtree.data.message_columns import Messages


def position_key(topic: str, partition: int) -> str:
    """The key of a partition's offset in a job's record."""
    return f"{topic}:{partition}"


def log_key(topic: str, partition: int) -> str:
    """Kafka can reuse an offset, so the topic's id and a leader epoch are kept under this key."""
    return f"{topic}:{partition}:log"


class Origin(NamedTuple):
    """Where the messages of a batch stand in their topic."""

    topic: str  # or the name of a file
    partitions: np.ndarray  # of each message
    offsets: np.ndarray
    position: dict[str, Any]  # what a job's offsets gain, once the batch is committed

    @classmethod
    def of_range(cls, topic: str, start: int, stop: int) -> Origin:
        """Consecutive messages of a source that has one partition."""
        partitions = np.zeros(stop - start, np.int32)
        return cls(topic, partitions, np.arange(start, stop), {position_key(topic, 0): stop})

    def name(self, message: int) -> str:
        return f"{self.topic}:{self.partitions[message]}:{self.offsets[message]}"

    def rejections(self, rejections: Iterable[Any]) -> Iterator[tuple[bytes, bytes]]:
        """Keys and values for the rejected topic. One that is sent again has the same key."""
        for message, line, reason, *quoted in rejections:
            partition, offset = int(self.partitions[message]), int(self.offsets[message])
            value = {"topic": self.topic, "partition": partition, "offset": offset}
            value |= {"line": line, "reason": reason} | dict(*quoted)
            yield f"{self.name(message)}:{line}".encode(), orjson.dumps(value)


class Batch(NamedTuple):
    origin: Origin
    messages: Messages

    @classmethod
    def from_parts(cls, parts: Sequence[Any]) -> Batch:
        return cls(Origin(*parts[0]), Messages.from_parts(parts[1]))
