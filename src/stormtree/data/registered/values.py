"""Decoded values as JSON would have them, so that a row means the same in every format."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from stormtree.data import records
from stormtree.data.cells import brief
from stormtree.data.columns import Problems
from stormtree.data.message_columns import slices
from stormtree.data.messages import Part, part_of
from stormtree.data.records import BadRecord
from stormtree.data.schema import Schema

from .contract import dotted

# Within these limits a decimal is in a float's range, and so JSON's parser takes it.
MAX_DECIMAL_BYTES, MAX_SCALE = 64, 150
_PLAIN = frozenset({str, int, bool, type(None)})


@dataclass(slots=True)
class Time:
    count: int  # since 1970
    unit: str  # as numpy names it
    is_utc: bool = True

    def text(self) -> str:
        with suppress(ValueError, OverflowError):
            if self.count > -(2**63):  # numpy would take the least number for "no time".
                return f"{np.datetime64(self.count, self.unit)}{'Z' * self.is_utc}"  # type: ignore[call-overload]
        return f"{self.count} {self.unit} after 1970"


def decimal(unscaled: bytes, scale: int) -> int | float | str:
    """A whole number stays exact, since it may be an id. Only a column refuses a huge one."""
    if len(unscaled) <= MAX_DECIMAL_BYTES and abs(scale) <= MAX_SCALE:
        whole = int.from_bytes(unscaled, signed=True)
        return whole / 10**scale if scale > 0 else whole * 10**-scale
    return "a decimal with too many digits"


def plain(value: Any, numeric: Collection[str], name: str = "") -> Any:
    """A value in the types that JSON has. `name` is its column."""
    kind = type(value)
    if kind is dict:
        return {
            key: item
            if type(item) in _PLAIN or (type(item) is float and math.isfinite(item))
            else plain(item, numeric, dotted(name, key))
            for key, item in value.items()
        }
    if kind is float:
        return str(value) if math.isinf(value) else value if value == value else None
    if kind is list:
        return [plain(item, ()) for item in value]
    if kind is Time:
        return value.count if name in numeric else value.text()
    return value.hex() if kind is bytes else value


def numeric_columns(schema: Schema) -> frozenset[str]:
    return schema.numeric_names | ({schema.target} if schema.regression else set())


def read_each(
    decode: Callable[[bytes], Any],
    text: bytes,
    spans: np.ndarray,
    lines: np.ndarray,
    schema: Schema,
) -> tuple[Part, Problems]:
    """Read some of the spans, one by one."""
    found, problems, numeric = {}, {}, numeric_columns(schema)
    for line, body in zip(lines.tolist(), slices(text, spans[lines]), strict=True):
        try:
            if type(value := plain(decode(body), numeric)) is not dict:
                raise BadRecord(f"expected a record, found {brief(value)}")
            is_nested = dict in map(type, value.values())
            found[line] = records.flatten(value, schema.used) if is_nested else value
        except BadRecord as error:
            problems[line] = str(error)
    return part_of(np.array(list(found), int), list(found.values()), schema), problems
