"""The rules of `cells`, applied to whole columns at array speed."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np
import pyarrow as pa

from . import dates
from .cells import MISSING, BadCell, are_categories, category, is_missing, number, spelling
from .rows import Rows
from .schema import CATEGORICAL, DATE_ORDERS, NUMERIC, Schema

type Column = pa.Array | np.ndarray | Sequence[Any]
type Rule = Callable[[Any], Any]  # converts one cell, or raises BadCell
type Problems = dict[int, str]  # why each bad row cannot be used
MAX_TARGET = 1e100  # so that the sums of a regression target's squares stay finite
_PER_MILLISECOND = {"ms": 1, "us": 1_000, "ns": 1_000_000}


def typed_rows(
    schema: Schema, table: dict[str, Any], length: int, spell: Rule = spelling
) -> tuple[Rows, Problems]:
    """Convert a table to its schema's types. A column that it lacks is missing in every row."""
    values = np.empty((len(schema.features), length))
    problems: Problems = {}
    texts, index = [], 0

    def note(name: str, found: Problems) -> None:
        for row, reason in found.items():
            problems.setdefault(row, f"column {name!r}: {reason}")

    for name, kind in schema.sources.items():
        column = table[name] if name in table and name in schema.inputs else pa.nulls(length)
        if kind == CATEGORICAL:
            indices, keys, _, found = categories(column, name in schema.verbatim)
            texts.append(keys)
            values[index] = indices
        elif kind == NUMERIC:
            values[index], found = numbers(column)
        else:
            values[index], found = timestamps(column, DATE_ORDERS[kind])
            values[index + 1], weekdays = dates.hour_and_weekday(values[index])
            values[index + 2] = np.nan_to_num(weekdays, nan=-1)
            texts.append(list(dates.WEEKDAYS))
            index += 2
        note(name, found)
        index += 1
    if schema.regression:
        targets, found = numbers(table.get(schema.target, np.full(length, np.nan)))
        huge = np.flatnonzero(np.abs(targets) > MAX_TARGET).tolist()
        note(schema.target, found | dict.fromkeys(huge, f"the limit is ±{MAX_TARGET:g}"))
        return Rows(values, texts, targets.copy(), []), problems
    if schema.target not in table:
        return Rows(values, texts, np.full(length, -1, np.int32), []), problems
    labels, _, classes, found = categories(table[schema.target], schema.target in schema.verbatim)
    note(schema.target, found)
    return Rows(values, texts, labels, list(map(spell, classes))), problems


def numbers(column: Column) -> tuple[np.ndarray, Problems]:
    """Floats, NaN where a cell is missing or bad."""
    with suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
        if isinstance(column, pa.TimestampArray):
            column = column.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        if isinstance(column, pa.DurationArray | pa.Time32Array | pa.Time64Array):
            counts = numbers(column.view(pa.int32() if column.type.bit_width == 32 else pa.int64()))
            unit = column.type.unit
            return (counts[0] * 1000 if unit == "s" else counts[0] / _PER_MILLISECOND[unit]), {}
        if isinstance(column, pa.Array):
            if pa.types.is_dictionary(column.type):
                return numbers(column.dictionary_decode())
            if pa.types.is_decimal(column.type):  # The direct cast can miss the nearest float.
                column = column.cast(pa.string())
            return _to_numpy(column.cast(pa.float64(), safe=False), np.float64, np.nan), {}
        is_typed = isinstance(column, np.ndarray) and column.dtype != object
        if not is_typed and np.timedelta64 in set(map(type, column)):  # numpy would drop the unit.
            return _floats(number, column)
        floats = np.asarray(column, np.float64)
        if floats.ndim == 1:
            return floats, {}
    with suppress(pa.ArrowException):
        if isinstance(column, pa.StringArray):
            return _to_numpy(without(MISSING, column).cast(pa.float64()), np.float64, np.nan), {}
    return _floats(number, column)


def timestamps(column: Column, order: str) -> tuple[np.ndarray, Problems]:
    """Milliseconds since 1970, NaN where a cell is missing or bad."""
    if isinstance(column, pa.TimestampArray):
        return numbers(column)
    for zone in (None, "UTC") if isinstance(column, pa.StringArray) else ():
        with suppress(pa.ArrowException):  # Arrow reads ISO 8601, but is slow to fail.
            kind, text = pa.timestamp("us", zone), cast(pa.Array, column)
            without(MISSING, text[:20]).cast(kind)
            try:
                times = text.cast(kind)
            except pa.ArrowInvalid:
                times = without(MISSING, text).cast(kind)
            found = _to_numpy(times, np.int64, 0) // 1000
            if found.min(initial=0) >= dates.FIRST:
                return np.where(_present(times), found, np.nan), {}
    return _floats(partial(dates.parse, order=order), column)


def categories(
    column: Column, verbatim: bool = False
) -> tuple[np.ndarray, list[str], list[Any], Problems]:
    """Each row's index (-1 if missing or bad), and each index's category and original cell."""
    indices, distinct = factorize(column)
    if are_categories(distinct):
        return indices, distinct, distinct, {}
    keys, problems = _convert(partial(category, verbatim=verbatim), indices, distinct)
    if None not in keys:
        return indices, keys, distinct, problems
    present = np.array([key is not None for key in keys])
    renumbered = np.append(np.where(present, np.cumsum(present) - 1, -1), -1).astype(np.int32)
    keys, distinct = (list(compress(items, present)) for items in (keys, distinct))
    return renumbered[indices], keys, distinct, problems


def cells(column: Column) -> list[Any]:
    if isinstance(column, pa.Array):
        return column.to_pylist()
    return column.tolist() if isinstance(column, np.ndarray) else list(column)


def present_cells(column: Column, most: int) -> list[Any]:
    """A column's first cells that are not missing."""
    found = cells(column[:most])
    if set(map(type, found)) != {str} or not MISSING.isdisjoint(map(str.strip, found)):
        found = [cell for cell in found if not is_missing(cell)]
    if len(found) < most < len(column):
        indices, distinct = factorize(column)
        missing = np.array([*map(is_missing, distinct), True])
        found = [distinct[at] for at in indices[~missing[indices]][:most]]
    return found


def distinct_cells(column: Column) -> list[Any]:
    return [cell for cell in factorize(column)[1] if not is_missing(cell)]


def mapped(rule: Rule, column: Column) -> tuple[list[Any], Problems]:
    """Apply a rule once to each distinct cell. A bad cell becomes None."""
    indices, distinct = factorize(column)
    converted, problems = _convert(rule, indices, distinct)
    return list(map([*converted, None].__getitem__, indices.tolist())), problems


def problems_under(rule: Rule, column: Column) -> Problems:
    return _convert(rule, *factorize(column))[1]


def without(words: Collection[str], column: Column) -> Any:
    """The column, with the cells that are one of the words made missing."""
    if not isinstance(column, pa.StringArray):

        def blanked(cell: Any) -> Any:
            text = str(int(cell) if type(cell) is float and cell.is_integer() else cell)
            return None if text.strip() in words else cell

        return mapped(blanked, column)[0]
    import pyarrow.compute as pc

    column = pc.ascii_trim_whitespace(column)
    pattern = "|".join(map(re.escape, words))
    missing = pc.match_substring_regex(column, f"^({pattern})$")
    return pc.if_else(missing, pa.nulls(len(column), pa.string()), column)


def _floats(rule: Rule, column: Column) -> tuple[np.ndarray, Problems]:
    indices, distinct = factorize(column)
    converted, problems = _convert(rule, indices, distinct)
    return np.array([*converted, None], np.float64)[indices], problems


def factorize(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Each row's index into a list of cells, which are distinct where that is cheap to find."""
    if isinstance(column, pa.Array):
        if not pa.types.is_nested(column.type):
            encoded = column.dictionary_encode()
            indices = _to_numpy(encoded.indices.cast(pa.int32()), np.int32, -1)
            return indices, cells(encoded.dictionary)
    elif isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        distinct, indices = np.unique(column, return_inverse=True)
        return indices.astype(np.int32), distinct.tolist()
    values = cells(column)
    # Python takes True, 1 and 1.0 for one key, and cannot hash a list.
    types = set(map(type, values)) - {str, type(None)}
    if types <= {int} or types in ({float}, {bool}):
        index = {value: at for at, value in enumerate(dict.fromkeys(values))}
        return np.fromiter(map(index.__getitem__, values), np.int32, len(values)), list(index)
    with suppress(TypeError):
        pairs = list(zip(map(type, values), values, strict=True))
        index = {pair: at for at, pair in enumerate(dict.fromkeys(pairs))}
        indices = np.fromiter(map(index.__getitem__, pairs), np.int32, len(values))
        return indices, [value for _, value in index]
    return np.arange(len(values), dtype=np.int32), values


def _convert(rule: Rule, indices: np.ndarray, distinct: list[Any]) -> tuple[list[Any], Problems]:
    converted, reasons = [], {}
    for at, cell in enumerate(distinct):
        try:
            converted.append(rule(cell))
        except BadCell as error:
            converted.append(None)
            reasons[at] = str(error)
    bad_rows = np.flatnonzero(np.isin(indices, list(reasons))).tolist() if reasons else []
    return converted, {row: reasons[indices[row]] for row in bad_rows}


def _to_numpy(array: pa.Array, dtype: type, missing: float) -> np.ndarray:
    # Arrow's own conversion imports pandas, which would double the command line's start-up time.
    if not len(array):
        return np.empty(0, dtype)
    stop = array.offset + len(array)
    values: np.ndarray = np.frombuffer(array.buffers()[1], dtype, stop)[array.offset :]
    return np.where(_present(array), values, dtype(missing)) if array.null_count else values


def _present(array: pa.Array) -> np.ndarray:
    if not array.null_count:
        return np.ones(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)]
