"""What one cell means. Every way in (file, table, message, dict) follows these rules."""

import math
import re
from collections.abc import Container
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "<NA>", "NaT"}
)
# These, in any case, are missing only among numbers and dates, since they may name a category.
NO_VALUE = frozenset(
    {"-", "--", "–", "—", ".", "none", "null", "nil", "na", "n/a", "n.a.", "missing", "\\n"}
    | {"#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "(null)"}
)
MAX_TEXT = 10_000
# Two spellings of one category or class. A model keeps the one that it met first.
SYNONYMS = {"true": "1", "1": "true", "false": "0", "0": "false"}
TRUTHS = {"true": 1.0, "True": 1.0, "TRUE": 1.0, "false": 0.0, "False": 0.0, "FALSE": 0.0}

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_ZERO_FRACTION = re.compile(r"\.0+$", re.MULTILINE)
_REWRITTEN = MISSING.union(truth for truth in TRUTHS if not truth.islower())
_DURATIONS, _MILLISECOND = (timedelta, time), timedelta(milliseconds=1)
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![0-9.]*(?:[eE][-+]?[0-9]+)?$))")


class BadCell(ValueError):
    """A cell that its column cannot hold."""


def is_missing(cell: Any) -> bool:
    if isinstance(cell, int | float | list | dict):
        return cell != cell
    return cell is None or str(cell).strip() in MISSING


def is_no_value(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in NO_VALUE)


def number(cell: Any) -> float:
    """The cell as a number, NaN if it is missing. Durations and times are in milliseconds."""
    if is_no_value(cell):
        return math.nan
    try:
        if is_duration(cell):
            return _milliseconds(cell)
        return float(cell)
    except TypeError, ValueError, OverflowError:
        if isinstance(cell, str) and cell.strip() in TRUTHS:
            return TRUTHS[cell.strip()]
        raise BadCell(f"{brief(cell)} is not a number") from None


def is_duration(cell: Any) -> bool:
    """A time of day counts too, as the time since midnight."""
    return isinstance(cell, _DURATIONS) or type(cell).__name__ == "timedelta64"


def _milliseconds(cell: Any) -> float:
    if isinstance(cell, time):
        cell = timedelta(0, cell.second, cell.microsecond, 0, cell.minute, cell.hour)
    return float(cell / (_MILLISECOND if isinstance(cell, timedelta) else type(cell)(1, "ms")))


def category(cell: Any, verbatim: bool = False) -> str | None:
    """The text that identifies a category or class, None if the cell is missing.

    1, 1.0 and "1" are the same, as are true, "True" and "TRUE"; "007" is not 7.
    With `verbatim`, text such as NA is a category, and only empty text is missing.
    """
    if cell is None:
        return None
    if isinstance(cell, dict | list | tuple | set):
        raise BadCell(f"{brief(cell)} is not a single value")
    if type(cell) is Decimal:
        cell = _plain(cell)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = str(cell).strip()
    if text in MISSING and not (verbatim and text and isinstance(cell, str)):
        return None
    if len(text) > MAX_TEXT:
        raise BadCell(f"{brief(cell)} is longer than {MAX_TEXT:,} characters")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return text.lower() if text in TRUTHS else text


def class_key(label: Any, known: Container[str | None] = ()) -> str | None:
    """The text that identifies a label's class, spelled as among the known keys."""
    return as_known(category(label, verbatim=True), known)


def as_known(key: Any, known: Container[str | None]) -> Any:
    """The key, or its synonym if only that is known."""
    return SYNONYMS[key] if key in SYNONYMS and key not in known and SYNONYMS[key] in known else key


def are_categories(cells: list[Any]) -> bool:
    """A quick test that is true only if `category` would change none of the cells."""
    return (
        set(map(type, cells)) == {str}
        and _REWRITTEN.isdisjoint(cells)
        and list(map(str.strip, cells)) == cells
        and max(map(len, cells)) <= MAX_TEXT
        and not _ZERO_FRACTION.search("\n".join(cells))
    )


def spelling(cell: Any) -> Any:
    """A class as the user gets it back: a number if JSON can store it, and otherwise text."""
    if isinstance(cell, str):
        return str(cell).strip()
    if type(cell) in (bool, int, float) and abs(cell) < 2**63:
        return cell
    key, plain = class_key(cell), cell.item() if hasattr(cell, "item") else _plain(cell)
    is_number = type(plain) in (bool, int, float) and abs(plain) < 2**63
    return plain if is_number and class_key(plain) == key else key


def _plain(cell: Any) -> Any:
    """A decimal as one of Python's own numbers."""
    if type(cell) is Decimal and cell.is_finite() and cell.adjusted() < 100:
        return int(cell) if cell == int(cell) else float(cell)
    return cell


def brief(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return "an object" if isinstance(cell, dict) else "a list"
    text = repr(cell)
    return text if len(text) <= 40 else f"{text[:37]}..."


def spreadsheet_safe(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
