"""JSON objects and CSV lines as flat records, and records as columns."""

import codecs
import csv
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from types import SimpleNamespace
from typing import Any

import orjson

from .cells import brief

MAX_NESTING = 32

# orjson reads an integer of over 64 bits as a float, which would make distinct ids equal.
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_RUN, _LONG_INTEGER = b"0" * 19, re.compile(rb"[\[:,\s]-?\d{19,}+(?![.eE])")

Record = dict[str, Any]


class BadRecord(ValueError):
    """A line that cannot be read."""


def loads(text: bytes) -> Any:
    """Like `orjson.loads`, but exact for the integers of any size in an object or a list."""
    value = orjson.loads(text)
    if _LONG_RUN in text.translate(_DIGITS) and _LONG_INTEGER.search(text):
        with suppress(RecursionError):
            return json.loads(text)
    return value


def dumps(value: Any) -> bytes:
    """Like `orjson.dumps`, but also for integers of any size."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def from_json(line: bytes, whole: Collection[str] = ()) -> Record:
    """Nested objects become dotted names, except those named in `whole`."""
    try:
        record = loads(line)
    except orjson.JSONDecodeError as error:
        record = _from_lenient_json(line, error)
    if type(record) is not dict:
        found = "null" if record is None else brief(record)
        raise BadRecord(f"expected a JSON object, found {found}")
    return flatten(record, whole) if line.count(b"{") > 1 else record


def _from_lenient_json(line: bytes, error: orjson.JSONDecodeError) -> Any:
    """Python's own encoder writes NaN and Infinity, and Windows a byte-order mark."""
    if b"NaN" in line or b"Infinity" in line or line.startswith(codecs.BOM_UTF8):
        with suppress(ValueError, TypeError, RecursionError):
            record = json.loads(line)
            dumps(record)  # refuses text that is not valid Unicode
            return record
    raise BadRecord(f"invalid JSON: {error.msg} (at character {error.pos + 1})")


def from_csv(line: bytes, names: Sequence[str]) -> Record:
    try:
        cells = next(csv.reader([line.decode("utf-8-sig")], skipinitialspace=True, strict=True))
    except (UnicodeDecodeError, csv.Error) as error:
        raise BadRecord(f"invalid CSV: {error}") from None
    if len(cells) != len(names):
        raise BadRecord(f"expected {len(names)} cells, found {len(cells)}")
    return dict(zip(names, cells, strict=True))


def csv_lines(rows: Iterable[Iterable[Any]]) -> list[bytes]:
    lines: list[str] = []
    # The writer quotes any cell that holds a letter of its line ending.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return [line[:-2].encode() for line in lines]


def flatten(
    record: Record, whole: Collection[str] = (), prefix: str = "", depth: int = 0
) -> Record:
    if depth > MAX_NESTING:
        raise BadRecord(f"objects are nested more than {MAX_NESTING} deep")
    flat = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if type(value) is dict and name not in whole:
            flat.update(flatten(value, whole, f"{name}.", depth + 1))
        else:
            flat[name] = value
    return flat


def names_in(records: Iterable[Iterable[str]]) -> list[str]:
    """Every field's name, by first appearance."""
    return list(dict.fromkeys(chain.from_iterable(records)))


def to_columns(records: Sequence[Record], names: Collection[str]) -> dict[str, list[Any]]:
    return {name: list(map(dict.get, records, repeat(name))) for name in names}
