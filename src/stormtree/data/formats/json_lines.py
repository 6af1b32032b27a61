"""JSON Lines: an object a line, read as messages are."""

from collections.abc import Iterator
from itertools import chain

from stormtree.data import records

from .reader import CHUNK_CELLS, Chunk, Reader
from .source import Block, Source


class JsonLines(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.names = list(next(chain.from_iterable(map(self._records, source.blocks()))))

    def all_names(self) -> list[str]:
        """A field may first appear on the last line."""
        names: list[str] = []
        for block in self.source.blocks():
            names = self._checked(records.names_in(chain([names], self._records(block))))
        return names

    def chunks(self) -> Iterator[Chunk]:
        for block in self.source.blocks():
            found = list(self._records(block))
            names = self._checked(records.names_in(found))
            step = CHUNK_CELLS // max(len(names), 1)
            for start in range(0, len(found), step):
                some = found[start : start + step]
                locator = self._locator(block.offset, _lines_from(block, start))
                yield Chunk(records.to_columns(some, names), len(some), block.share, locator)

    def _records(self, block: Block) -> Iterator[records.Record]:
        for number, line in enumerate(block.text.splitlines()):
            try:
                if line.strip():
                    yield records.from_json(line)
            except records.BadRecord as error:
                self.source.decode(block.text, block.offset)
                hint = ". Write an object a line, as `jq -c` does" * (line.strip() == b"{")
                raise self.source.error(block.offset, f"{error}{hint}", number) from None


def _lines_from(block: Block, row: int) -> Iterator[int]:
    yield from [number for number, line in enumerate(block.text.splitlines()) if line.strip()][row:]
