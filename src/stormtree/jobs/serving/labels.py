"""Late labels: what is kept of a row and of a label, and the labelled row that they make."""

import csv
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import orjson

from stormtree.data import records
from stormtree.data.cells import BadCell, are_categories, category
from stormtree.data.lines import MAGIC_BYTE
from stormtree.data.message_columns import ByteStrings, Messages
from stormtree.data.messages import Decoder, Parsed, Rejection
from stormtree.data.records import BadRecord
from stormtree.data.schema import Schema
from stormtree.kafka.record_batches import gathered

from .answers import Answers
from .segments import LABEL, ROW, Entries

# With its label, a row must fit in a message of the size that a broker takes by default.
MAX_ROW_BYTES = 800_000


def rows_to_keep(
    messages: Messages, parsed: Parsed, answers: Answers, wanted: np.ndarray, to_score: np.ndarray
) -> tuple[Entries, int]:
    """The entries of the `wanted` rows that have an id, and how many were too large.

    An entry is the answer that was given, if it is `to_score`, a line break, and the row as sent.
    """
    has_any = wanted.any() and parsed.ids.count(None) < len(wanted)
    keys, wanted = _keys(parsed.ids) if has_any else [], wanted & has_any
    if not all(keys):
        wanted &= np.fromiter(map(bool, keys), bool)
    sizes = parsed.spans[:, 1] - parsed.spans[:, 0]
    rows = np.flatnonzero(wanted & (sizes <= MAX_ROW_BYTES))
    ids = keys if len(rows) == len(keys) else [keys[row] for row in rows.tolist()]
    answer_starts = np.append(0, answers.ends)[rows]
    answer_sizes = (answers.ends[rows] - 1 - answer_starts) * to_score[rows]
    starts = np.column_stack([answer_starts, len(answers.text) + parsed.spans[rows, 0]])
    both = np.column_stack([answer_sizes, sizes[rows]])
    text = answers.text + messages.values.data if ids else b""
    pieces = gathered(text, starts.ravel(), both.ravel())
    entries = ByteStrings(pieces.data, (answer_sizes + 1 + sizes[rows]).astype(np.int32))
    return Entries.of(ByteStrings.of_texts(ids), ROW, entries), int(np.count_nonzero(wanted)) - len(
        rows
    )


def read_labels(parsed: Parsed, schema: Schema) -> tuple[Entries, list[Rejection]]:
    """The entries of a batch that was parsed with the `label_schema`."""
    rows, ids, entries, rejections = parsed.rows, [], [], parsed.rejections
    found = zip(_keys(parsed.ids), rows.labels.tolist(), rows.labelled.tolist(), strict=True)
    for row, (key, code, labelled) in enumerate(found):
        label = rows.classes[code] if labelled and not schema.regression else code
        if key is None:
            reason = f"no id: {schema.id!r} is missing"
        elif not labelled:
            reason = f"no label: {schema.target!r} is missing"
        else:
            ids.append(key)
            entries.append(orjson.dumps(label))
            continue
        message, line = parsed.places[row].tolist()
        rejections.append((message, line, reason))
    return Entries.of(ByteStrings.of_texts(ids), LABEL, ByteStrings.of(entries)), sorted(rejections)


def joined(
    row: bytes, label: bytes, schema: Schema, form: str, decoder: Decoder | None = None
) -> tuple[bytes, bytes, bytes]:
    """Join two entries. Returns the answer that was served, the label, and the row to learn."""
    answer, _, line = row.partition(b"\n")
    if form == "json":
        with suppress(BadRecord):  # Its schema is gone, so training will reject the row.
            line = decoder.as_json(line) if decoder and line[0] == MAGIC_BYTE else line
        opened = line.replace(b"\n", b" ").rstrip()[:-1]
        comma = b"" if opened.rstrip().endswith(b"{") else b","
        # Of two fields with one name, the later counts.
        return answer, label, b"%s%s%s:%s}" % (opened, comma, _quoted(schema.target), label)
    cells = next(csv.reader([line.decode("utf-8-sig")], skipinitialspace=True))
    cells[schema.order.index(schema.target)] = orjson.loads(label)
    return answer, label, records.csv_lines([cells])[0]


def _keys(ids: list[Any]) -> list[Any]:
    """7, 7.0 and "7" are one id, as they are one category. None stands for no id."""
    if are_categories(ids):
        return ids
    if set(map(type, ids)) == {int}:
        return list(map(str, ids))
    return [str(cell) if type(cell) is int else _key(cell) for cell in ids]


def _key(cell: Any) -> str | None:
    try:
        return category(cell)
    except BadCell:
        return None


@cache
def label_schema(schema: Schema) -> Schema:
    """The schema of a late label, which has only the id and the target."""
    others = (*schema.inputs, *schema.ignored)
    return replace(schema, features=(), kinds=(), dates=(), ignored=others)


_quoted = cache(orjson.dumps)
