"""Reads a data file of any format as clean cells or typed rows, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from stormtree.base.errors import StormtreeError

from . import columns, dates, kinds
from .columns import Problems, typed_rows
from .formats import Chunk, JsonLines, open_reader
from .matching import model_names, require_columns
from .missing import MissingCodes
from .numerals import COMMA, Style
from .profile import Profile
from .rows import Rows
from .schema import CATEGORICAL, DATE, DATE_ORDERS, NUMERIC, Schema

# Rewrites a column's numbers or dates as a message would have them
type Cleaner = Callable[[Any], tuple[Any, Problems]]
_REMEDIES = (
    "Mend the cell, explain it with --read missing=WORD, decimal=MARK or dates=ORDER, or learn "
    "with --ignore COLUMN or --type COLUMN=categorical"
)


class DataFile:
    def __init__(self, path: str | Path, options: Mapping[str, str] = {}) -> None:
        self.reader = open_reader(path, options)
        self.name, self.is_json = self.reader.source.name, isinstance(self.reader, JsonLines)
        # Columns that inference took for whole numbers, though a code such as 007 may follow
        self.guessed_whole: set[str] = set()
        self._profile: Profile | None = None
        self._missing = MissingCodes(self.reader.options.missing)

    def names_for(self, schema: Schema) -> list[str]:
        """The columns that the file opens with, as a model calls them."""
        if self.is_json:
            return list(next(self.reader.chunks()).columns)
        return list(model_names(self.reader, schema).values())

    def chunks(self, schema: Schema | None = None) -> Iterator[Chunk]:
        """Chunks of cells fit to send as messages. A schema gives the names and types."""
        renamed = model_names(self.reader, schema) if schema else {}
        cleaners = self._cleaners(schema, renamed) if schema else self._own_cleaners()
        for chunk in _prefetched(self._raw_chunks()):
            for name in filter(chunk.columns.__contains__, cleaners):
                chunk.columns[name], problems = cleaners[name](chunk.columns[name])
                self._refuse(chunk, problems, f"column {name!r}: ")
            chunk.columns = {n: self._missing.blank(c, True) for n, c in chunk.columns.items()}
            if renamed:
                chunk.columns = {new: chunk.columns[old] for old, new in renamed.items()}
            yield chunk

    def rows(self, schema: Schema) -> Iterator[tuple[Rows, Chunk]]:
        """Typed rows, beside the chunk that they came from. A bad cell is an error."""
        return _prefetched(self._rows(schema))

    def profile(self, names: Collection[str]) -> Profile:
        if self._profile is None or not self._profile.wanted.issuperset(names):
            self._profile = Profile(self.reader, self._raw_chunks(), names)
        return self._profile

    def _rows(self, schema: Schema) -> Iterator[tuple[Rows, Chunk]]:
        require_columns(self.reader, schema)
        for chunk in self.chunks(schema):
            rows, problems = typed_rows(schema, chunk.columns, chunk.length)
            self._refuse(chunk, problems)
            for name in sorted(self.guessed_whole & chunk.columns.keys()):
                if (row := kinds.first_code(column := chunk.columns[name])) is not None:
                    cause = kinds.numbers_or_codes(name, columns.cells(column)[row])
                    raise self.reader.error(chunk, row, cause)
            yield rows, chunk

    def _raw_chunks(self) -> Iterator[Chunk]:
        start = 0
        for chunk in self.reader.chunks():
            chunk.start, start = start, start + chunk.length
            chunk.columns = {n: self._missing.blank(c) for n, c in chunk.columns.items()}
            yield chunk

    def _cleaners(self, schema: Schema, renamed: dict[str, str]) -> dict[str, Cleaner]:
        own = {new: old for old, new in renamed.items()}
        types = schema.inputs | {schema.target: NUMERIC if schema.regression else CATEGORICAL}
        typed = {
            own.get(name, name): kind
            for name, kind in types.items()
            if kind != CATEGORICAL and (name in own or self.is_json)
        }
        profile = self.profile(typed)
        cleaners = _cleaners_for(profile, typed)
        if profile.has_decimal_commas(target := own.get(schema.target, schema.target)):
            cleaners.setdefault(target, Style(COMMA).rewrite)  # The class 1,0 is the class 1.
        return cleaners

    def _own_cleaners(self) -> dict[str, Cleaner]:
        profile = self.profile(self.reader.names)
        cleaners: dict[str, Cleaner] = {}
        for name in profile.samples:
            # An unclear column may be one that the model ignores, or has as categories.
            with suppress(StormtreeError):
                if (kind := profile.kind(name)) != CATEGORICAL:
                    cleaners |= _cleaners_for(profile, {name: NUMERIC if kind == NUMERIC else DATE})
        return cleaners

    def _refuse(self, chunk: Chunk, problems: Problems, prefix: str = "") -> None:
        if problems:
            row = min(problems)
            raise self.reader.error(chunk, row, f"{prefix}{problems[row]}. {_REMEDIES}")


def _cleaners_for(profile: Profile, types: dict[str, str]) -> dict[str, Cleaner]:
    """A cleaner for each column that is not written as its type expects."""
    cleaners: dict[str, Cleaner] = {}
    for name, kind in types.items():
        if kind == NUMERIC:
            if style := profile.style(name):
                cleaners[name] = style.rewrite
        elif (found := profile.date_type(name, kind)) != kind:
            cleaners[name] = partial(columns.mapped, partial(_iso_date, DATE_ORDERS[found]))
    return cleaners


def _iso_date(order: str, cell: Any) -> str | None:
    time = dates.parse(cell, order)
    return dates.isoformat(time) if time == time else None


def _prefetched[Item](items: Iterator[Item]) -> Iterator[Item]:
    """A thread reads the next chunk while the caller works on this one."""
    pool = ThreadPoolExecutor(1)  # Never joined: any thread may collect an abandoned generator.
    coming = pool.submit(lambda: next(items, None))
    while (item := coming.result()) is not None:
        coming = pool.submit(lambda: next(items, None))
        yield item
