"""A file's rows as messages."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stormtree.data import columns, json_text, records
from stormtree.data.files import Chunk, DataFile
from stormtree.data.schema import Schema
from stormtree.kafka.grouping import group_lines
from stormtree.kafka.sender import Sender
from stormtree.redis.models import StoredModel

# However many classes there are, the answers to this many rows stay within the size limit.
_ANSWERED_ROWS = 2_000
_MESSAGES_PER_FLUSH = 64


def lines_of(chunk: Chunk, schema: Schema, form: str) -> list[bytes]:
    """One line for each row. Columns that the model ignores are left out."""
    table = {
        name: _numbers(column) if name in schema.numeric_names else column
        for name, column in chunk.columns.items()
        if name not in schema.ignored
    }
    if form == "csv":
        ordered = (table.get(name, [None] * chunk.length) for name in schema.order)
        return records.csv_lines(zip(*map(columns.cells, ordered), strict=True))
    pieces = json_text.fields((name, [_as_json(column)]) for name, column in table.items())
    return json_text.lines(pieces, chunk.length)[0].split(b"\n")[:-1]


def feed(model: StoredModel, file: DataFile, topic: str, rate: float | None = None) -> int:
    """Send every row, many to a message, at up to `rate` rows a second. Returns how many."""
    sender, started, sent = Sender(model.environment), time.monotonic(), 0
    timestamp = 0
    most_rows = _ANSWERED_ROWS if topic == model.topics["classify"] else sys.maxsize
    if rate:
        most_rows = min(most_rows, max(int(rate / 20), 1))
    for number, lines in enumerate(_messages(model, file, most_rows), 1):
        if rate:
            time.sleep(max(started + sent / rate - time.monotonic(), 0))
        # Partitions are merged by time, so no two messages may have the same.
        timestamp = max(int(time.time() * 1_000), timestamp + 1)
        sender.send(topic, b"\n".join(lines), milliseconds=timestamp)
        sent += len(lines)
        if number % _MESSAGES_PER_FLUSH == 0:
            sender.flush()
    sender.flush()
    sender.close()
    return sent


def _messages(model: StoredModel, file: DataFile, most_rows: int) -> Iterator[Sequence[bytes]]:
    for chunk in file.chunks(model.schema):
        lines = lines_of(chunk, model.schema, model.form)
        yield from group_lines(lines, len(model.schema.features), most_rows)


def _numbers(column: Any) -> Any:
    """JSON has no infinity, and a bad cell must arrive as it is in order to be rejected."""
    numbers, problems = columns.numbers(column)
    if problems or np.isinf(numbers).any():
        return [str(cell) if type(cell) is float else cell for cell in columns.cells(column)]
    return numbers


def _as_json(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype == np.float64:
        return json_text.numbers(column)
    places, distinct = columns.factorize(column)
    return json_text.cells([*distinct, None], places % (len(distinct) + 1))
