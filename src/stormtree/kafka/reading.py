"""Reading topics in batches from committed offsets, each with its partitions merged."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from kafka import TopicPartition

from stormtree.base.environment import MAX_MESSAGE_BYTES, Environment
from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import QUOTED_BYTES, Messages

from .batches import Batch, Origin, log_key, position_key
from .fetching import Fetcher, Gap
from .merging import FOREVER, UNKNOWN_EPOCH, PartitionQueue, awaited, divide_memory, merge
from .progress import first_unread, with_loss
from .record_batches import Records
from .record_kernels import HEADERS, KEY, LEADER_EPOCH, LINES, OFFSET, VALUE

_BATCH_BYTES = 4 << 20
# One message may grow to this size, as typed rows or as answers.
_MAX_TYPED_BYTES = 32 << 20


class TopicReader:
    """Reads all the `topics`. The first must exist, and the others are taken up once they do.

    `hold` is for how many seconds a partition that has just had messages is waited for. `stops`
    has, by `position_key`, the offsets at which to stop; a partition that it lacks is not read.
    """

    def __init__(
        self,
        environment: Environment,
        topics: Sequence[str],
        features: int,
        warn: Callable[[str], None],
        hold: float = 0,
        stops: Mapping[str, int] | None = None,
    ) -> None:
        self._environment, self._topics, self._warn = environment, topics, warn
        self._row_bytes, self._hold, self._stops = 100 + 8 * features, hold, stops
        self.classes: dict[str, int] = {}  # By topic, how many probabilities an answer has.
        self.offsets: dict[str, Any] = {}  # as they will be once the last batch is committed
        self._queues: dict[str, list[PartitionQueue]] = {}
        self._ids: dict[str, str] = {}
        self._fetcher: Any = None

    @property
    def problem(self) -> str:
        """Why a partition cannot be read just now. Any thread may ask."""
        return fetcher.problem if (fetcher := self._fetcher) else ""

    @property
    def has_reached_stops(self) -> bool:
        queues = self._queues.get(self._topics[0])
        return bool(queues) and all(queue.taken >= queue.stop for queue in queues or ())

    def seek(self, offsets: Mapping[str, Any]) -> None:
        self.close()
        self.offsets, self._described = dict(offsets), None
        self._queues.clear()
        self._fetcher = Fetcher(self._environment, self._topics)

    def close(self) -> None:
        fetcher, self._fetcher = self._fetcher, None
        if fetcher:
            fetcher.brokers.close()

    def poll(self, wait_ms: int) -> list[Batch]:
        """Wait up to this long for batches. One without messages only moves the offsets."""
        deadline, wait = time.monotonic() + wait_ms / 1_000, 0.0
        while True:
            gaps = self._fetcher.receive(wait)
            batches = [*self._follow_topics(), *self._cross(gaps)]
            for topic in filter(self._queues.__contains__, self._topics):
                batches += self._take(topic)
            self._fetcher.request(self._queues)
            if batches or (wait := deadline - time.monotonic()) <= 0:
                return batches

    def _follow_topics(self) -> Iterator[Batch]:
        """Take up new topics and partitions, each from its saved offset or else from its start."""
        if (topics := self._fetcher.topics) is self._described:
            return
        if self._topics[0] not in topics:
            raise StormtreeError(f"Kafka has no topic {self._topics[0]}")
        self._described = topics
        self._queues = {name: own for name, own in self._queues.items() if name in topics}
        for name, topic in topics.items():
            if self._ids.get(name) != (topic_id := str(topic.id or "")):
                self._queues.pop(name, None)
            self._ids[name], queues = topic_id, self._queues.setdefault(name, [])
            if not queues:
                yield from self._start_again_if_recreated(name)
            for number in range(len(queues), len(topic.leaders)):
                key = position_key(name, number)
                _, epoch = self.offsets.get(log_key(name, number), ("", UNKNOWN_EPOCH))
                stop = FOREVER if self._stops is None else self._stops.get(key, 0)
                queues.append(PartitionQueue(number, self.offsets.get(key, 0), epoch, stop))

    def _start_again_if_recreated(self, topic: str) -> Iterator[Batch]:
        logs = {key: log for key, log in self.offsets.items() if key.endswith(":log")}
        old = {
            int(key.split(":")[-2]): topic_id
            for key, (topic_id, _) in logs.items()
            if key.startswith(f"{topic}:")
        }
        if self._ids[topic] and set(old.values()) - {"", self._ids[topic]}:
            text = (
                f"Topic {topic} was made anew, and its unread messages are lost. "
                "Reading goes on from its start."
            )
            self._warn(text)
            position = with_loss(self.offsets, topic, 0, text)
            for number in old:
                position |= self._position(topic, number, 0, UNKNOWN_EPOCH)
            yield self._without_messages(topic, position)

    def _cross(self, gaps: list[Gap]) -> Iterator[Batch]:
        """Go on past messages that are gone, and report them."""
        for gap in gaps:
            gap.queue.end, gap.queue.is_blocked = FOREVER, bool(gap.queue)
        # What was fetched before a gap is merged first. The next fetch then finds the gap again.
        gaps = [g for g in gaps if g.queue in self._queues.get(g.topic, ()) and not g.queue]
        parts = [TopicPartition(topic, queue.number) for topic, queue, _ in gaps]
        ranges = self._fetcher.brokers.ranges(parts) if gaps else []
        positions: dict[str, dict[str, Any]] = {}
        for (topic, queue, diverges_at), (first, last) in zip(gaps, ranges, strict=True):
            key, saved, lost = position_key(topic, queue.number), queue.offset, 0
            if diverges_at is not None:
                offset = max(min(diverges_at, saved), first)
                cause = f"{key} has lost messages that were already read, up to offset {saved}"
            elif saved > last:
                offset = last if queue.epoch != UNKNOWN_EPOCH else first
                cause = (
                    f"{key} now holds offsets {first} to {last}, and the saved offset is {saved}: "
                    "messages may have been lost"
                )
            else:
                offset, unread = max(first, saved), first_unread(self.offsets, topic, queue.number)
                lost = 0 if unread is None else max(first - max(unread, saved), 0)
                cause = f"{key} has lost {lost:,} messages, which expired unread" if lost else ""
            queue.offset = queue.taken = offset
            queue.epoch = UNKNOWN_EPOCH
            if cause:
                self._warn(text := f"{cause}. Reading goes on from {offset}.")
                position = positions.setdefault(topic, {})
                position |= with_loss(self.offsets | position, topic, lost, text)
                position |= self._position(topic, queue.number, offset, UNKNOWN_EPOCH)
        for topic, position in positions.items():
            yield self._without_messages(topic, position)

    def _take(self, topic: str) -> Iterator[Batch]:
        queues, main = self._queues[topic], self._queues[self._topics[0]]
        divide_memory(queues)
        for queue in queues:
            queue.decode()
        # On a backlog, labels must not run far ahead of their rows, nor joined rows of older ones.
        behind = [] if queues is main else [queue.bound for queue in main if queue.is_behind]
        is_due = min(queue.first_time for queue in queues) <= min(behind, default=FOREVER)
        if is_due and (merged := merge(queues, awaited(queues, self._hold))):
            divide_memory(queues)  # for the next fetch
            yield from self._batches(topic, *merged)
        # Aborted transactions and their markers take offsets too.
        passed = [queue for queue in queues if not queue and queue.taken < queue.next_wanted]
        if position_key(topic, 0) not in self.offsets and any(q.is_behind for q in queues):
            return  # It is not yet known where all partitions start.
        for queue in passed:
            queue.taken = queue.next_wanted
        if passed:
            places = [(queue.number, queue.taken, queue.epoch) for queue in passed]
            yield self._without_messages(
                topic, self._unsaved_starts(topic) | self._positions(topic, places)
            )

    def _batches(self, topic: str, records: Records, partitions: np.ndarray) -> Iterator[Batch]:
        """Cut merged records into batches, since rows can take far more memory than was fetched."""
        data, table = records
        row_bytes = self._row_bytes + 16 * self.classes.get(topic, 0)
        refused = _refuse_large(table, row_bytes)
        sizes = table[:, LINES] * row_bytes
        for field in (KEY, VALUE, HEADERS):
            sizes += table[:, field + 1]
        before, start, position = np.append(0, sizes.cumsum()), 0, self._unsaved_starts(topic)
        most = before[-1] // -(-before[-1] // _BATCH_BYTES) + 1  # Each batch has a fixed cost too.
        while start < len(table):
            stop = min(int(before.searchsorted(before[start] + most, "right")), len(table))
            own, numbers = table[start:stop], partitions[start:stop]
            last = np.full(numbers.max() + 1, -1)
            np.maximum.at(last, numbers, np.arange(len(numbers)))
            for number in np.flatnonzero(last >= 0).tolist():
                offset, epoch = own[last[number], [OFFSET, LEADER_EPOCH]].tolist()
                self._queues[topic][number].taken = offset + 1
                position |= self._position(topic, number, offset + 1, epoch)
            self.offsets |= position
            reasons = [(at - start, why) for at, why in refused.items() if start <= at < stop]
            messages = Records(data, own).messages()._replace(refused=reasons)
            yield Batch(Origin(topic, numbers, own[:, OFFSET].copy(), position), messages)
            start, position = stop, {}

    def _unsaved_starts(self, topic: str) -> dict[str, Any]:
        """A topic's first commit has every partition, so that a later one is known to be new."""
        queues = self._queues[topic]
        unsaved = [q for q in queues if position_key(topic, q.number) not in self.offsets]
        return self._positions(topic, [(q.number, q.taken, UNKNOWN_EPOCH) for q in unsaved])

    def _position(self, topic: str, number: int, offset: int, epoch: int) -> dict[str, Any]:
        return {
            position_key(topic, number): offset,
            log_key(topic, number): (self._ids[topic], epoch),
        }

    def _positions(self, topic: str, places: list[tuple[int, int, int]]) -> dict[str, Any]:
        return dict(item for place in places for item in self._position(topic, *place).items())

    def _without_messages(self, topic: str, position: dict[str, Any]) -> Batch:
        self.offsets |= position
        return Batch(Origin.of_range(topic, 0, 0)._replace(position=position), Messages.of([]))


def _refuse_large(table: np.ndarray, row_bytes: int) -> dict[int, str]:
    """The reason for each record that is past a limit. Its value is cut down to its start."""
    sizes, lines, most_lines = table[:, VALUE + 1], table[:, LINES], _MAX_TYPED_BYTES // row_bytes
    reasons = {}
    for at in np.flatnonzero((sizes > MAX_MESSAGE_BYTES) | (lines > most_lines)).tolist():
        reasons[at] = f"{lines[at]:,} lines; the limit is {most_lines:,}"
        if sizes[at] > MAX_MESSAGE_BYTES:
            reasons[at] = f"{sizes[at]:,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        sizes[at], lines[at] = min(sizes[at], QUOTED_BYTES + 1), 1
    return reasons
