"""Typed rows: what a batch looks like between reading it and giving out codes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .schema import Schema


@dataclass
class Rows:
    # (features, rows), NaN where missing. A categorical cell is an index into `categories`, or -1.
    values: np.ndarray
    # For each categorical feature in turn, the batch's distinct categories
    categories: list[list[str]]
    # An index into `classes`, -1 for a row with no label. For regression, a number or NaN.
    labels: np.ndarray
    classes: list[Any]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def labelled(self) -> np.ndarray:
        return has_label(self.labels)

    def narrowed(self, schema: Schema) -> Rows:
        """For a model from before the last columns were added."""
        values, categories = self.values[: len(schema.features)], len(schema.categorical)
        return replace(self, values=values, categories=self.categories[:categories])

    def select(self, keep: np.ndarray) -> Rows:
        if keep.all():
            return self
        return replace(self, values=self.values.compress(keep, axis=1), labels=self.labels[keep])


def has_label(labels: np.ndarray) -> np.ndarray:
    return ~np.isnan(labels) if labels.dtype == float else labels >= 0


def fixed_point(weights: Any) -> Any:
    """Round weights up to multiples of 2^-24, so that they add and subtract exactly."""
    return np.ceil(weights * 2.0**24) / 2.0**24
