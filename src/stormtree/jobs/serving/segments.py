"""Consecutive ids that wait for a join, with their entries, as they are held and stored."""

from collections.abc import Sequence
from compression import zstd
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.message_columns import ByteStrings, slices
from stormtree.kafka.record_batches import gathered, taken

# What an id's entry is. It is no longer needed once it is joined.
JOINED, ROW, LABEL = range(3)
# An id takes this much memory, besides its text and its entry.
_ID_BYTES = 100


class Entries(NamedTuple):
    """What ClassifyBolt keeps of a batch. It is compressed once, for Storm, memory and Redis."""

    ids: ByteStrings
    kind: int
    compressed: bytes
    sizes: np.ndarray

    @classmethod
    def of(cls, ids: ByteStrings, kind: int, entries: ByteStrings) -> Entries:
        return cls(ids, kind, zstd.compress(entries.data, 1), entries.sizes)

    @classmethod
    def from_parts(cls, parts: Sequence[Any]) -> Entries:
        return cls(ByteStrings(*parts[0]), *parts[1:])

    def items(self) -> list[bytes]:
        entries = ByteStrings(zstd.decompress(self.compressed), self.sizes)
        return list(slices(entries.data, entries.spans()))


class Segment:
    """Its entries stay compressed until one of them is joined.

    Attributes:
        first: the number of its first id, among all that are held
        start: the ids before this one have expired
        kinds, sizes, times: each id's kind of entry, that entry's size, and when the id came
        joined: the ids of earlier segments that were joined in its time, so those need not change
        chunk: where it is stored, once it is
    """

    def __init__(self, first: int, parts: Any, start: int = 0, chunk: str | None = None) -> None:
        self.first, self.start, self.chunk = first, start, chunk
        ids, kinds, self.sizes, self._compressed, self.times, joined = parts
        self.ids, self.joined, self.kinds = (
            ByteStrings(*ids),
            ByteStrings(*joined),
            bytearray(kinds),
        )
        self._data, self._spans = b"", np.zeros((0, 2), np.int32)

    def __len__(self) -> int:
        return len(self.kinds)

    def to_parts(self) -> list[Any]:
        if self._data:
            self._compressed, self._data = self._compressed or zstd.compress(self._data, 1), b""
        return [self.ids, bytes(self.kinds), self.sizes, self._compressed, self.times, self.joined]

    @property
    def size(self) -> int:
        """In bytes, with what has been joined or has expired."""
        return int(self.sizes.sum()) + _size(self.ids) + _size(self.joined)

    def unexpired(self) -> tuple[np.ndarray, np.ndarray]:
        """The kind of each id that is held, and the bytes that it takes."""
        rest = slice(self.start, None)
        kinds = np.array(self.kinds[rest], np.uint8)
        return kinds, _ID_BYTES + self.ids.sizes[rest] + self.sizes[rest] * (kinds != JOINED)

    def entry(self, at: int) -> bytes:
        data = self._data or self._decompress()
        if len(self._spans) != len(self.kinds):
            self._spans = ByteStrings(data, self.sizes).spans()
        return data[self._spans.item(at, 0) : self._spans.item(at, 1)]

    def extend(self, newer: Segment) -> None:
        self._data, self._compressed = self._decompress() + newer._decompress(), b""
        self.ids, self.joined = (
            self.ids.followed_by(newer.ids),
            self.joined.followed_by(newer.joined),
        )
        self.sizes = np.append(self.sizes, newer.sizes)
        self.times = np.append(self.times, newer.times)
        self.kinds, self.chunk = self.kinds + newer.kinds, None

    def reclaimed(self) -> Segment:
        """The segment itself or, if much of it is no longer needed, a copy without that."""
        kinds, sizes = self.unexpired()
        if sizes.sum() + _size(self.joined) >= 0.7 * self.size:
            return self
        rest, entries = slice(self.start, None), ByteStrings(self._decompress(), self.sizes)
        kept = gathered(
            entries.data, entries.spans()[rest, 0], self.sizes[rest] * (kinds != JOINED)
        )
        ids, compressed = taken(self.ids, rest), zstd.compress(kept.data, 1)
        parts = ids, kinds, kept.sizes, compressed, self.times[rest].copy(), self.joined
        return Segment(self.first + self.start, parts)

    def _decompress(self) -> bytes:
        self._data = self._data or (self._compressed and zstd.decompress(self._compressed))
        return self._data


def _size(ids: ByteStrings) -> int:
    return len(ids.data) + (_ID_BYTES - 1) * len(ids.sizes)
