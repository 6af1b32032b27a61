"""A column's type, judged by its first cells that are not missing."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from operator import not_
from typing import Any

import numpy as np
import pyarrow as pa

from . import columns, dates
from .cells import TRUTHS, BadCell, is_no_value, number
from .schema import CATEGORICAL, DATE, NUMERIC

SAMPLE_CELLS = 2_000
# A column with at least this share of numbers is numeric, and its other cells are errors.
TYPED_SHARE = 0.95
# A column with more distinct numbers than this holds measurements, not category names.
FEW_VALUES = 20

_CODE = re.compile(r"^\s*(0[0-9]+)\s*$", re.MULTILINE)


def kind_of_text(cells: Sequence[Any]) -> str:
    """The type of a column whose numbers may be written as text."""
    return NUMERIC if has_numbers(cells) and not codes_in(cells) else CATEGORICAL


def kind_of_cells(cells: Sequence[Any], all_text: bool) -> str:
    """The type of Python's objects. With `all_text`, their source writes every number as text.

    Otherwise it could have given numbers, so whole numbers that it gives as text are codes.
    """
    if kind_of_text(cells) != NUMERIC:
        return CATEGORICAL
    if not all(isinstance(cell, str) for cell in cells):
        return NUMERIC
    distinct = set(cells)
    numbers = set(filter(looks_numeric, distinct))
    if len(numbers) <= FEW_VALUES and not all(map(is_no_value, distinct - numbers)):
        return CATEGORICAL
    return NUMERIC if all_text or any("." in cell for cell in numbers) else CATEGORICAL


def are_measurements(cells: Sequence[Any]) -> bool:
    """Is a column that is typed as text numeric even so? Whole numbers there are codes."""
    if kind_of_text(cells) != NUMERIC:
        return False
    distinct = {number(cell) for cell in cells if looks_numeric(cell)}
    return len(distinct) > FEW_VALUES and not all(map(float.is_integer, distinct))


def has_numbers(cells: Sequence[Any]) -> bool:
    return are_plain_numbers(cells) or _mostly(cells, list(map(looks_numeric, cells)))


def are_plain_numbers(cells: Sequence[Any]) -> bool:
    """A quick test that most numeric columns pass."""
    try:
        return (
            not any(map(math.isnan, map(float, cells)))
            and {bool, np.bool_}.isdisjoint(map(type, cells))
            and "_" not in _text(cells)
        )
    except TypeError, ValueError, OverflowError:
        return False


def looks_numeric(cell: Any) -> bool:
    if isinstance(cell, bool | np.bool_):
        return False
    if isinstance(cell, str) and ("_" in cell or cell.strip() in TRUTHS):
        return False
    try:
        return not math.isnan(number(cell))
    except BadCell:
        return False


def codes_in(cells: Sequence[Any]) -> list[str]:
    """The cells such as 007, whose leading zeros a number would lose."""
    return _CODE.findall(_text(cells))


def first_code(column: Any) -> int | None:
    """The row of the column's first cell such as 007."""
    if not isinstance(column, pa.StringArray):
        if not codes_in(cells := columns.cells(column)):
            return None
        return next(row for row, cell in enumerate(cells) if codes_in([cell]))
    _, offsets, data = column.buffers()
    edges = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    starts, letters = edges[:-1], np.frombuffer(data or b"", np.uint8)
    if not (long := np.diff(edges) > 1).any():
        return None
    rows = np.flatnonzero(long & (letters.take(starts, mode="clip") == ord("0")))
    rows = rows[letters[starts[rows] + 1] - np.uint8(ord("0")) < 10]
    return int(rows[0]) if len(rows) else None


def numbers_or_codes(name: str, code: str) -> str:
    return (
        f"column {name!r} has numbers, but also {code!r}, which looks like a code. "
        f"Give --type {name}={NUMERIC} or --type {name}={CATEGORICAL}"
    )


def date_types(cells: Sequence[Any]) -> list[str]:
    """The types of date that fit best: none for other columns, and several if it is unclear."""
    if not any(map(dates.candidates, cells[:: len(cells) // 50 + 1])):
        return []
    found = list(map(dates.candidates, cells))
    if not _mostly(cells, list(map(bool, found))):
        return []
    votes = Counter(order for orders in found for order in orders if order)
    return [order for order in votes if votes[order] == max(votes.values())] or [DATE]


def _mostly(cells: Sequence[Any], fits: list[bool]) -> bool:
    """Do all cells fit, but for rare mistakes or a word or two that stand for no value?"""
    good = list(compress(cells, fits))
    strays = [str(cell) for cell in compress(cells, map(not_, fits)) if not is_no_value(cell)]
    return bool(good) and (
        len(good) >= TYPED_SHARE * (len(good) + len(strays))
        or (len(strays) == 1 and len(good) > 2)
        or (len(set(strays)) <= 2 and len(set(good)) > FEW_VALUES)
    )


def _text(cells: Sequence[Any]) -> str:
    return "\n".join([cell for cell in cells if isinstance(cell, str)])
