"""Merges a topic's partitions by (timestamp, partition, offset), keeping each partition's order.

The next message is always the least of the partitions' first unread ones. That depends on the
offsets alone, so a reader that starts again from a commit goes on in the same order. It equals a
stable sort by each partition's greatest timestamp so far, which is how many are merged at once.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .record_batches import Fetched, Records
from .record_kernels import HEADERS, KEY, OFFSET, TIME

UNKNOWN_EPOCH = -1
NEVER, FOREVER = -(2**63), 2**63 - 1
_SHARED_BYTES, _SMALLEST_SHARE, _LARGEST_SHARE = 16 << 20, 32 << 10, 4 << 20


@dataclass(slots=True)
class _Chunk:
    records: Records
    times: np.ndarray  # each record's greatest timestamp so far
    arrived: float


class PartitionQueue:
    """What has been fetched of a partition, and is not yet merged.

    Attributes:
        offset, epoch: where the next fetch starts, and the leader epoch of the message before
        taken: the offset that follows the last message in a batch
        end: where the partition ended at the last fetch
        stop: the offset from which messages are not wanted
        latest: the greatest timestamp among the records that were last decoded
        share: how many bytes to fetch, and to decode ahead
        memory: how many bytes it holds, some of which may have been taken
        batch_bytes: how large a fetch must be to hold one of the producer's batches
        is_blocked: whether a gap follows the messages in the queue
    """

    def __init__(self, number: int, offset: int, epoch: int, stop: int = FOREVER) -> None:
        self.number, self.offset, self.epoch, self.stop = number, offset, epoch, stop
        self.taken, self.end, self.latest, self.arrived = offset, FOREVER, NEVER, -np.inf
        self.share = self.memory = self.batch_bytes = self._decoded_bytes = 0
        self.is_blocked = False
        self._fetches: deque[Fetched] = deque()
        self._chunks: deque[_Chunk] = deque()

    def __bool__(self) -> bool:
        return bool(self._chunks or self._fetches)

    @property
    def is_behind(self) -> bool:
        """Whether the partition may hold messages that have not been decoded."""
        return bool(self._fetches) or self.offset < min(self.end, self.stop)

    @property
    def bound(self) -> int:
        """No message that is still to be decoded comes before this time."""
        return self.latest if self._chunks or not self.is_behind else NEVER

    @property
    def next_wanted(self) -> int:
        return min(self.offset, self.stop)

    @property
    def first_time(self) -> int:
        return int(self._chunks[0].times[0]) if self._chunks else FOREVER

    @property
    def waiting_since(self) -> float:
        return self._chunks[0].arrived if self._chunks else np.inf

    @property
    def has_room(self) -> bool:
        is_blocked = self._fetches or (self.is_blocked and self._chunks)
        return not is_blocked and self._decoded_bytes < self.share

    def add(self, fetched: Fetched) -> None:
        self._fetches.append(fetched)
        (self.offset, self.epoch), self.arrived = fetched.end, time.monotonic()
        self.is_blocked = False
        self._measure()

    def decode(self) -> None:
        while self._fetches and self._decoded_bytes < self.share:
            data, table = self._fetches[0].decode(self.share)
            if not self._fetches[0]:
                self._fetches.popleft()
            if len(table := table[: table[:, OFFSET].searchsorted(self.stop)]):
                times = np.maximum(
                    np.maximum.accumulate(table[:, TIME]),
                    self.latest if self._chunks else NEVER + 1,
                )
                self._chunks.append(_Chunk(Records(data, table), times, self.arrived))
                self.latest = int(times[-1])
            self._measure()

    def take(self, until: int) -> list[tuple[Records, np.ndarray]]:
        """Remove the records up to a time, that one included."""
        taken = []
        while self._chunks and (chunk := self._chunks[0]).times[0] <= until:
            (data, table), count = chunk.records, chunk.times.searchsorted(until, "right")
            taken.append((Records(data, table[:count]), chunk.times[:count]))
            chunk.records, chunk.times = Records(data, table[count:]), chunk.times[count:]
            if not len(chunk.times):
                self._chunks.popleft()
            self._measure()
        return taken

    def _measure(self) -> None:
        self._decoded_bytes, self.memory = 0, sum(len(fetched.data) for fetched in self._fetches)
        for data, table in (chunk.records for chunk in self._chunks):
            self._decoded_bytes += table.item(-1, HEADERS) - table.item(0, KEY) + table.nbytes
            self.memory += len(data) + table.nbytes


def divide_memory(queues: Sequence[PartitionQueue]) -> None:
    """Each has an equal share. Those that have run dry, and so hold up the rest, may get more."""
    dry = [queue for queue in queues if queue.bound == NEVER and queue.is_behind]
    usual = max(_SHARED_BYTES // len(queues), _SMALLEST_SHARE)
    spare = (3 * _SHARED_BYTES - sum(queue.memory for queue in queues)) // max(3 * len(dry), 1)
    for queue in queues:
        queue.share = min(usual, _LARGEST_SHARE)
    for queue in dry:
        queue.share = min(max(usual, spare), _LARGEST_SHARE)


def awaited(queues: Sequence[PartitionQueue], hold: float) -> list[PartitionQueue]:
    """The partitions that may yet bring an earlier message.

    One that has a backlog is waited for however long it takes. One that is at its end but has just
    had messages is waited for until a message has waited `hold` seconds, or a queue is full.
    """
    recent = time.monotonic() - hold
    is_patient = hold and all(q.waiting_since > recent and q.has_room for q in queues)
    return [queue for queue in queues if queue.is_behind or (is_patient and queue.arrived > recent)]


def merge(
    queues: Sequence[PartitionQueue], pending: Sequence[PartitionQueue]
) -> tuple[Records, np.ndarray] | None:
    """Remove the records that no `pending` partition can precede. Also gives their partitions."""
    limit, limiting = min(((q.bound, q.number) for q in pending), default=(FOREVER, FOREVER))
    if limit == NEVER:
        return None
    taken = [
        (records, times, queue.number)
        for queue in queues
        for records, times in queue.take(limit - (queue.number > limiting))
    ]
    if not taken:
        return None
    parts, times, numbers = zip(*taken, strict=True)
    data, table = Records.joined(parts)
    partitions = np.repeat(np.array(numbers, np.int32), list(map(len, times)))
    if numbers[0] == numbers[-1]:
        return Records(data, table), partitions
    order = np.argsort(np.concatenate(times), kind="stable")
    return Records(data, table.take(order, axis=0)), partitions[order]
