"""Rows that wait for their labels and labels that wait for their rows, joined by id.

An id is held from when it first comes until it expires, also after its join, so that whatever
repeats it is known. Ids are stored in segments, in the order in which they came. A segment also
lists the ids of earlier ones that were joined in its time, so a stored one need not change.
"""

from array import array
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# An id's entry is a row, or a label that starts with this mark. It is empty once it is joined.
LABEL = b"="
_JOINED = b""
# Python needs this much for an id, besides its text and its entry.
_ID_BYTES = 180
_SEGMENT_BYTES = 8 << 20

COUNTS = (
    "rows_joined", "rows_waiting", "labels_waiting", "rows_expired", "labels_expired",
    "rows_repeated", "labels_repeated",
)  # fmt: skip


@dataclass
class _Segment:
    ids: list[str] = field(default_factory=list)
    times: array = field(default_factory=lambda: array("d"))
    joined: list[str] = field(default_factory=list)
    size: int = 0  # in bytes, as it was filled or stored
    start: int = 0  # the ids before this one have expired
    chunk: str | None = None  # where it is stored, once it is


class Waiting:
    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = Counter({name: counts.get(name, 0) for name in COUNTS})
        self.size = 0
        self._entries: dict[str, bytes] = {}
        self._segments: deque[_Segment] = deque()
        self._saves = 0

    def add(self, ids: list[str], entries: list[bytes], now: float) -> list[tuple[bytes, bytes]]:
        """Add entries that are all rows or all labels. Returns the pairs that have now met."""
        if not ids:
            return []
        held, segment, kind = self._entries, self._open_segment(), _kind(entries[0])
        pairs, fresh = [], dict(zip(ids, entries, strict=True))
        if len(fresh) < len(ids) or not held.keys().isdisjoint(fresh):
            fresh = {}
            for key, entry in zip(ids, entries, strict=True):
                if (other := held.get(key)) is None and key not in fresh:
                    fresh[key] = entry
                elif other and _kind(other) != kind:
                    pairs.append((entry, other) if kind == "rows" else (other, entry))
                    self._join(key)
                    segment.joined.append(key)
                    segment.size += len(key) + _ID_BYTES
        held.update(fresh)
        size = _size(fresh, fresh.values())
        self.size += size
        segment.size += size
        segment.ids += fresh
        segment.times += array("d", [max([now, *segment.times[-1:]])]) * len(fresh)
        self.counts[f"{kind}_waiting"] += len(fresh)
        self.counts["labels_waiting" if kind == "rows" else "rows_waiting"] -= len(pairs)
        self.counts[f"{kind}_repeated"] += len(ids) - len(fresh) - len(pairs)
        self.counts["rows_joined"] += len(pairs)
        return pairs

    def expire(self, before: float, most_waiting: int, most_bytes: int) -> bool:
        """Forget the ids that came `before`, and the oldest beyond the limits. True if any went."""
        held, known = self._entries, len(self._entries)
        excess = self.counts["rows_waiting"] + self.counts["labels_waiting"] - most_waiting
        expired = {"rows": 0, "labels": 0}
        while self._segments:
            segment = self._segments[0]
            ids, at, old = segment.ids, segment.start, bisect_right(segment.times, before)
            while at < len(ids) and (at < old or excess > 0 or self.size > most_bytes):
                entry = held.pop(ids[at])
                self.size -= len(ids[at]) + len(entry) + _ID_BYTES
                at += 1
                if entry:
                    expired[_kind(entry)] += 1
                    excess -= 1
            segment.start = at
            if at < len(ids):
                break
            self._segments.popleft()
        for kind, count in expired.items():
            self.counts[f"{kind}_waiting"] -= count
            self.counts[f"{kind}_expired"] += count
        return len(held) < known

    def save(self, write: Callable[[Any], str]) -> list[tuple[str, int]]:
        """Store what is new with `write`, which returns a name. Returns what `load` takes."""
        self._merge_small_segments()
        self._reclaim()
        for segment in self._segments:
            if segment.chunk is None:
                segment.ids = segment.ids[segment.start :]
                segment.times, segment.start = segment.times[segment.start :], 0
                entries = list(map(self._entries.__getitem__, segment.ids))
                segment.size = _size(segment.ids, entries) + _size(segment.joined, ())
                segment.chunk = write(
                    [segment.ids, entries, segment.times.tobytes(), segment.joined]
                )
        return [(str(segment.chunk), segment.start) for segment in self._segments]

    def load(self, saved: Iterable[Sequence[Any]], read: Callable[[str], Any]) -> None:
        for chunk, start in saved:
            ids, entries, times, joined = read(chunk)
            for key in filter(self._entries.__contains__, joined):
                self._join(key)
            self._entries.update(zip(ids[start:], entries[start:], strict=True))
            self.size += _size(ids[start:], entries[start:])
            size = _size(ids, entries) + _size(joined, ())
            self._segments.append(_Segment(ids, array("d", times), joined, size, start, chunk))

    def _join(self, key: str) -> None:
        self.size -= len(self._entries[key])
        self._entries[key] = _JOINED

    def _open_segment(self) -> _Segment:
        segments = self._segments
        if not segments or segments[-1].chunk or segments[-1].size >= _SEGMENT_BYTES:
            segments.append(_Segment())
        return segments[-1]

    def _merge_small_segments(self) -> None:
        """Merge segments of similar size, or a slow stream would leave one for every commit."""
        segments = self._segments
        while len(segments) > 1 and segments[-1].chunk is None:
            older, newer = segments[-2], segments[-1]
            if older.size > 2 * newer.size or older.size + newer.size > _SEGMENT_BYTES:
                return
            segments.pop()
            older.ids += newer.ids
            older.times += newer.times
            older.joined += newer.joined
            older.size, older.chunk = older.size + newer.size, None

    def _reclaim(self) -> None:
        """Check one segment on each save, and rewrite it if many of its rows have gone."""
        self._saves += 1
        if self._segments:
            segment = self._segments[self._saves % len(self._segments)]
            ids = segment.ids[segment.start :]
            live = _size(ids, map(self._entries.__getitem__, ids)) + _size(segment.joined, ())
            if live < 0.7 * segment.size:
                segment.chunk = None


def _kind(entry: bytes) -> str:
    return "labels" if entry[:1] == LABEL else "rows"


def _size(ids: Any, entries: Iterable[bytes]) -> int:
    return sum(map(len, ids)) + sum(map(len, entries)) + len(ids) * _ID_BYTES
