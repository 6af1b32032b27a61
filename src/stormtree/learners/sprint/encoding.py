"""Encodes a build's rows, and counts them."""

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema

from .entries import MAX_ROWS


class RowEncoder:
    def __init__(self, schema: Schema) -> None:
        self.codebook, self.rows = Codebook(schema), 0
        self.totals = np.zeros(0)  # the weight of each class

    def encode(
        self, rows: Rows, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        self.rows += len(rows)
        if self.rows > MAX_ROWS:
            raise StormtreeError(f"SPRINT takes at most {MAX_ROWS:,} rows")
        values, labels = self.codebook.encode_to_learn(rows)
        totals = np.bincount(labels, weights, len(self.codebook.classes)).astype(float)
        totals[: len(self.totals)] += self.totals
        self.totals = totals
        return values, labels

    def check(self) -> None:
        if not self.rows:
            raise StormtreeError("there is no row with a label and a weight above zero")
        if not self.codebook.schema.features:
            raise StormtreeError("there is no column to learn from")
