"""What the readers of all formats have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from typing import Any

import pyarrow as pa
from pyarrow import csv

from stormtree.base.errors import StormtreeError
from stormtree.data.schema import MAX_FEATURES, Schema

from .source import Source

MAX_COLUMNS = 2 * MAX_FEATURES
CHUNK_CELLS = 400_000  # in a chunk whose cells are Python objects


@dataclass
class Chunk:
    columns: dict[str, Any]
    length: int
    share: float  # of the file, read so far
    # Gives the file's line for one of the chunk's rows, if the format has lines
    line_of: Callable[[int], int] | None = None
    start: int = 0  # rows before it in the file


class Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.options = source, source.options
        self.names: list[str] = []  # the header's columns, or the first object's fields
        self.unnamed: set[str] = set()  # the names that were made up, such as x1
        self.declared: dict[str, str] = {}  # the types that the file itself states
        self.target: str | None = None  # the column to predict, if the file says
        self.verbatim: set[str] = set()  # the columns with nulls of their own, where NA is text

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def all_names(self) -> list[str]:
        return self.names

    def expect(self, schema: Schema) -> None:
        """Take note of the columns that a model wants."""

    def notes(self) -> list[str]:
        """What the user should know about how the file was read."""
        return self.source.notes

    def error(self, chunk: Chunk, row: int, cause: str) -> StormtreeError:
        place = (
            self.source.place(chunk.line_of(row))
            if chunk.line_of
            else f"row {chunk.start + row + 1}"
        )
        return StormtreeError(f"{self.source.name}, {place}: {cause}")

    def _checked(self, names: list[str]) -> list[str]:
        if len(names) > MAX_COLUMNS:
            raise self.source.refusal(f"has more than {MAX_COLUMNS:,} columns")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise StormtreeError(f"{self.source.name}: the header has {twice[0]!r} twice")
        return names

    def _chunks_of(
        self, rows: Iterable[tuple[int, Sequence[str]]], offset: int, share: float
    ) -> Iterator[Chunk]:
        """Each row comes with the number of lines between `offset` and itself."""
        for some in batched(rows, CHUNK_CELLS // len(self.names), strict=False):
            lines, cells = zip(*some, strict=True)
            table = dict(zip(self.names, zip(*cells, strict=True), strict=True))
            yield Chunk(table, len(lines), share, self._locator(offset, lines))

    def _locator(self, offset: int, lines: Iterable[int]) -> Callable[[int], int]:
        """`lines` may be lazy, since it is asked only for the one error that ends the reading."""
        return lambda row: self.source.line_at(offset) + next(islice(lines, row, None))


def split_cells(text: bytes, width: int, delimiter: str, quotes: bool) -> list[pa.Array] | None:
    """Columns of text, by Arrow. None unless every row is valid UTF-8 and has `width` cells."""
    names, quote = list(map(str, range(width))), quotes and '"'
    read = csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names)
    parse = csv.ParseOptions(delimiter=delimiter, quote_char=quote, newlines_in_values=quotes)
    # Cells stay text until the schema says what they are.
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        table = csv.read_csv(pa.BufferReader(text), read, parse, convert)
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns] if len(table) else None
