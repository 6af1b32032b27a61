"""Kafka messages as typed rows. What cannot be read is set aside with its place and a reason."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stormtree.base import folders

from . import records
from .cells import MAX_TEXT, brief
from .columns import Problems, cells, typed_rows
from .json_layouts import layout_of, read_layout
from .json_tokens import NEWLINE, find_lines
from .records import BadRecord
from .rows import Rows, interleave
from .schema import Schema

# The message's index in its batch, the line in the message from 1, and the reason
Rejection = tuple[int, int, str]

# With fewer lines of one layout, it is faster to read them one by one.
_MIN_LINES = 100
_LAYOUTS_TRIED = 6


@dataclass
class Parsed:
    rows: Rows
    places: np.ndarray  # (rows, 2): each row's message and line
    ids: list[Any]
    rejections: list[Rejection]
    unknown_fields: int


class _Part(NamedTuple):
    lines: np.ndarray
    table: dict[str, Any]
    unknown_fields: int


def parse(
    messages: Sequence[Any], schema: Schema, form: str, training: bool, need_label: bool = True
) -> Parsed:
    """A message is bytes, None, or a string that says why it could not be fetched."""
    text, spans, places = _split(messages, form)
    problems: Problems = {}
    parts = list(_read(text, spans, schema, form, problems))
    typed, ids = [], []
    for lines, table, _ in parts:
        rows, found = typed_rows(schema, table, len(lines))
        own_ids = [] if training else cells(table.get(schema.id, [None] * len(lines)))
        found = _unusable(schema, rows, own_ids, training and need_label) | found
        problems |= {lines[row]: reason for row, reason in found.items()}
        typed.append(rows)
        ids += own_ids
    lines = np.concatenate([part.lines for part in parts])
    order = np.argsort(lines, kind="stable")
    order = order[~np.isin(lines[order], list(problems))] if problems else order
    rejections = [(int(places[at, 0]), int(places[at, 1]), why) for at, why in problems.items()]
    silent = np.ones(len(messages), bool)
    silent[places[:, 0]] = False
    for index in np.flatnonzero(silent).tolist():
        reason = messages[index] if type(messages[index]) is str else "empty message"
        rejections.append((index, 1, reason))
    return Parsed(
        interleave(typed, order, schema.categorical),
        places.take(lines[order], axis=0),
        [ids[row] for row in order.tolist()] if ids else [],
        sorted(rejections),
        sum(part.unknown_fields for part in parts),
    )


def warm_up() -> None:
    with folders.compiling("messages"):
        parse([b'{"y": 1}\n' * _MIN_LINES], Schema((), (), "y"), "json", training=True)


def _unusable(schema: Schema, rows: Rows, ids: list[Any], need_label: bool) -> Problems:
    if need_label:
        unlabelled = np.flatnonzero(~rows.labelled).tolist()
        return dict.fromkeys(unlabelled, f"no label: {schema.target!r} is missing")
    if {list, str}.isdisjoint(map(type, ids)):
        return {}
    return {
        row: f"column {schema.id!r}: {brief(cell)} cannot be an id"
        for row, cell in enumerate(ids)
        if type(cell) is list or (type(cell) is str and len(cell) > MAX_TEXT)
    }


def _split(messages: Sequence[Any], form: str) -> tuple[bytes, np.ndarray, np.ndarray]:
    """All the text and, for each line that is not blank, its span and its message and number."""
    texts = [message if type(message) is bytes else b"" for message in messages]
    text = b"\n".join([*texts, b""])
    letters, ends = np.frombuffer(text, np.uint8), np.cumsum(np.fromiter(map(len, texts), int) + 1)
    spans, places = find_lines(letters, np.flatnonzero(letters == NEWLINE), ends)
    if form != "json":
        return text, spans, places
    keep = np.ones(len(spans), bool)
    for line in np.flatnonzero((letters[spans[:, 1] - 1] != ord("}")) & (places[:, 1] == 1)):
        index = places[line, 0]
        with suppress(BadRecord):  # It may be one object, printed over several lines.
            records.from_json(texts[index])
            last = np.searchsorted(places[:, 0], index, side="right") - 1
            spans[line, 1], keep[line + 1 : last + 1] = spans[last, 1], False
    return (text, spans, places) if keep.all() else (text, spans[keep], places[keep])


def _read(
    text: bytes, spans: np.ndarray, schema: Schema, form: str, problems: Problems
) -> Iterator[_Part]:
    """Yield the lines that are rows, in at least one part, and add the others to `problems`."""
    rest, letters = np.arange(len(spans)), np.frombuffer(text, np.uint8)
    for attempt in range(_LAYOUTS_TRIED if form == "json" else 0):
        if len(rest) < _MIN_LINES:
            break
        start, stop = spans[rest[len(rest) * attempt // _LAYOUTS_TRIED]]
        if (layout := layout_of(text[start:stop], schema)) is None:
            continue
        alike, table = read_layout(letters, spans.take(rest, axis=0), layout, schema, _MIN_LINES)
        if count := int(alike.sum()):
            yield _Part(rest[alike], table, count * len(layout.tokens.keys() - schema.known))
            rest = rest[~alike]
    if len(rest) or not len(spans):
        lines = (text[start:stop] for start, stop in spans[rest].tolist())
        yield _read_by_line(rest, lines, schema, form, problems)


def _read_by_line(
    numbers: np.ndarray, lines: Iterator[bytes], schema: Schema, form: str, problems: Problems
) -> _Part:
    read_line = partial(records.from_json, whole=schema.used)
    if form == "csv":
        read_line = partial(records.from_csv, names=schema.order)
    found = []
    for number, line in zip(numbers.tolist(), lines, strict=True):
        try:
            found.append(read_line(line))
        except BadRecord as error:
            problems[number] = str(error)
    unknown = set().union(*found) - schema.known
    return _Part(
        numbers[~np.isin(numbers, list(problems))],
        records.to_columns(found, schema.used | {schema.id}),
        sum(map(len, map(unknown.intersection, found))) if unknown else 0,
    )
