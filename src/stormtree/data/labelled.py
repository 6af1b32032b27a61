"""A file's rows that have a label, and a count of what else it holds."""

from collections.abc import Callable, Iterator

from stormtree.base.errors import StormtreeError

from .columns import present_cells
from .files import Chunk, DataFile
from .rows import Rows
from .schema import Schema


class LabelledRows:
    """Each iteration reads the file anew, and calls `report` with the share read so far."""

    def __init__(self, data: DataFile, schema: Schema, report: Callable[[float], None]) -> None:
        self._data, self._schema, self._report = data, schema, report
        self.counts: dict[str, int] = {}

    def __iter__(self) -> Iterator[Rows]:
        found = unlabelled = unknown = 0
        for rows, chunk in self._data.rows(self._schema):
            labelled = rows.select(rows.labelled)
            found, unlabelled = found + len(labelled), unlabelled + len(rows) - len(labelled)
            unknown += unknown_cells(chunk, self._schema)
            self._report(chunk.share)
            yield labelled
        if not found:
            raise StormtreeError(f"{self._data.name}: no row has a {self._schema.target!r}")
        self.counts = {"rows_without_label": unlabelled, "unknown_fields": unknown}


def unknown_cells(chunk: Chunk, schema: Schema) -> int:
    names = chunk.columns.keys() - schema.known
    return sum(len(present_cells(chunk.columns[name], chunk.length)) for name in names)
