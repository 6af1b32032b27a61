"""Typed rows: what a batch looks like between reading it and giving out codes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stormtree.data.schema import Schema


@dataclass
class Rows:
    # (features, rows), NaN where missing. A categorical cell is an index into `categories`.
    values: np.ndarray
    # For each categorical feature in turn, the batch's distinct categories
    categories: list[list[str]]
    # An index into `classes`, -1 for a row with no label
    labels: np.ndarray
    classes: list[Any]

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, keep: np.ndarray) -> "Rows":
        if keep.all():
            return self
        return replace(self, values=self.values.compress(keep, axis=1), labels=self.labels[keep])


def typed_rows(schema: Schema, table: dict[str, Any], length: int) -> tuple[Rows, dict[int, str]]:
    """Type a table's columns. Also says which rows hold a bad cell, and why.

    A column that the table lacks is missing in every row.
    """
    from stormtree.data import cells, columns  # Arrow stays out of tasks that only learn

    values = np.empty((len(schema.features), length))
    problems: dict[int, str] = {}
    categorical = set(schema.categorical)
    categories = []

    def note(name: str, found: dict[int, str]) -> None:
        for row, reason in found.items():
            problems.setdefault(row, f"column {name!r}: {reason}")

    for index, name in enumerate(schema.features):
        column = table[name] if name in table else [None] * length
        if index in categorical:
            places, distinct, found = columns.categories(column)
            categories.append([cells.category(cell) or "" for cell in distinct])
            values[index] = np.where(places < 0, np.nan, places)
        else:
            values[index], found = columns.numbers(column)
        note(name, found)
    if schema.target not in table:
        return Rows(values, categories, np.full(length, -1, np.int32), []), problems
    labels, classes, found = columns.categories(table[schema.target])
    note(schema.target, found)
    return Rows(values, categories, labels, [cells.spelling(cell) for cell in classes]), problems
