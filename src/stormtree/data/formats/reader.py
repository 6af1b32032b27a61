"""What the readers of all formats have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from stormtree.base.errors import StormtreeError
from stormtree.data.schema import MAX_FEATURES

from .options import ReadOptions
from .source import Source

MAX_COLUMNS = 2 * MAX_FEATURES
# Of a chunk whose cells are Python objects
CHUNK_CELLS = 400_000


@dataclass
class Chunk:
    columns: dict[str, Any]
    length: int
    start: int = 0  # rows before it in the file
    share: float = 1.0  # of the file, read so far
    # The file's line that holds one of the chunk's rows, if the format has lines
    line_of: Callable[[int], int] | None = None

    def place(self, row: int) -> str:
        return f"line {self.line_of(row)}" if self.line_of else f"row {self.start + row + 1}"


class Reader:
    # The header's columns, or the first object's fields
    names: list[str]

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options
        # The types that the file itself states
        self.declared: dict[str, str] = {}

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def all_names(self) -> list[str]:
        return self.names

    def remarks(self) -> list[str]:
        """What the user should know of how the file was taken."""
        return []

    def _checked(self, names: list[str]) -> list[str]:
        if len(names) > MAX_COLUMNS:
            raise StormtreeError(f"{self.source.name} has more than {MAX_COLUMNS:,} columns")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise StormtreeError(f"{self.source.name}: the header has {twice[0]!r} twice")
        return names

    def _chunks_of(
        self, rows: Iterable[tuple[int, Sequence[str]]], offset: int, share: float
    ) -> Iterator[Chunk]:
        """Each row comes with the number of lines between `offset` and itself."""
        rest = iter(rows)
        while some := list(islice(rest, CHUNK_CELLS // len(self.names))):
            lines, cells = zip(*some, strict=True)
            table = dict(zip(self.names, zip(*cells, strict=True), strict=True))
            yield Chunk(table, len(lines), 0, share, self._locator(offset, lines))

    def _locator(self, offset: int, lines: Iterable[int]) -> Callable[[int], int]:
        """`lines` may be lazy, since it is asked only for the one error that ends the reading."""
        return lambda row: self.source.line_at(offset) + next(islice(lines, row, None))


def split_cells(text: bytes, width: int, delimiter: str, quotes: bool) -> list[pa.Array] | None:
    """Columns of text, by Arrow. None unless every row is valid UTF-8 and has `width` cells."""
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quotes and '"', newlines_in_values=quotes
            ),
            # Cells stay text until the schema says what they are.
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns] if len(table) else None
