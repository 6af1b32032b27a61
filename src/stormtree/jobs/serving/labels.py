"""Late labels: what is kept of a row and of a label, and the labelled row that they make."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from stormtree.data.cells import BadCell, are_categories, category
from stormtree.data.lines import MAGIC_BYTE
from stormtree.data.message_columns import Messages, slices
from stormtree.data.messages import Decoder, Parsed, Rejection
from stormtree.data.schema import Schema

from .waiting import LABEL

# With its label, a row must fit in a message of the size that a broker takes by default.
MAX_ROW_BYTES = 800_000


class Kept(NamedTuple):
    """The rows of a batch that will wait for their labels."""

    ids: list[str]
    rows: list[int]  # their places in the batch
    lines: list[bytes]
    too_large: int


def rows_to_keep(messages: Messages, parsed: Parsed, wanted: np.ndarray) -> Kept:
    """Select the `wanted` rows that have an id, as they were sent."""
    has_any = wanted.any() and parsed.ids.count(None) < len(parsed.ids)
    keys = _keys(parsed.ids) if has_any else []
    rows = [row for row in np.flatnonzero(wanted & has_any).tolist() if keys[row] is not None]
    if not rows:
        return Kept([], [], [], 0)
    lines = list(slices(messages.values.data, parsed.spans[rows]))
    too_large = 0
    if max(map(len, lines), default=0) > MAX_ROW_BYTES:
        fitting = [place for place, line in enumerate(lines) if len(line) <= MAX_ROW_BYTES]
        too_large = len(rows) - len(fitting)
        rows, lines = [rows[place] for place in fitting], [lines[place] for place in fitting]
    return Kept([keys[row] for row in rows], rows, lines, too_large)


def row_entries(answers: Sequence[bytes], lines: Sequence[bytes]) -> list[bytes]:
    """A row waits with the answer that it was given, which is empty if it is not to be scored."""
    return list(map(b"\n".join, zip(answers, lines, strict=True)))


def read_labels(parsed: Parsed, schema: Schema) -> tuple[list[str], list[bytes], list[Rejection]]:
    """The ids and entries of a batch that was parsed with the `label_schema`."""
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
            entries.append(LABEL + orjson.dumps(label))
            continue
        message, line = parsed.places[row].tolist()
        rejections.append((message, line, reason))
    return ids, entries, sorted(rejections)


def joined(
    row: bytes, label: bytes, schema: Schema, form: str, decoder: Decoder | None = None
) -> tuple[bytes, bytes, bytes]:
    """Join two entries. Returns the answer that was served, the label, and the row to learn."""
    answer, _, line = row.partition(b"\n")
    label = label[len(LABEL) :]
    if form == "json":
        line = decoder.as_json(line) if decoder and line[0] == MAGIC_BYTE else line
        opened = line.replace(b"\n", b" ").rstrip()[:-1]
        comma = b"" if opened.rstrip().endswith(b"{") else b","
        # Of two fields with one name, the later counts.
        return answer, label, b"%s%s%s:%s}" % (opened, comma, _quoted(schema.target), label)
    cells = next(csv.reader([line.decode("utf-8-sig")], skipinitialspace=True))
    cells[schema.order.index(schema.target)] = orjson.loads(label)
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="").writerow(cells)
    return answer, label, text.getvalue().encode()


def _keys(ids: list[Any]) -> list[Any]:
    """7, 7.0 and "7" are one id, as they are one category. None stands for no id."""
    if are_categories(ids):
        return ids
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
