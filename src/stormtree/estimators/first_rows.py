"""A stream's first records, kept while the type of a column of text is still a guess.

A file's types are judged by thousands of rows, but a stream's must be chosen at its first. The
text "2" may be a number, or a category beside "5more". If a later row shows that the guess was
wrong, the model learns the first rows again with the right type.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from stormtree.data import kinds
from stormtree.data.cells import is_no_value
from stormtree.data.schema import CATEGORICAL, NUMERIC, Schema

type Record = Mapping[str, Any]


class FirstRows:
    """`all_text` says that the source writes even its numbers as text, as csv.DictReader does."""

    def __init__(self, all_text: bool) -> None:
        self.all_text = all_text
        self.records: list[Record] = []
        self.labels: list[Any] = []
        self.weights: list[float] = []
        self._settled: set[str] = set()

    def add(self, records: Sequence[Record], labels: Sequence[Any], weights: Any) -> None:
        self.records += map(dict, records)
        self.labels += labels
        self.weights += weights
        for record in records:
            new = record.keys() - self._settled
            self._settled.update(name for name in new if _settles(record[name]))

    def are_needed(self) -> bool:
        in_doubt = self.all_text or not self._settled.issuperset(self.records[-1])
        return len(self.records) < kinds.SAMPLE_CELLS and in_doubt

    def retyped(self, schema: Schema, records: Sequence[Record]) -> dict[str, str]:
        """The columns to which these next records give another type."""
        changes = {}
        for name in schema.inputs.keys() - self._settled:
            cells = _present(records, name)
            if schema.inputs[name] == CATEGORICAL:
                if cells and kinds.kind_of_cells(cells, self.all_text) == NUMERIC:
                    changes[name] = NUMERIC
            elif (
                schema.inputs[name] == NUMERIC
                and any(map(_is_word, cells))
                # Among measurements a word is a mistake, which is refused as it is in a file.
                and not kinds.are_measurements(_present(self.records, name))
            ):
                changes[name] = CATEGORICAL
        return changes

    def answerable(self, schema: Schema, record: Record) -> Record:
        """The record without the words that would retype their columns once it is learned."""
        changes = self.retyped(schema, [record])
        return {name: None if changes.get(name) == CATEGORICAL else record[name] for name in record}


def _present(records: Sequence[Record], name: str) -> list[Any]:
    return [record[name] for record in records if not is_no_value(record.get(name))]


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and (not kinds.looks_numeric(cell) or bool(kinds.codes_in([cell])))


def _settles(cell: Any) -> bool:
    return not is_no_value(cell) and (not isinstance(cell, str) or _is_word(cell))
