"""Numbers as spreadsheets write them, such as 1.234,5, (12) and $1,200, and their plain text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from . import columns, kinds
from .cells import BadCell, brief

POINT, COMMA = ".", ","

_SYMBOL = "[$€£¥₹]"
_NUMERAL = re.compile(
    rf"""(?P<sign>[-+−]?)(?:(?P<before>{_SYMBOL})\s?)?(?P<inner>[-−(]?)
    (?P<digits>[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?\.?)(?P<exponent>(?:[eE][-+]?[0-9]+)?)
    (?P<close>[-)]?)(?P<after>\s?(?:%|{_SYMBOL})|\s(?:[^\W\d]|[°/²]){{1,10}})?""",
    re.VERBOSE,
)
_GROUPED = r"[1-9][0-9]{0,2}(?:[%s'’\s][0-9]{3})+"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_DIGITS = {
    POINT: re.compile(rf"([0-9]*|{_GROUPED % COMMA}|{_LAKHS})(?:\.([0-9]*))?"),
    COMMA: re.compile(rf"([0-9]*|{_GROUPED % POINT})(?:,([0-9]+))?"),
}
_SEPARATOR = re.compile(r"[^0-9]")
_EITHER = re.compile(r"\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")


@dataclass(frozen=True)
class Style:
    """How a column writes numbers: its decimal mark, and a unit such as $ or kg."""

    mark: str
    unit: str = ""

    def plain(self, cell: Any) -> str | None:
        """The cell as a plain number's text, or None unless it is a number in this style."""
        if not (found := numeral(cell)) or _unit(found) not in ("", self.unit):
            return None
        if not (digits := _DIGITS[self.mark].fullmatch(found["digits"])):
            return None
        signs = "".join(found.group("sign", "inner", "close"))
        if signs not in ("", "+", "-", "−", "()"):
            return None
        whole, fraction = _SEPARATOR.sub("", digits[1]), f".{digits[2]}" if digits[2] else ""
        return f"{'-' * (signs not in ('', '+'))}{whole}{fraction}{found['exponent']}"

    def rewrite(self, column: Any) -> tuple[Any, columns.Problems]:
        """The column with its numbers in plain text, and its other cells as they were."""
        if isinstance(column, pa.StringArray) and not self.unit:
            import pyarrow.compute as pc

            if self.mark == POINT or not pc.any(pc.match_substring(column, POINT)).as_py():
                text = column if self.mark == POINT else pc.replace_substring(column, COMMA, POINT)
                if not columns.numbers(text)[1]:
                    return text, {}
        return columns.mapped(self._rewrite, column)

    def _rewrite(self, cell: Any) -> Any:
        plain = self.plain(cell)
        if not plain and self.mark == COMMA and numeral(cell) and POINT in cell:
            raise BadCell(f"{brief(cell)} is not a number with a decimal comma")
        return plain or cell


@dataclass(frozen=True)
class Evidence:
    """What a sample of a numeric column shows of its style."""

    marks: tuple[str, ...]  # the decimal marks that fit most cells
    unit: str = ""
    unclear: str = ""  # if both marks do, a cell whose value depends on which is meant
    is_plain: bool = False


def numeral(cell: Any) -> re.Match[str] | None:
    if not isinstance(cell, str) or len(text := cell.strip()) > 60:
        return None
    if text[:1] + text[-1:] == "()" and text[1:2] in _SYMBOL:  # ($5) is $(5)
        text = f"{text[1]}({text[2:]}"
    return _NUMERAL.fullmatch(text)


def evidence_of(cells: Sequence[Any], marks: Sequence[str], unit: str) -> Evidence | None:
    """None unless the column is numeric with one of the decimal marks."""
    if kinds.are_plain_numbers(cells):
        dotted = [cell for cell in cells if isinstance(cell, str) and POINT in cell]
        if all(map(_EITHER.fullmatch, dotted)):
            return Evidence((POINT, COMMA), unclear=next(iter(dotted), ""), is_plain=True)
        return Evidence((POINT,), is_plain=True)
    texts = Counter(cell for cell in cells if isinstance(cell, str))
    found = {text: match for text in texts if (match := numeral(text))}
    read = {mark: {text: Style(mark, unit).plain(text) for text in found} for mark in marks}
    counts = {mark: sum(texts[text] for text in found if read[mark][text]) for mark in marks}
    best = tuple(mark for mark in marks if counts[mark] == max(counts.values()))
    plain = read[best[0]]
    if not kinds.has_numbers([(isinstance(c, str) and plain.get(c)) or c for c in cells]):
        return None
    unclear = next((text for text in found if plain[text] != read[best[-1]][text]), "")
    is_plain = all(kinds.looks_numeric(text) for text in found if plain[text])
    return Evidence(best, unit, unclear, is_plain)


def common_unit(cells: Sequence[str | None], least_with_word: int) -> str:
    """A word counts as a unit only if more than so many distinct cells have it."""
    units = Counter(map(_unit, filter(None, map(numeral, dict.fromkeys(cells)))))
    unit, count = next(iter(units.most_common(1)), ("", 0))
    return "" if any(map(str.isalpha, unit)) and count <= least_with_word else unit


def _unit(found: re.Match[str]) -> str:
    return (found["before"] or "") + (found["after"] or "").strip()
