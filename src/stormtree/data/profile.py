"""A file's first cells, and what they show: each column's type and how it is written."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from stormtree.base.errors import StormtreeError

from . import columns, dates, kinds
from .cells import is_no_value
from .formats import Chunk, Delimited, Reader
from .numerals import COMMA, POINT, Evidence, Style, common_unit, evidence_of
from .schema import CATEGORICAL, DATE, NUMERIC, TEXT

# The sample of all columns together is capped, so that a wide file takes little time and memory.
_MAX_CELLS = 1_000_000
_FEW_CELLS = 20
# How far a column that repeats one word is followed, in case numbers come after it
_CONSTANT_ROWS = 200_000


class Profile:
    """Samples every column, and reads on while one of `wanted` has not shown enough."""

    def __init__(self, reader: Reader, chunks: Iterator[Chunk], wanted: Collection[str]) -> None:
        self._reader, self._name, self.wanted = reader, reader.source.name, set(wanted)
        self._size = min(kinds.SAMPLE_CELLS, _MAX_CELLS // max(len(reader.names), len(wanted), 1))
        self.samples: dict[str, list[Any]] = {name: [] for name in wanted}
        self.has_rows, self._decimal = False, reader.options.decimal
        unsettled = {name for name in wanted if reader.declared.get(name, TEXT) == TEXT}
        for chunk in chunks:
            self.has_rows, rows = True, chunk.start + chunk.length
            for name, column in chunk.columns.items():
                sample = self.samples.setdefault(name, [])
                if chunk.start < self._size or (name in unsettled and len(sample) < _FEW_CELLS):
                    sample += columns.present_cells(column, self._size - len(sample))
                enough = len(sample) >= _FEW_CELLS and rows >= self._size
                if name in unsettled and enough and self._extend(sample, column, rows):
                    unsettled.remove(name)
            if rows >= self._size and not unsettled:
                break

    def kind(self, name: str, chosen: str | None = None) -> str:
        if chosen:
            return self.date_type(name) if chosen == DATE else chosen
        declared, cells = self._reader.declared.get(name), self.samples[name]
        if declared not in (None, TEXT):
            return declared
        if declared == TEXT and kinds.are_measurements(cells):
            return NUMERIC
        if name in self._numbers:
            return self._numeric_or_codes(name)
        return self.date_type(name) if kinds.date_types(cells) else CATEGORICAL

    def date_type(self, name: str, known: str = DATE) -> str:
        """The order of the column's dates, or else `known`, the type that a model has for it."""
        found = kinds.date_types(self.samples[name])
        if found == [DATE]:
            return known
        if not found:
            return self._reader.options.dates or known
        if order := self._reader.options.dates or (found[0] if len(found) == 1 else ""):
            return order
        if known in found:
            return known
        example = next(cell for cell in self.samples[name] if len(dates.candidates(cell)) > 1)
        choices = " or ".join(f"--read dates={order}" for order in found)
        raise StormtreeError(
            f"{self._name}: column {name!r} has dates such as {example!r}, and none shows which "
            f"part is the day. Give {choices}"
        )

    def style(self, name: str) -> Style | None:
        """How a numeric column is written; None if plainly."""
        if name in self._reader.declared and not self._decimal:
            return None
        chosen, plain = self._decimal, Evidence((POINT, COMMA), is_plain=True)
        own = self._numbers.get(name) or self._evidence(name, least_with_word=0) or plain
        mark = chosen or (own.marks[0] if len(own.marks) == 1 else self._mark_of_file(name, own))
        return None if own.is_plain and mark == POINT and not chosen else Style(mark, own.unit)

    def is_whole(self, name: str) -> bool:
        """Has the column shown only digits, as codes would?"""
        cells = self.samples[name] if name in self._numbers else []
        return bool(cells) and all(type(cell) is str and cell.isdigit() for cell in cells)

    def has_decimal_commas(self, name: str) -> bool:
        return self._numbers.get(name) == Evidence((COMMA,))

    def plain_cells(self, name: str) -> list[Any]:
        style, cells = name in self._numbers and self.style(name), self.samples[name]
        return [style.plain(cell) or cell for cell in cells] if style else cells

    @cached_property
    def _numbers(self) -> dict[str, Evidence]:
        """The numeric columns, among those whose type the file does not state."""
        names = (name for name in self.samples if name not in self._reader.declared)
        # A few values such as "36 months" are as good as categories.
        return {name: found for name in names if (found := self._evidence(name, kinds.FEW_VALUES))}

    def _evidence(self, name: str, least_with_word: int) -> Evidence | None:
        cells = self.samples[name]
        # Messages cannot have units, and JSON files are samples of them.
        has_units = isinstance(self._reader, Delimited) and not kinds.are_plain_numbers(cells[:50])
        unit = common_unit(cells, least_with_word) if has_units else ""
        return evidence_of(cells, self._decimal or (POINT, COMMA), unit)

    @cached_property
    def _marks_shown(self) -> set[str]:
        return {found.marks[0] for found in self._numbers.values() if len(found.marks) == 1}

    def _mark_of_file(self, name: str, own: Evidence) -> str:
        """The decimal mark of a column that fits both, judged by the file's other columns."""
        shown, reader = self._marks_shown, self._reader
        if not own.unclear or shown == {POINT}:
            return COMMA if shown == {COMMA} else POINT
        if COMMA in own.unclear and shown == {COMMA}:
            return COMMA
        semicolons = isinstance(reader, Delimited) and reader.layout.delimiter == ";"
        if COMMA in own.unclear or shown or semicolons:
            raise StormtreeError(
                f"{self._name}: column {name!r} has numbers such as {own.unclear!r}, whose mark "
                "may set off decimals or thousands. Give --read decimal=. or --read decimal=,"
            )
        return POINT

    def _numeric_or_codes(self, name: str) -> str:
        cells = self.samples[name]
        if not (codes := kinds.codes_in(cells)):
            return NUMERIC
        rare = len(cells) >= _FEW_CELLS and len(codes) <= max(len(cells) / 100, 1)
        if rare and len({len(str(cell).strip()) for cell in cells if not is_no_value(cell)}) > 1:
            raise StormtreeError(f"{self._name}: {kinds.numbers_or_codes(name, codes[0])}")
        return CATEGORICAL

    def _extend(self, sample: list[Any], column: Any, rows: int) -> bool:
        """Add the column's telling cells to the sample, and say whether its type is now clear."""
        word = sample[0]
        if not self._reader.options.dates and len(orders := kinds.date_types(sample)) > 1:
            for cell in columns.distinct_cells(column):
                if 0 < len(dates.candidates(cell).keys() & orders) < len(orders):
                    sample.append(cell)
                    return len(kinds.date_types(sample)) < 2
            return False
        if sample.count(word) < len(sample) or kinds.looks_numeric(word):
            return True
        others = [cell for cell in columns.distinct_cells(column) if cell != word][: self._size]
        if others:
            sample[1:] = others
        return bool(others) or rows >= _CONSTANT_ROWS
