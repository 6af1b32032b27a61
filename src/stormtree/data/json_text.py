"""Writes JSON lines a column at a time, which is far faster than a dict for each row."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from . import records

type Piece = bytes | pa.Array  # the same text in every row, or a text for each


def numbers(values: np.ndarray) -> pa.Array:
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return _items(text, len(values))


def cells(values: Sequence[Any], indices: np.ndarray | None = None) -> pa.Array:
    """Each value as JSON or, with `indices`, the values at those."""
    try:
        if indices is None and (text := orjson.dumps(values)).count(b",") == len(values) - 1:
            return _items(text, len(values))
        return texts(list(map(orjson.dumps, values)), indices)
    except orjson.JSONEncodeError:
        return texts(list(map(records.dumps, values)), indices)


def texts(items: Sequence[bytes], indices: np.ndarray | None = None) -> pa.Array:
    found = binary_array(
        b"".join(items), np.fromiter(map(len, items), np.int64, len(items)).cumsum()
    )
    if indices is None:
        return found
    buffer = pa.py_buffer(indices.astype(np.int64))
    return found.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def fields(columns: Iterable[tuple[str, Sequence[Piece]]]) -> list[Piece]:
    """The pieces of an object, from each field's name and the pieces of its value."""
    pieces: list[Piece] = [b"{"]
    for name, value in columns:
        pieces += b"," * (len(pieces) > 1) + orjson.dumps(name) + b":", *value
    return [*pieces, b"}"]


def only_where(wanted: np.ndarray, pieces: Iterable[Piece]) -> pa.Array:
    """The pieces joined, in the rows that are `wanted`. The others are empty."""
    text, ends = lines(pieces, len(wanted))
    sizes = np.diff(ends, prepend=0)
    kept = np.repeat(wanted, sizes)
    kept[ends - 1] = False
    return binary_array(
        np.frombuffer(text, np.uint8)[kept].tobytes(), ((sizes - 1) * wanted).cumsum()
    )


def lines(pieces: Iterable[Piece], rows: int) -> tuple[bytes, np.ndarray]:
    """The text, with a line break after each row, and where each row ends."""
    parts: list[Piece] = []
    for is_fixed, run in groupby([*pieces, b"\n"], lambda piece: isinstance(piece, bytes)):
        alike = list(run)
        parts += [b"".join(alike)] if is_fixed else alike  # Arrow takes as long for each piece.
    if len(parts) == 1:
        return parts[0] * rows, len(parts[0]) * np.arange(1, rows + 1)
    parts.append(b"")  # This is Arrow's separator.
    fixed = iter(texts([part for part in parts if isinstance(part, bytes)]))
    parts = [next(fixed) if isinstance(part, bytes) else part for part in parts]
    _, offsets, letters = pc.binary_join_element_wise(*parts).buffers()
    ends = np.frombuffer(offsets, np.int64, rows + 1)
    return letters[: ends[-1]].to_pybytes(), ends[1:]


def _items(text: bytes, count: int) -> pa.Array:
    """The items of a JSON list whose only commas are those between them."""
    commas = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
    ends = np.append(commas, len(text) - 1)[:count] - np.arange(1, count + 1)
    return binary_array(text[1:-1].replace(b",", b""), ends)


def binary_array(text: Any, ends: np.ndarray) -> pa.Array:
    """The items of a buffer, each ending where `ends` says."""
    # `pa.array` would import pandas.
    buffers = [None, pa.py_buffer(np.append(0, ends).astype(np.int64)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends), buffers)
