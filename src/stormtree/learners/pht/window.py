"""The latest rows, first in and first out, and kernels that find the rows of given nodes."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.tree import NONE


class WindowArrays(NamedTuple):
    values: np.ndarray  # (features, rows)
    labels: np.ndarray
    weights: np.ndarray
    leaves: np.ndarray  # (roles, rows): the leaf that counted the row, or NONE


def row_bytes(features: int) -> int:
    return 8 * features + 4 + 8 + 2 * 4


class Window:
    """Rows `head` to `tail` of `arrays`. A row's position counts from the head."""

    def __init__(self, features: int, of_shard: bool = False) -> None:
        # A shard's rows have no leaves. They are short, so more spare room is affordable.
        roles, self._slack = (0, 3.0) if of_shard else (2, 1.5)
        self.arrays = _allocate(features, roles, 0)
        self.head = self.tail = 0
        self.expected = 0  # the length that the window is meant to reach

    def __len__(self) -> int:
        return self.tail - self.head

    def view(self, start: int = 0) -> WindowArrays:
        return WindowArrays(*(array[..., self.head + start : self.tail] for array in self.arrays))

    def reserve(self, rows: int, coming: int = 0) -> None:
        """Make room for `rows` more, out of `coming` known ones, or free room that is unused."""
        capacity = len(self.arrays.labels)
        needed = len(self) + rows
        full = int(max(self.expected, needed) * self._slack)
        if self.tail + rows <= capacity <= 2 * full + 64:
            return
        kept = self.view()
        if not needed * (1 + self._slack) // 2 <= capacity <= 2 * full:
            # Grow seldom, since the old and new arrays briefly exist side by side.
            capacity = max(4 * needed, len(self) + coming)
            capacity = capacity if 2 * capacity < full else full
            # With an odd number of cache lines, columns do not evict each other.
            self.arrays = _allocate(len(kept.values), len(kept.leaves), capacity // 16 * 16 + 24)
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
        rows, (values, labels, weights, _) = slice(start, stop), self.view()
        return [values[features, rows], labels[rows], weights[rows]]

    def relabel(self, codes: np.ndarray) -> None:
        labels = self.view().labels
        labels[:] = codes[labels]

    def drop(self, rows: int) -> None:
        self.head += rows


def _allocate(features: int, roles: int, capacity: int) -> WindowArrays:
    return WindowArrays(
        np.empty((features, capacity)),
        np.empty(capacity, np.int32),
        np.empty(capacity),
        np.empty((roles, capacity), np.int32),
    )


@kernel
def rows_at(
    leaves: np.ndarray, start: int, stop: int, wanted: np.ndarray, nodes: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the newest `limit` rows from `start` to `stop` that each wanted leaf has counted.

    Returns their indices less `start`, leaf by leaf, and where each leaf's part ends.
    """
    group_of = np.full(len(nodes) + 1, NONE, np.int32)  # NONE indexes the extra last place.
    ends = np.zeros(len(wanted) + 1, np.int32)
    roles = 0
    for group, node in enumerate(wanted):
        group_of[node] = group
        roles |= 1 << nodes[node]["role"]
    found = np.empty((2 * (stop - start) + 1, 2), np.int32)
    size = 0
    for role in range(2):
        if roles >> role & 1:
            line = leaves[role, start:stop]
            for position in range(len(line)):
                group = group_of[line[position]]
                found[size, 0], found[size, 1] = group, position
                size += group != NONE
    for at in range(size - 1, -1, -1):
        if ends[found[at, 0] + 1] < limit:
            ends[found[at, 0] + 1] += 1
        else:
            found[at, 0] = NONE
    for group in range(len(wanted)):
        ends[group + 1] += ends[group]
    rows = np.empty(ends[-1], np.int32)
    for at in range(size):
        if found[at, 0] != NONE:
            rows[ends[found[at, 0]]] = found[at, 1]
            ends[found[at, 0]] += 1
    return rows, ends[:-1]


@kernel
def newest_rows_under(
    leaves: np.ndarray, wanted: np.ndarray, nodes: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Like `rows_at`, for inner nodes of the main tree, which may lie under each other."""
    group_of = np.full(len(nodes) + 1, NONE, np.int32)
    for group, node in enumerate(wanted):
        group_of[node] = group
    above = np.full(len(nodes) + 1, NONE, np.int32)
    for index in range(1, len(nodes)):
        parent = nodes[index]["parent"]
        above[index] = parent if group_of[parent] != NONE else above[parent]
    found = np.empty((len(wanted), limit), np.int32)
    ends = np.zeros(len(wanted), np.int32)
    for position in range(len(leaves) - 1, -1, -1):
        node = above[leaves[position]]
        # A node fills up no later than those under it.
        while node != NONE and ends[group_of[node]] < limit:
            found[group_of[node], ends[group_of[node]]] = position
            ends[group_of[node]] += 1
            node = above[node]
    rows = np.empty(ends.sum(), np.int32)
    size = 0
    for group in range(len(wanted)):
        for at in range(ends[group]):
            rows[size + at] = found[group, at]
        size += ends[group]
        ends[group] = size
    return rows, ends
