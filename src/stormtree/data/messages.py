"""Kafka messages as typed rows. What cannot be read is set aside with its place and a reason."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import orjson

from stormtree.data import records
from stormtree.data.cells import MAX_TEXT, brief
from stormtree.data.columns import typed_rows
from stormtree.data.records import BadRecord, Record
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema

# The message's index in its batch, the line in the message from 1, and the reason
Rejection = tuple[int, int, str]


@dataclass
class Parsed:
    rows: Rows
    # (rows, 2): each row's message and line
    places: np.ndarray
    ids: list[Any]
    rejections: list[Rejection]
    unknown_fields: int


def parse(messages: Sequence[Any], schema: Schema, form: str, training: bool) -> Parsed:
    """A message is bytes, None, or the text of the reason why it was not even fetched."""
    found, places, rejections = _read(messages, schema, form)
    unknown = set().union(*found) - schema.known
    unknown_fields = sum(len(unknown.intersection(record)) for record in found) if unknown else 0
    table = records.to_columns(found, schema.used)
    rows, problems = typed_rows(schema, table, len(found))
    if training:
        for row in np.flatnonzero(rows.labels < 0).tolist():
            problems.setdefault(row, f"no label: {schema.target!r} is missing")
    ids = [] if training else [record.get(schema.id) for record in found]
    for row, cell in enumerate(ids):
        if isinstance(cell, list) or (isinstance(cell, str) and len(cell) > MAX_TEXT):
            problems.setdefault(row, f"column {schema.id!r}: {brief(cell)} cannot be an id")
    rejections += [(int(places[row, 0]), int(places[row, 1]), why) for row, why in problems.items()]
    keep = np.ones(len(found), bool)
    keep[list(problems)] = False
    ids = list(compress(ids, keep))
    return Parsed(
        rows.select(keep), places[keep].astype(np.int32), ids, sorted(rejections), unknown_fields
    )


def _read(
    messages: Sequence[Any], schema: Schema, form: str
) -> tuple[list[Record], np.ndarray, list[Rejection]]:
    if form == "json" and (found := _flat_objects(messages)) is not None:
        return found, np.column_stack([np.arange(len(found)), np.ones(len(found), int)]), []
    read_line: Callable[[bytes], Record] = partial(records.from_json, whole=schema.used)
    if form == "csv":
        read_line = partial(records.from_csv, names=schema.order)
    found, rejections = [], []
    indices: list[int] = []
    numbers: list[int] = []
    for index, message in enumerate(messages):
        if not isinstance(message, bytes) or not message.strip():
            rejections.append((index, 1, message if type(message) is str else "empty message"))
            continue
        lines = _lines(message, form)
        if form == "json" and (flat := _flat_objects(lines)) is not None:
            found += flat
            numbers += range(1, len(flat) + 1)
        else:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    found.append(read_line(line))
                    numbers.append(number)
                except BadRecord as error:
                    rejections.append((index, number, str(error)))
        indices += [index] * (len(found) - len(indices))
    return found, np.array([indices, numbers], int).T, rejections


def _lines(message: bytes, form: str) -> list[bytes]:
    lines = message.rstrip().split(b"\n")
    if form == "json" and len(lines) > 1 and not lines[0].rstrip().endswith(b"}"):
        with suppress(BadRecord):
            records.from_json(message)
            return [message]  # one object, printed over several lines
    return lines


def _flat_objects(lines: Sequence[Any]) -> list[Record] | None:
    """The usual case, without a Python loop. None unless every line is one flat JSON object."""
    with suppress(TypeError, orjson.JSONDecodeError):
        if b"".join(lines).count(b"{") == len(lines):
            found = list(map(orjson.loads, lines))
            if set(map(type, found)) <= {dict}:
                return found
    return None
