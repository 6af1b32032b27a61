"""What one cell means. Every way in (file, table, message, dict) follows these rules."""

import math
import re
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

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_ZERO_FRACTION = re.compile(r"\.0+$", re.MULTILINE)
_TRUTHS = ("True", "TRUE", "False", "FALSE")
_REWRITTEN = MISSING.union(_TRUTHS)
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
    """The cell as a number, NaN if it is missing."""
    if is_no_value(cell):
        return math.nan
    try:
        return float(cell)
    except TypeError, ValueError, OverflowError:
        raise BadCell(f"{brief(cell)} is not a number") from None


def category(cell: Any) -> str | None:
    """The text that identifies a category or class, None if the cell is missing.

    1, 1.0 and "1" are the same, as are true, "True" and "TRUE"; "007" is not 7.
    """
    if cell is None:
        return None
    if isinstance(cell, dict | list | tuple | set):
        raise BadCell(f"{brief(cell)} is not a single value")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = str(cell).strip()
    if text in MISSING:
        return None
    if len(text) > MAX_TEXT:
        raise BadCell(f"{brief(cell)} is longer than {MAX_TEXT:,} characters")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return text.lower() if text in _TRUTHS else text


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
    cell = cell.item() if hasattr(cell, "item") else cell
    if isinstance(cell, int | float) and abs(cell) < 2**63:
        return cell
    return str(cell).strip()


def brief(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return "an object" if isinstance(cell, dict) else "a list"
    text = repr(cell)
    return text if len(text) <= 40 else f"{text[:37]}..."


def spreadsheet_safe(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
