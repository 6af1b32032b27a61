"""Rows that wait for their labels and labels that wait for their rows, joined by id.

An id is held from when it first comes until it expires, also after its join, so that whatever
repeats it is known. Ids are numbered, and stored in segments, in the order in which they came.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from stormtree.base import folders
from stormtree.base.migrations import upgrade_waiting
from stormtree.data.message_columns import ByteStrings
from stormtree.kafka.record_batches import taken

from .id_index import UNKNOWN, IdIndex
from .record import COUNTS
from .segments import JOINED, LABEL, ROW, Entries, Segment

_SEGMENT_BYTES = 8 << 20
_NAMES = {ROW: "rows", LABEL: "labels"}
_first = attrgetter("first")


def warm_up() -> None:
    with folders.compiling("waiting"):
        ids = ByteStrings.of([b"%d" % number for number in range(1_000)])
        IdIndex().look_up(taken(ids, slice(None)), add=True)


class Waiting:
    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = Counter({name: counts.get(name, 0) for name in COUNTS})
        self.size = 0  # in bytes, before compression
        self._index = IdIndex()
        self._segments: list[Segment] = []
        self._saves, self._latest = 0, 0.0

    def add(self, entries: Entries, now: float) -> list[tuple[bytes, bytes]]:
        """Returns the pairs of a row and a label that have now met."""
        if not (count := len(entries.sizes)):
            return []
        kind, first, self._latest = entries.kind, self._index.next, max(now, self._latest)
        numbers = self._index.look_up(entries.ids, add=True)
        pairs, joined = list[tuple[bytes, bytes]](), ByteStrings.of([])
        if (fresh := self._index.next - first) < count:
            own, new = entries.items(), np.flatnonzero(numbers == UNKNOWN)
            met = self._meet(kind, np.where(numbers < first, numbers, UNKNOWN))
            pairs = [(own[at], other) if kind == ROW else (other, own[at]) for at, other in met]
            joined = taken(entries.ids, np.array([at for at, _ in met], int))
            rest = ByteStrings.of([own[at] for at in new.tolist()])
            entries = Entries.of(taken(entries.ids, new), kind, rest)
        kinds, times = bytes([kind]) * fresh, np.full(fresh, self._latest)
        parts = entries.ids, kinds, entries.sizes, entries.compressed, times, joined
        self._append(Segment(first, parts))
        if self._segments[-1].size < _SEGMENT_BYTES // 16:  # Merging compresses them again.
            self._merge_small_segments()
        self.counts[f"{_NAMES[kind]}_waiting"] += fresh
        self.counts[f"{_NAMES[ROW + LABEL - kind]}_waiting"] -= len(pairs)
        self.counts[f"{_NAMES[kind]}_repeated"] += count - fresh - len(pairs)
        self.counts["rows_joined"] += len(pairs)
        return pairs

    def expire(self, before: float, most_waiting: int, most_bytes: int) -> bool:
        """Forget the ids that came `before`, and the oldest beyond the limits. True if any went."""
        known = len(self._index)
        while self._segments:
            segment = self._segments[0]
            excess = self.counts["rows_waiting"] + self.counts["labels_waiting"] - most_waiting
            gone = int(segment.times.searchsorted(before, "right")) - segment.start
            if gone > 0 or excess > 0 or self.size > most_bytes:
                kinds, sizes = segment.unexpired()
                for amounts, too_much in (kinds != JOINED, excess), (sizes, self.size - most_bytes):
                    gone = max(gone, int(np.append(0, amounts.cumsum()).searchsorted(too_much)))
                gone = min(gone, len(kinds))
                self._index.first += gone
                for kind, name in _NAMES.items():
                    expired = int(np.count_nonzero(kinds[:gone] == kind))
                    self.counts.update({f"{name}_waiting": -expired, f"{name}_expired": expired})
                self.size -= int(sizes[:gone].sum())
                segment.start += gone
            if segment.start < len(segment):
                break
            del self._segments[0]
        return len(self._index) < known

    def save(self, write: Callable[[Any], str]) -> list[tuple[str, int]]:
        """Store what is new with `write`, which returns a name. Returns what `load` takes."""
        segments, self._saves = self._segments, self._saves + 1
        for at, segment in enumerate(segments):
            # Of the stored segments, one is checked on each save.
            if segment.chunk is None or at == self._saves % len(segments):
                segment = segments[at] = segment.reclaimed()
                segment.chunk = segment.chunk or write(segment.to_parts())
        return [(str(segment.chunk), segment.start) for segment in segments]

    def load(self, saved: Iterable[Sequence[Any]], read: Callable[[str], Any]) -> None:
        for chunk, start in saved:
            segment = Segment(self._index.next - start, upgrade_waiting(read(chunk)), start, chunk)
            numbers = self._index.look_up(segment.joined, add=False)
            for number in numbers[numbers != UNKNOWN].tolist():
                self._join(*self._place(number))
            self._index.look_up(taken(segment.ids, slice(start, None)), add=True)
            self._append(segment)
            self._latest = segment.times.max(initial=self._latest)

    def _meet(self, kind: int, numbers: np.ndarray) -> list[tuple[int, bytes]]:
        """Join the held ids that are of the other kind. Returns their indices and entries."""
        met, held = [], np.flatnonzero(numbers != UNKNOWN)
        for at, number in zip(held.tolist(), numbers[held].tolist(), strict=True):
            segment, place = self._place(number)
            if segment.kinds[place] not in (JOINED, kind):
                met.append((at, segment.entry(place)))
                self._join(segment, place)
        return met

    def _place(self, number: int) -> tuple[Segment, int]:
        segment = self._segments[bisect_right(self._segments, number, key=_first) - 1]
        return segment, number - segment.first

    def _join(self, segment: Segment, at: int) -> None:
        if segment.kinds[at] != JOINED:
            self.size -= segment.sizes.item(at)
            segment.kinds[at] = JOINED

    def _append(self, segment: Segment) -> None:
        self._segments.append(segment)
        self.size += int(segment.unexpired()[1].sum())

    def _merge_small_segments(self) -> None:
        """Merge segments of similar size, or a slow stream would leave one for every batch."""
        segments = self._segments
        while len(segments) > 1:
            older, newer = segments[-2].size, segments[-1].size
            if older > 2 * newer or older + newer > _SEGMENT_BYTES:
                return
            segments[-2].extend(segments[-1])
            del segments[-1]
