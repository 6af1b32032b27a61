"""Typed rows: what a batch looks like between reading it and giving out codes."""

from collections.abc import Sequence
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
        """These rows for a model from before the last columns were added."""
        values, categories = self.values[: len(schema.features)], len(schema.categorical)
        return replace(self, values=values, categories=self.categories[:categories])

    def copy(self, part: slice, categorical: Sequence[int]) -> Rows:
        """Some rows, with only the categories and classes that they have."""
        values, labels, classes = self.values[:, part].copy(), self.labels[part].copy(), []
        categories = [
            _renumber(values[feature], texts)
            for feature, texts in zip(categorical, self.categories, strict=True)
        ]
        if labels.dtype != float:
            classes = _renumber(labels, self.classes)
        return Rows(values, categories, labels, classes)

    def select(self, keep: np.ndarray) -> Rows:
        if keep.all():
            return self
        return replace(self, values=self.values.compress(keep, axis=1), labels=self.labels[keep])


def interleave(parts: Sequence[Rows], order: np.ndarray, categorical: Sequence[int]) -> Rows:
    """The rows at the indices `order` of the joined parts. This overwrites the parts."""
    filled = [part for part in parts if len(part)] or [parts[0]]
    if len(filled) == 1 and len(order) == len(filled[0]):
        return filled[0]
    categories: list[list[str]] = [[] for _ in categorical]
    classes: list[object] = []
    for part in filled:
        for feature, texts, more in zip(categorical, categories, part.categories, strict=True):
            part.values[feature] += len(texts) * (part.values[feature] >= 0)
            texts += more
        part.labels = part.labels + part.labels.dtype.type(len(classes)) * (part.labels >= 0)
        classes += part.classes
    values = np.concatenate([part.values for part in filled], axis=1).take(order, axis=1)
    labels = np.concatenate([part.labels for part in filled])[order]
    return Rows(values, categories, labels, classes)


def _renumber(indices: np.ndarray, items: Sequence[Any]) -> list[Any]:
    """The items that the indices name. The indices are changed to point into the result."""
    present = indices >= 0
    used, indices[present] = np.unique(indices[present], return_inverse=True)
    return [items[at] for at in used.astype(int).tolist()]


def has_label(labels: np.ndarray) -> np.ndarray:
    return ~np.isnan(labels) if labels.dtype == float else labels >= 0


def fixed_point(weights: Any) -> Any:
    """Round weights up to multiples of 2^-24, so that they add and subtract exactly."""
    return np.ceil(weights * 2.0**24) / 2.0**24
