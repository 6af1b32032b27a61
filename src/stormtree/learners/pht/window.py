"""The latest rows, first in and first out, by column."""

from typing import Any

import numpy as np

from .arrays import Held


def row_bytes(features: int) -> int:
    return 8 * features + 4 + 8 + 2 * 4


class Window:
    """Rows `head` to `tail` of the arrays in `held`. A row's position counts from the head."""

    def __init__(self, features: int, of_shard: bool = False) -> None:
        # A shard's rows have no leaves. They are short, so it can afford to move them less often.
        lanes, self._room = (0, 3.0) if of_shard else (2, 1.5)
        self.held = _allocate(features, lanes, 0)
        self.head = self.tail = 0
        self.expected = 0  # the length that the window is meant to reach

    def __len__(self) -> int:
        return self.tail - self.head

    def view(self, start: int = 0) -> Held:
        return Held(*(array[..., self.head + start : self.tail] for array in self.held))

    def reserve(self, rows: int, coming: int = 0) -> None:
        """Make room for more rows, and give back room that a smaller window leaves unused.

        `coming` rows in all are known to be on their way.
        """
        capacity = len(self.held.labels)
        needed = len(self) + rows
        full = int(max(self.expected, needed) * self._room)
        if self.tail + rows <= capacity <= 2 * full + 64:
            return
        kept = self.view()
        if not needed * (1 + self._room) // 2 <= capacity <= 2 * full:
            # Long strides, since old and new arrays exist side by side for a moment.
            capacity = max(4 * needed, len(self) + coming)
            capacity = capacity if 2 * capacity < full else full
            # An odd number of cache lines, so that columns do not evict each other.
            self.held = _allocate(len(kept.values), len(kept.leaves), capacity // 16 * 16 + 24)
        self.head, self.tail = 0, len(self)
        for old, new in zip(kept, self.view(), strict=True):
            for old_line, new_line in zip(np.atleast_2d(old), np.atleast_2d(new), strict=True):
                new_line[:] = old_line

    def append(self, values: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        self.reserve(len(labels))
        self.tail += len(labels)
        added = self.view(len(self) - len(labels))
        added.values[:], added.labels[:], added.weights[:] = values, labels, weights

    def segment(self, start: int, stop: int, features: Any = slice(None)) -> list[np.ndarray]:
        """Some rows, in the form that `append` takes."""
        rows = slice(self.head + start, self.head + stop)
        return [self.held.values[features, rows], self.held.labels[rows], self.held.weights[rows]]

    def add_column(self) -> None:
        missing = np.full(len(self.held.labels), np.nan)
        self.held = self.held._replace(values=np.vstack([self.held.values, missing]))

    def drop(self, rows: int) -> None:
        self.head += rows


def _allocate(features: int, lanes: int, capacity: int) -> Held:
    return Held(
        np.empty((features, capacity)),
        np.empty(capacity, np.int32),
        np.empty(capacity),
        np.empty((lanes, capacity), np.int32),
    )
