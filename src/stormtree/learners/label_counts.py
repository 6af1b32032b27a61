"""Counts all the labels of a table before deciding which are classes, and which are junk."""

from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.codebook import MAX_CLASSES, TOO_MANY_CLASSES, Codebook, in_row_order
from stormtree.data.rows import Rows

STRAY = -1
# Up to this many rare labels cost little, and are classes like any other.
_FEW_RARE = 20
# Labels with at most this many rows are stray, if together they have at most this share of all.
_STRAY_RULES = ((3, 0.1), (1, 0.5))
# With this many labels, and half as many as rows, there is no need to read on.
_HOPELESS, _MOST_LABELS = 50_000, 1_000_000


class LabelCounts:
    def __init__(self, codebook: Codebook) -> None:
        self._codebook, self.counts = codebook, np.zeros(0, np.int64)
        self._numbers: dict[str | None, int] = {}
        self._labels: list[Any] = []

    def add(self, rows: Rows) -> np.ndarray:
        """Count labelled rows, and return a number for each one's label."""
        lookup = np.zeros(len(rows.classes), np.int32)
        for index in in_row_order(rows.labels, len(rows.classes)):
            key = cells.class_key(rows.classes[index], self._numbers)
            lookup[index] = self._numbers.setdefault(key, len(self._numbers))
            if len(self._labels) < len(self._numbers):
                self._labels.append(rows.classes[index])
        counts = np.bincount(numbers := lookup[rows.labels], minlength=len(self._labels))
        counts[: len(self.counts)] += self.counts
        self.counts = counts
        if len(counts) > min(max(_HOPELESS, int(counts.sum()) // 2), _MOST_LABELS):
            raise self._refusal()
        return numbers

    def finish(self) -> np.ndarray:
        """Enter the classes in the codebook. Returns each number's class code, or STRAY."""
        counts, real = self.counts, self.counts > 0
        for most_rows, share in _STRAY_RULES:
            rare = counts <= most_rows
            if (
                _FEW_RARE < rare.sum() <= len(rare) - 2
                and counts[rare].sum() <= share * counts.sum()
            ):
                real = ~rare
                break
        if real.sum() > MAX_CLASSES:
            raise self._refusal()
        codes = np.full(len(counts), STRAY, np.int32)
        codes[real] = [self._codebook.encode_label(self._labels[at]) for at in np.flatnonzero(real)]
        return codes

    def _refusal(self) -> StormtreeError:
        target = self._codebook.schema.target
        return StormtreeError(
            f"the target {target!r} has {TOO_MANY_CLASSES}; is it the right column?"
        )
