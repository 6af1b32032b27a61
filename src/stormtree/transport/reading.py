"""Reading a topic in batches from committed offsets."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from stormtree.environment import Environment
from stormtree.errors import StormtreeError
from stormtree.transport import clients
from stormtree.transport.batches import Batch, Origin, position_key

_BATCH_BYTES = 1 << 20
_PARTITION_CHECK_SECONDS = 5


class TopicReader:
    def __init__(self, environment: Environment, topic: str, warn: Callable[[str], None]) -> None:
        self._consumer, self._topic, self._warn = clients.consumer(environment), topic, warn
        self._offsets: dict[str, int] = {}
        self._checked = 0.0

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._offsets = dict(offsets)
        self._assign()

    def poll(self, wait_ms: int) -> Iterator[Batch]:
        if time.monotonic() > self._checked + _PARTITION_CHECK_SECONDS:
            self._checked = time.monotonic()
            if len(self._consumer.partitions_for_topic(self._topic)) > len(
                self._consumer.assignment()
            ):
                self._assign()
        try:
            fetched = self._consumer.poll(timeout_ms=wait_ms)
        except OffsetOutOfRangeError:
            self._assign()
            return
        for part, records in fetched.items():
            end = self._offsets[position_key(*part)] = self._consumer.position(part)
            yield from _batches(part, records, end)

    def _assign(self) -> None:
        """Take every partition, each from its saved offset or else from its start."""
        partitions = clients.partitions_of(self._consumer, self._topic)
        if not partitions:
            raise StormtreeError(f"Kafka has no topic {self._topic}")
        self._consumer.assign(partitions)
        first = self._consumer.beginning_offsets(partitions)
        last = self._consumer.end_offsets(partitions)
        for part in partitions:
            offset = self._offsets.get(key := position_key(*part), first[part])
            if not first[part] <= offset <= last[part]:
                cause = "have expired unread" if offset < first[part] else "may have been lost"
                self._warn(
                    f"{key} now holds offsets {first[part]} to {last[part]}, but the saved offset "
                    f"is {offset}: messages {cause}. Reading goes on from {first[part]}."
                )
                offset = first[part]
            self._offsets[key] = offset
            self._consumer.seek(part, offset)


def _batches(part: TopicPartition, records: list[Any], end: int) -> Iterator[Batch]:
    offsets, messages = [record.offset for record in records], [record.value for record in records]
    sizes = [record.serialized_value_size for record in records]
    start = size = 0
    # Compressed messages can unpack to far more than was fetched.
    for index in range(len(records) if sum(sizes) > _BATCH_BYTES else 0):
        if size > _BATCH_BYTES:
            yield Batch(
                Origin(part.topic, part.partition, offsets[start:index], offsets[index]),
                messages[start:index],
            )
            start, size = index, 0
        size += sizes[index]
        if sizes[index] > clients.MAX_MESSAGE_BYTES:
            messages[index] = f"{sizes[index]:,} bytes; the limit is {clients.MAX_MESSAGE_BYTES:,}"
    yield Batch(Origin(part.topic, part.partition, offsets[start:], end), messages[start:])
