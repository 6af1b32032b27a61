"""A rejected row as it was sent, so that it can be mended and sent again."""

import math
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from . import records
from .lines import MAGIC_BYTE, Lines
from .message_columns import QUOTED_BYTES, Messages, slices
from .messages import Decoder, Rejection
from .records import BadRecord
from .rows import Rows
from .schema import CATEGORICAL, NUMERIC, Schema

# A `Rejection`, and the fields that quote its row and its key
Quoted = tuple[int, int, str, dict[str, Any]]


def quoted(
    rejections: Sequence[Rejection], messages: Messages, lines: Lines, decoder: Decoder | None
) -> list[Quoted]:
    if not rejections:
        return []
    owners = [message for message, *_ in rejections]
    spans = messages.values.spans()[owners]  # An empty or refused message has no lines.
    numbers = lines.places[:, 0].astype(int) << 32 | lines.places[:, 1]
    wanted = [message << 32 | line for message, line, _ in rejections]
    for at, line in enumerate(numbers.searchsorted(wanted).tolist()):
        if line < len(numbers) and numbers[line] == wanted[at]:
            spans[at] = lines.spans[line]
    rows, keys = slices(messages.values.data, spans), messages.keys.items(owners)
    return [
        (*rejection, _fields("row", row, decoder) | _fields("key", key, decoder))
        for rejection, row, key in zip(rejections, rows, keys, strict=True)
    ]


def rebuilt(rows: Rows, row: int, schema: Schema, form: str) -> dict[str, Any]:
    """The fields that quote a typed row. The trainer has only the columns that it learns from."""
    values = dict(zip(schema.features, rows.values[:, row].tolist(), strict=True))
    names = [schema.features[feature] for feature in schema.categorical]
    texts, cells = dict(zip(names, rows.categories, strict=True)), dict[str, Any]()
    for name, kind in schema.inputs.items():
        if math.isnan(value := values[name]) or (kind == CATEGORICAL and value < 0):
            continue
        if kind == NUMERIC:
            cells[name] = value if math.isfinite(value) else str(value)
        else:
            cells[name] = (
                texts[name][int(value)]
                if kind == CATEGORICAL
                else f"{np.datetime64(int(value), 'ms')}Z"
            )
    label = rows.labels[row].item()
    cells[schema.target] = label if schema.regression else rows.classes[label]
    line = (
        records.dumps(cells)
        if form == "json"
        else records.csv_lines([map(cells.get, schema.order)])[0]
    )
    return _fields("row", line, None)


def _fields(name: str, sent: bytes | None, decoder: Decoder | None) -> dict[str, Any]:
    if sent is None:
        return {}
    if decoder and sent and sent[0] == MAGIC_BYTE:
        with suppress(BadRecord):
            sent = decoder.as_json(sent)
    start = sent[:QUOTED_BYTES]
    fields: dict[str, Any] = {name: start.decode(errors="replace")}
    if len(start) < len(sent):
        fields[f"{name}_truncated"] = True
    elif fields[name].encode() != start:
        fields[f"{name}_base64"] = b64encode(start).decode()
    return fields
