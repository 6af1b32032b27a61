"""Typed rows: what a batch looks like between reading it and giving out codes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass
class Rows:
    # (features, rows), NaN where missing. A categorical cell is an index into `categories`, or -1.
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
