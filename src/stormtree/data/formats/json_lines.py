"""JSON Lines: an object a line, read as messages are."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from stormtree.data import records

from .reader import CHUNK_CELLS, Chunk, Reader
from .source import NOT_TEXT, Source

_CELL_BY_INDEX = re.compile(r".+\.[0-9]+")


class Lines(NamedTuple):
    objects: list[tuple[int, bytes]]  # each with the number of lines between `offset` and itself
    offset: int
    share: float


class JsonLines(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        first = next(chain.from_iterable(map(self._records, self._lines())), None)
        if first is None:
            raise source.refusal("has no rows")
        self._first, self.names = first, list(first)

    def all_names(self) -> list[str]:
        """A field may first appear on the last line."""
        names: list[str] = []
        count = 0
        for lines in self._lines():
            names = self._checked(records.names_in(chain([names], self._records(lines))))
            count += len(lines.objects)
        if count == 1:
            self._refuse_table_in_one_object()
        return names

    def chunks(self) -> Iterator[Chunk]:
        for lines in self._lines():
            found = list(self._records(lines))
            names = self._checked(records.names_in(found))
            step = CHUNK_CELLS // max(len(names), 1)
            for start in range(0, len(found), step):
                some = found[start : start + step]
                locator = self._locator(lines.offset, (n for n, _ in lines.objects[start:]))
                yield Chunk(records.to_columns(some, names), len(some), lines.share, locator)

    def _lines(self) -> Iterator[Lines]:
        skip = self.options.skip or 0
        for text, offset, share, _ in self.source.blocks():
            lines = text.splitlines()
            objects = [(n, line) for n, line in enumerate(lines[skip:], skip) if line.strip()]
            yield Lines(objects, offset, share)
            skip = max(skip - len(lines), 0)

    def _records(self, lines: Lines) -> Iterator[records.Record]:
        for number, line in lines.objects:
            try:
                yield records.from_json(line)
            except records.BadRecord as error:
                hint = f". To pass over it, give --read skip={number + 1}" * (not self.names)
                cause = (
                    f"{error}{hint}" if line.decode(errors="ignore").encode() == line else NOT_TEXT
                )
                raise self.source.error(lines.offset, cause, number) from None

    def _refuse_table_in_one_object(self) -> None:
        """It would be learned as a single row."""
        for name, cell in self._first.items():
            if (
                type(cell) is list
                and len(cell) > len(self._first)
                and type(cell[0]) in (dict, list)
            ):
                raise self.source.refusal(
                    f"is one JSON object, with a list in {name!r}. Give an object for each row, "
                    "as `jq .data` or pandas' orient='records' does"
                )
        if all(map(_CELL_BY_INDEX.fullmatch, self.names)) and len(self.names) > 3:
            raise self.source.refusal("is JSON by columns. Write it with orient='records'")
