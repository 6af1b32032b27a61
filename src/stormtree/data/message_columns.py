"""A batch of Kafka messages as columns, so that there is no Python object for each message."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

NULL = -1  # Kafka's size for a key or a value that is absent
NEWLINE = ord("\n")
# A rejection quotes this much of a row. Even escaped and in base64, it then fits in a message.
QUOTED_BYTES = 1 << 16


class ByteStrings(NamedTuple):
    """Byte strings in one buffer. A line break follows each, at which the JSON scanner stops."""

    data: bytes
    sizes: np.ndarray  # int32, without the line break

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> ByteStrings:
        sizes = np.array([NULL if item is None else len(item) for item in items], np.int32)
        return cls(b"\n".join([*(item or b"" for item in items), b""]), sizes)

    @classmethod
    def nulls(cls, count: int) -> ByteStrings:
        return cls(b"\n" * count, np.full(count, NULL, np.int32))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> ByteStrings:
        data = "\n".join([*texts, ""]).encode()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE)
        if len(ends) > len(texts):
            return cls.of(list(map(str.encode, texts)))
        return cls(data, (np.diff(ends, prepend=-1) - 1).astype(np.int32))

    def followed_by(self, more: ByteStrings) -> ByteStrings:
        return ByteStrings(self.data + more.data, np.append(self.sizes, more.sizes))

    def spans(self) -> np.ndarray:
        """(items, 2): where each starts, and where its line break is."""
        spans = np.empty((len(self.sizes), 2), np.int32)
        sizes = np.maximum(self.sizes, 0)
        spans[:, 1] = np.cumsum(sizes + 1) - 1
        spans[:, 0] = spans[:, 1] - sizes
        return spans

    def items(self, indices: Any = slice(None)) -> list[bytes | None]:
        found = zip(slices(self.data, self.spans()[indices]), self.sizes[indices], strict=True)
        return [None if size == NULL else item for item, size in found]


class Messages(NamedTuple):
    values: ByteStrings  # A null value is a tombstone.
    keys: ByteStrings
    headers: ByteStrings  # each message's headers as Kafka encodes them, or null if it has none
    timestamps: np.ndarray  # milliseconds since 1970
    # The index of each message that is past a limit, and the reason. Only its start is kept.
    refused: Sequence[tuple[int, str]] = ()

    @classmethod
    def of(cls, values: Sequence[bytes | None], keys: Sequence[bytes | None] = ()) -> Messages:
        nulls, timestamps = ByteStrings.nulls(len(values)), np.zeros(len(values), np.int64)
        return cls(
            ByteStrings.of(values), ByteStrings.of(keys) if keys else nulls, nulls, timestamps
        )

    @classmethod
    def from_parts(cls, parts: Sequence[Any]) -> Messages:
        """The messages again, after packing has made plain lists of them."""
        values, keys, headers, *rest = parts
        return cls(ByteStrings(*values), ByteStrings(*keys), ByteStrings(*headers), *rest)

    @property
    def size(self) -> int:
        return len(self.timestamps)

    @property
    def tombstones(self) -> np.ndarray:
        return self.values.sizes == NULL


def slices(text: bytes, spans: np.ndarray) -> Iterator[bytes]:
    return map(text.__getitem__, map(slice, *spans.T.tolist()))
