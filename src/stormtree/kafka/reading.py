"""Reading a topic in batches from committed offsets."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from stormtree.base.environment import MAX_MESSAGE_BYTES, Environment
from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages

from . import clients, internals
from .batches import Batch, Origin, log_key, position_key

_BATCH_BYTES = 4 << 20
# One message may grow to this size, as typed rows or as answers.
_MAX_TYPED_BYTES = 32 << 20
_PARTITION_CHECK_SECONDS = 5
# A reader that has not fetched for this long may have missed that its topic was recreated.
_AWAY_SECONDS = 0.25
_IDLE_SECONDS = 3
_UNKNOWN = -1  # This is Kafka's value for an unknown leader epoch.


class TopicReader:
    """Reads all the `topics`. The first must exist, and the others are taken up once they do."""

    def __init__(
        self,
        environment: Environment,
        topics: Sequence[str],
        features: int,
        warn: Callable[[str], None],
    ) -> None:
        self._consumer, self._topics, self._warn = clients.consumer(environment), topics, warn
        self._environment = environment
        self._offsets: dict[str, Any] = {}
        self.classes: dict[str, int] = {}  # By topic, how many probabilities an answer has.
        self._row_bytes, self._checked, self._polled = 100 + 8 * features, 0.0, 0.0
        self._last_message_at = time.monotonic()

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._offsets, self._last_message_at = dict(offsets), time.monotonic()
        self._assign()

    def poll(self, wait_ms: int) -> Iterator[Batch]:
        if time.monotonic() > self._polled + _AWAY_SECONDS:
            clients.refresh_topics(self._consumer)
        if time.monotonic() > self._checked + _PARTITION_CHECK_SECONDS:
            self._checked = time.monotonic()
            assigned = self._consumer.assignment()
            if set(self._partitions()) != assigned or any(map(self._was_recreated, assigned)):
                self._assign()
        clients.set_pace(self._consumer, time.monotonic() > self._last_message_at + _IDLE_SECONDS)
        try:
            fetched = self._consumer.poll(timeout_ms=wait_ms)
            ends = {part: self._consumer.position(part) for part in fetched}
        except OffsetOutOfRangeError:
            self._assign()
            return
        except LogTruncationError as error:
            self._go_back(error.divergent_offsets)
            return
        self._polled = time.monotonic()
        if any(map(self._was_recreated, fetched)):
            self._assign()
            return
        for part, records in fetched.items():
            self._last_message_at = self._polled
            topic_id = internals.topic_id(self._consumer, part.topic)
            row_bytes = self._row_bytes + 16 * self.classes.get(part.topic, 0)
            for batch in _batches(part, topic_id, records, ends[part], row_bytes):
                self._offsets |= batch.origin.position
                yield batch

    def _partitions(self) -> list[TopicPartition]:
        consumer = self._consumer
        return [part for topic in self._topics for part in clients.partitions_of(consumer, topic)]

    def _assign(self) -> None:
        """Take every partition, each from its saved offset or else from its start."""
        clients.refresh_topics(self._consumer)
        if any(map(self._was_recreated, self._consumer.assignment())):
            # The old consumer's fetch session would go on asking for the old topic.
            old, self._consumer = self._consumer, clients.consumer(self._environment)
            old.close()
        partitions = self._partitions()
        if not partitions or partitions[0].topic != self._topics[0]:
            raise StormtreeError(f"Kafka has no topic {self._topics[0]}")
        self._consumer.assign(partitions)
        first = self._consumer.beginning_offsets(partitions)
        last = self._consumer.end_offsets(partitions)
        for part in partitions:
            offset, leader_epoch = self._start_of(part, first[part], last[part])
            log = internals.topic_id(self._consumer, part.topic), leader_epoch
            self._offsets |= {position_key(*part): offset, log_key(*part): log}
            internals.seek_checked(self._consumer, part, offset, leader_epoch)

    def _start_of(self, part: TopicPartition, first: int, last: int) -> tuple[int, int]:
        """The offset to go on from, and the leader epoch of the message before it, if known."""
        saved = self._offsets.get(key := position_key(*part), first)
        topic_id, leader_epoch = self._offsets.get(log_key(*part), (None, _UNKNOWN))
        place = first, _UNKNOWN
        if self._was_recreated(part):
            cause = "the topic was made anew, and unread messages are lost"
        elif saved < first:
            cause = "messages have expired unread"
        elif saved <= last:
            return saved, leader_epoch
        else:
            cause = "messages may have been lost"
            place = (last, leader_epoch) if topic_id else place
        self._warn(
            f"{key} now holds offsets {first} to {last}, and the saved offset is {saved}: "
            f"{cause}. Reading goes on from {place[0]}."
        )
        return place

    def _was_recreated(self, part: TopicPartition) -> bool:
        topic_id, _ = self._offsets.get(log_key(*part), (None, _UNKNOWN))
        return bool(topic_id) and topic_id != internals.topic_id(self._consumer, part.topic)

    def _go_back(self, divergences: Mapping[TopicPartition, OffsetAndMetadata | None]) -> None:
        """A broker has lost its last writes, and new messages have taken their offsets."""
        for part, found in divergences.items():
            saved = self._offsets[key := position_key(*part)]
            offset = saved if found is None else found.offset
            self._warn(
                f"{key} has lost messages that were already read, up to offset {saved}. "
                f"Reading goes on from {offset}."
            )
            log = self._offsets[log_key(*part)][0], _UNKNOWN
            self._offsets |= {position_key(*part): offset, log_key(*part): log}
        self._assign()


def _batches(
    part: TopicPartition, topic_id: str, records: list[Any], end: int, row_bytes: int
) -> Iterator[Batch]:
    """Cut a fetch into batches, since its rows can take far more memory than was fetched."""

    def batch(start: int, stop: int, end: int) -> Batch:
        log = topic_id, records[stop - 1].leader_epoch
        position = {position_key(*part): end, log_key(*part): log}
        partitions = np.full(stop - start, part.partition, np.int32)
        own = messages[start:stop]
        columns = Messages.of([b"" if type(value) is str else value for value in own])
        refused = [(index, value) for index, value in enumerate(own) if type(value) is str]
        origin = Origin(part.topic, partitions, np.array(offsets[start:stop]), position)
        return Batch(origin, columns._replace(refused=refused))

    offsets, messages = [record.offset for record in records], [record.value for record in records]
    start = size = 0
    for index, message in enumerate(messages):
        if size > _BATCH_BYTES:
            yield batch(start, index, offsets[index])
            start, size = index, 0
        if message is None:
            continue
        lines = 1 + (message.count(b"\n") if len(message) < 4_096 else _count_breaks(message))
        if len(message) > MAX_MESSAGE_BYTES:
            messages[index] = f"{len(message):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        elif lines * row_bytes > _MAX_TYPED_BYTES:
            messages[index] = f"{lines:,} lines; the limit is {_MAX_TYPED_BYTES // row_bytes:,}"
        else:
            size += len(message) + lines * row_bytes
    yield batch(start, len(records), end)


def _count_breaks(message: bytes) -> int:
    """On a long message this is ten times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(message, np.uint8) == ord("\n")))
