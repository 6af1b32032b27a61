"""The one way in for data files of every format: clean cells, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from stormtree.base.errors import StormtreeError
from stormtree.data.formats import open_reader
from stormtree.data.formats.json_lines import JsonLines
from stormtree.data.formats.options import ReadOptions
from stormtree.data.formats.reader import Chunk
from stormtree.data.formats.source import Source

from . import columns, dates, kinds
from .columns import Problems, typed_rows
from .matching import model_names, require_columns
from .numerals import COMMA, Style
from .rows import Rows
from .schema import CATEGORICAL, DATE, DATE_ORDERS, NUMERIC, Schema
from .survey import Survey

__all__ = ["Chunk", "DataFile"]

Item = TypeVar("Item")
Cleaner = Callable[[Any], tuple[Any, Problems]]


class DataFile:
    def __init__(self, path: str | Path, options: Mapping[str, str] = {}) -> None:
        self.options, settings = dict(options), ReadOptions.parse(options)
        self.reader = open_reader(Source(path, settings.encoding), settings)
        self.name, self.is_json = self.reader.source.name, isinstance(self.reader, JsonLines)
        # Columns that inference took for whole numbers, though codes may yet show in them
        self.guessed_whole: set[str] = set()
        self._survey: Survey | None = None

    def first_names(self) -> list[str]:
        """The header's columns, or the first object's fields."""
        return list(self.reader.names)

    def names_for(self, schema: Schema) -> list[str]:
        """The columns that the file opens with, as a model calls them."""
        if self.is_json:
            return list(next(self.reader.chunks()).columns)
        return list(model_names(self.reader, schema).values())

    def chunks(self, schema: Schema | None = None) -> Iterator[Chunk]:
        """Cells that mean the same in a message. A model's schema gives the names and types."""
        renamed = model_names(self.reader, schema) if schema else {}
        cleaners = self._cleaners(schema, renamed) if schema else self._own_cleaners()
        for chunk in _one_ahead(self._raw_chunks()):
            for name in filter(chunk.columns.__contains__, cleaners):
                chunk.columns[name], problems = cleaners[name](chunk.columns[name])
                self._refuse(
                    chunk, {row: f"column {name!r}: {why}" for row, why in problems.items()}
                )
            if renamed:
                chunk.columns = {new: chunk.columns[old] for old, new in renamed.items()}
            yield chunk

    def rows(self, schema: Schema) -> Iterator[tuple[Rows, Chunk]]:
        """Typed rows, beside the chunk that they came from. A bad cell is an error."""
        return _one_ahead(self._rows(schema))

    def survey(self, names: Collection[str]) -> Survey:
        if self._survey is None or not self._survey.wanted.issuperset(names):
            self._survey = Survey(self.reader, self._raw_chunks(), names)
        return self._survey

    def _rows(self, schema: Schema) -> Iterator[tuple[Rows, Chunk]]:
        require_columns(self.reader, schema)
        for chunk in self.chunks(schema):
            rows, problems = typed_rows(schema, chunk.columns, chunk.length)
            self._refuse(chunk, problems)
            self._refuse_late_codes(chunk)
            yield rows, chunk

    def _raw_chunks(self) -> Iterator[Chunk]:
        start, words = 0, self.reader.options.missing
        for chunk in self.reader.chunks():
            chunk.start, start = start, start + chunk.length
            if words:
                chunk.columns = {n: columns.without(words, c) for n, c in chunk.columns.items()}
            yield chunk

    def _cleaners(self, schema: Schema, renamed: dict[str, str]) -> dict[str, Cleaner]:
        own = {new: old for old, new in renamed.items()}
        types = schema.inputs | {schema.target: NUMERIC if schema.regression else CATEGORICAL}
        typed = {
            own.get(name, name): kind
            for name, kind in types.items()
            if kind != CATEGORICAL and (name in own or self.is_json)
        }
        survey = self.survey(typed)
        cleaners = _cleaners_for(survey, typed)
        if survey.has_decimal_commas(target := own.get(schema.target, schema.target)):
            cleaners.setdefault(target, Style(COMMA).respell)  # The class 1,0 is the class 1.
        return cleaners

    def _own_cleaners(self) -> dict[str, Cleaner]:
        survey = self.survey(self.reader.names)
        cleaners: dict[str, Cleaner] = {}
        for name in survey.samples:
            # An unclear column may be one that the model ignores, or has as categories.
            with suppress(StormtreeError):
                if (kind := survey.kind(name)) != CATEGORICAL:
                    cleaners |= _cleaners_for(survey, {name: NUMERIC if kind == NUMERIC else DATE})
        return cleaners

    def _refuse_late_codes(self, chunk: Chunk) -> None:
        for name in sorted(self.guessed_whole & chunk.columns.keys()):
            if (row := kinds.first_code(column := chunk.columns[name])) is not None:
                doubt = kinds.numbers_or_codes(name, columns.cells(column)[row])
                raise StormtreeError(f"{self.name}, {chunk.place(row)}: {doubt}")

    def _refuse(self, chunk: Chunk, problems: Problems) -> None:
        if problems:
            row = min(problems)
            raise StormtreeError(
                f"{self.name}, {chunk.place(row)}: {problems[row]}. Mend the cell, explain it with "
                "--read missing=WORD, decimal=MARK or dates=ORDER, or learn with --ignore COLUMN "
                "or --type COLUMN=categorical"
            )


def _cleaners_for(survey: Survey, types: dict[str, str]) -> dict[str, Cleaner]:
    """For the columns that are not written as their types expect."""
    cleaners: dict[str, Cleaner] = {}
    for name, kind in types.items():
        if kind == NUMERIC:
            if style := survey.style(name):
                cleaners[name] = style.respell
        elif (found := survey.date_type(name, kind)) != kind:
            cleaners[name] = partial(columns.mapped, partial(_iso_date, DATE_ORDERS[found]))
    return cleaners


def _iso_date(order: str, cell: Any) -> str | None:
    moment = dates.moment(cell, order)
    return dates.spelled(moment) if moment == moment else None


def _one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """A thread reads the next chunk while the caller works on this one."""
    pool = ThreadPoolExecutor(1)  # Never joined: any thread may collect an abandoned generator.
    coming = pool.submit(lambda: next(items, None))
    while (item := coming.result()) is not None:
        coming = pool.submit(lambda: next(items, None))
        yield item
