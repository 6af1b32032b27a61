"""JSON lines that differ only in their values, read straight into columns.

One producer writes every row with the same fields in the same order, so the text around the
values need only be compared. Whatever is in any doubt is left to `records.from_json`, and a row
means the same whichever rows it is batched with.
"""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from . import columns, records
from .json_tokens import LONG, OTHER, gather, match
from .schema import Schema

_STRING = rb'"(?:[^"\\]|\\.)*+"?'
_NAME_OR_VALUE = re.compile(rb"%b\s*:|(%b|[-+.\w]+)" % (_STRING, _STRING))
_UNREADABLE = object()
_LONGEST_LINE = 1 << 16


class Layout(NamedTuple):
    template: np.ndarray  # a line without its values
    cuts: np.ndarray  # the template's start, each offset where a value goes, and its end
    tokens: dict[str, int]  # each field's index among the values


def layout_of(line: bytes, schema: Schema) -> Layout | None:
    """None if the line is no JSON object, or has a list or an object where a cell should be."""
    if len(line) > _LONGEST_LINE:
        return None
    spans = [found.span(1) for found in _NAME_OR_VALUE.finditer(line) if found[1]]
    edges = [0, *(edge for span in spans for edge in span), len(line)]
    pieces = tuple(line[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
    return _layout(pieces, schema.used, schema.id)


@lru_cache(maxsize=32)
def _layout(pieces: tuple[bytes, ...], used: frozenset[str], id_name: str) -> Layout | None:
    # With each value replaced by its index, the line reader says which field it belongs to.
    numbered = b"".join(b"%b %d " % pair for pair in zip(pieces[:-1], count())) + pieces[-1]
    try:
        tokens = records.from_json(numbered, used)
    except records.BadRecord:
        return None
    if any(type(tokens.get(name, 0)) is not int for name in (*used, id_name)):
        return None
    cuts = np.array([0, *accumulate(map(len, pieces))])
    return Layout(np.frombuffer(b"".join(pieces), np.uint8), cuts, tokens)


def read_layout(
    text: np.ndarray, lines: np.ndarray, layout: Layout, schema: Schema, least: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """Mark the lines that have this layout and read their columns, if at least `least` do."""
    matched = np.empty(len(lines), bool)
    values = np.empty((len(layout.cuts) - 2, len(lines)))
    spans = np.empty((*values.shape, 2), np.int32)
    match(text, lines, layout.template, layout.cuts, matched, spans, values)
    if np.count_nonzero(matched) < least:
        return np.zeros_like(matched), {}
    if not matched.all():
        spans, values = spans.compress(matched, axis=1), values.compress(matched, axis=1)
    names = {token: name for name, token in layout.tokens.items() if type(token) is int}
    table, doubtful = dict[str, Any](), np.zeros(values.shape[1], bool)
    for token in range(len(values)):  # An unused value is read too, since it may be invalid.
        name = names.get(token, "")
        as_written = name in schema.used - schema.numeric_names or name == schema.id
        if name == schema.id and name not in schema.used:
            table[name] = _ids(text, spans[token], doubtful)
        elif as_written or OTHER in values[token]:
            table[name] = _cells(text, spans[token], doubtful)
        else:
            table[name] = _numbers(text, spans[token], values[token], doubtful)
    if doubtful.any():
        matched[np.flatnonzero(matched)[doubtful]] = False
        return matched, read_layout(text, lines[matched], layout, schema, 1)[1]
    return matched, {name: table[name] for name in layout.tokens.keys() & table.keys()}


def _as_arrow(text: np.ndarray, spans: np.ndarray) -> pa.Array:
    buffers = [None, *map(pa.py_buffer, gather(text, spans))]
    return pa.Array.from_buffers(pa.binary(), len(spans), buffers)


def _numbers(
    text: np.ndarray, spans: np.ndarray, values: np.ndarray, doubtful: np.ndarray
) -> np.ndarray:
    if len(long := np.flatnonzero(values == LONG)):
        tokens = _as_arrow(text, spans.take(long, axis=0))
        values[long] = columns.numbers(tokens.view(pa.string()))[0]
        doubtful |= np.isinf(values)
    return values


def _ids(text: np.ndarray, spans: np.ndarray, doubtful: np.ndarray) -> list[Any]:
    """Ids are all distinct, so each is decoded."""
    offsets, letters = gather(text, spans + np.array([0, 1], np.int32))
    letters[offsets[1:] - 1] = ord(",")
    try:
        return records.loads(b"[%b]" % letters[:-1].tobytes())
    except orjson.JSONDecodeError:
        return columns.cells(_cells(text, spans, doubtful))


def _cells(text: np.ndarray, spans: np.ndarray, doubtful: np.ndarray) -> Any:
    """Each distinct token is decoded once."""
    encoded = _as_arrow(text, spans).dictionary_encode()
    tokens = encoded.dictionary.to_pylist()
    indices = np.frombuffer(encoded.indices.buffers()[1] or b"", np.int32, len(encoded))
    try:
        distinct = records.loads(b"[%b]" % b",".join(tokens))
    except orjson.JSONDecodeError:
        distinct = list(map(_cell, tokens))
        doubtful |= np.array([cell is _UNREADABLE for cell in distinct])[indices]
    if len(set(map(type, distinct)) - {type(None)}) == 1:
        with suppress(pa.ArrowException, OverflowError):
            return pa.DictionaryArray.from_arrays(encoded.indices, pa.array(distinct), safe=False)
    return [distinct[index] for index in indices.tolist()]


def _cell(token: bytes) -> Any:
    try:
        return records.loads(b"[%b]" % token)[0]
    except orjson.JSONDecodeError:
        return _UNREADABLE
