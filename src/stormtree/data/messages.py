"""Kafka messages as typed rows. What cannot be read is set aside with its place and a reason."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from stormtree.base import folders

from . import records
from .cells import MAX_TEXT, brief
from .columns import Problems, cells, typed_rows
from .json_layouts import layout_of, read_layout
from .lines import Lines, split
from .message_columns import Messages, slices
from .records import BadRecord
from .rows import Rows, interleave
from .schema import Schema

# The message's index in its batch, the line in the message from 1, and the reason
Rejection = tuple[int, int, str]

# With fewer lines of one layout, it is faster to read them one by one.
_MIN_LINES = 100
_LAYOUTS_TRIED = 6
_NO_REGISTRY = "it starts like a message in a Schema Registry's framing, but no registry is set"


@dataclass
class Parsed:
    rows: Rows
    places: np.ndarray  # (rows, 2): each row's message and line
    ids: list[Any]
    rejections: list[Rejection]
    unknown_fields: int
    tombstones: int
    spans: np.ndarray  # (rows, 2): where each row is in the buffer of the messages' values
    lines: Lines  # the rejected ones too


class Part(NamedTuple):
    """Some lines, read into columns of any type that `typed_rows` takes."""

    lines: np.ndarray  # their ascending indices among the spans that were to be read
    table: dict[str, Any]  # the columns that the schema uses, and its id
    unknown_fields: int


class Decoder(Protocol):
    """Reads messages in a Schema Registry's framing. Each holds one row."""

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        """Each span of the text is a whole message. It is in one of the parts, or has a problem."""

    def as_json(self, message: bytes) -> bytes:
        """A key or a value as a line of JSON that means the same row. Raises BadRecord."""


def parse(
    messages: Messages | Sequence[bytes | None],
    schema: Schema,
    form: str,
    training: bool,
    need_label: bool = True,
    decoder: Decoder | None = None,
) -> Parsed:
    messages = messages if isinstance(messages, Messages) else Messages.of(messages)
    found = split(messages, form, len(schema.order))
    text, places = messages.values.data, found.places
    problems: Problems = {}
    parts = list(_read(text, found, schema, form, decoder, problems))
    typed, ids = [], []
    for lines, table, _ in parts:
        rows, bad = typed_rows(schema, table, len(lines))
        own_ids = [] if training else cells(table.get(schema.id, [None] * len(lines)))
        bad = _unusable(schema, rows, own_ids, training and need_label) | bad
        problems |= {lines[row]: reason for row, reason in bad.items()}
        typed.append(rows)
        ids += own_ids
    lines = np.concatenate([part.lines for part in parts])
    order = np.argsort(lines, kind="stable")
    order = order[~np.isin(lines[order], list(problems))] if problems else order
    rejections = [(int(places[at, 0]), int(places[at, 1]), why) for at, why in problems.items()]
    silent, refused = ~messages.tombstones, dict(messages.refused)
    tombstones = messages.size - int(np.count_nonzero(silent))
    silent[places[:, 0]] = False
    for index in np.flatnonzero(silent).tolist():
        rejections.append((index, 1, refused.get(index, "empty message")))
    if ids and (problems or len(parts) > 1):
        ids = [ids[row] for row in order.tolist()]
    return Parsed(
        interleave(typed, order, schema.categorical),
        places.take(lines[order], axis=0),
        ids,
        sorted(rejections),
        sum(part.unknown_fields for part in parts),
        tombstones,
        found.spans.take(lines[order], axis=0),
        found,
    )


def warm_up() -> None:
    with folders.compiling("messages"):
        parse([b'{"y": 1}\n' * _MIN_LINES], Schema((), (), "y"), "json", training=True)


def part_of(lines: np.ndarray, found: Sequence[records.Record], schema: Schema) -> Part:
    """The part that has a flat record for each of the lines."""
    unknown = set().union(*found) - schema.known
    return Part(
        lines,
        records.to_columns(found, schema.used | {schema.id}),
        sum(map(len, map(unknown.intersection, found))) if unknown else 0,
    )


def _unusable(schema: Schema, rows: Rows, ids: list[Any], need_label: bool) -> Problems:
    if need_label:
        unlabelled = np.flatnonzero(~rows.labelled).tolist()
        return dict.fromkeys(unlabelled, f"no label: {schema.target!r} is missing")
    types = set(map(type, ids))
    if types.isdisjoint([list, str]) or (types == {str} and max(map(len, ids)) <= MAX_TEXT):
        return {}
    return {
        row: f"column {schema.id!r}: {brief(cell)} cannot be an id"
        for row, cell in enumerate(ids)
        if type(cell) is list or (type(cell) is str and len(cell) > MAX_TEXT)
    }


def _read(
    text: bytes,
    lines: Lines,
    schema: Schema,
    form: str,
    decoder: Decoder | None,
    problems: Problems,
) -> Iterator[Part]:
    """Yield the lines that are rows, in at least one part, and add the others to `problems`."""
    spans, parts = lines.spans, list[Part]()
    rest, framed = np.flatnonzero(~lines.framed), np.flatnonzero(lines.framed)
    if decoder is None:
        problems |= dict.fromkeys(framed.tolist(), _NO_REGISTRY)
    elif len(framed):
        parts, bad = decoder.read(text, spans.take(framed, axis=0), schema)
        problems |= {int(framed[at]): reason for at, reason in bad.items()}
        yield from (part._replace(lines=framed[part.lines]) for part in parts)
    if len(rest) or not parts:
        yield from read_text(text, spans, rest, schema, form, problems)


def read_text(
    text: bytes, spans: np.ndarray, rest: np.ndarray, schema: Schema, form: str, problems: Problems
) -> Iterator[Part]:
    """Like `_read`, for the spans with the indices `rest`, which are JSON or CSV."""
    letters, is_empty = np.frombuffer(text, np.uint8), not len(rest)
    for attempt in range(_LAYOUTS_TRIED if form == "json" else 0):
        if len(rest) < _MIN_LINES:
            break
        start, stop = spans[rest[len(rest) * attempt // _LAYOUTS_TRIED]]
        if (layout := layout_of(text[start:stop], schema)) is None:
            continue
        alike, table = read_layout(letters, spans.take(rest, axis=0), layout, schema, _MIN_LINES)
        if count := int(alike.sum()):
            yield Part(rest[alike], table, count * len(layout.tokens.keys() - schema.known))
            rest = rest[~alike]
    if len(rest) or is_empty:
        yield _read_by_line(rest, slices(text, spans[rest]), schema, form, problems)


def _read_by_line(
    numbers: np.ndarray, lines: Iterable[bytes], schema: Schema, form: str, problems: Problems
) -> Part:
    read_line = partial(records.from_json, whole=schema.used)
    if form == "csv":
        read_line = partial(records.from_csv, names=schema.order)
    found = []
    for number, line in zip(numbers.tolist(), lines, strict=True):
        try:
            found.append(read_line(line))
        except BadRecord as error:
            problems[number] = str(error)
    return part_of(numbers[~np.isin(numbers, list(problems))], found, schema)
