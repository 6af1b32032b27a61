"""The best subset of a categorical attribute's values in one node. Missing is one more value."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.ordering import sort
from stormtree.trees.tree import NONE

from .entries import rank_of, run_end, tally
from .thresholds import NO_GAIN

MOST_FOR_ALL_SUBSETS = 10
_GREEDY_PASSES = 8


class Matrix(NamedTuple):
    """The value-by-class counts of one node, and room to search them."""

    counts: np.ndarray  # (values, classes)
    ends: np.ndarray  # each value's first entry, and the end of the last
    chosen: np.ndarray  # 1 for the values of the best subset
    keys: np.ndarray
    order: np.ndarray
    left: np.ndarray  # by class: the counts of the subset being tried


def new_matrix(values: int, classes: int) -> Matrix:
    ends, chosen, order = np.empty((3, values + 1), np.int64)
    keys, left = np.empty(values), np.empty(classes)
    return Matrix(np.empty((values, classes)), ends, chosen, keys, order, left)


@inline
def _fill(entries: np.ndarray, weights: Any, totals: np.ndarray, matrix: Matrix) -> int:
    """Returns how many values there are."""
    counts, ends = matrix.counts, matrix.ends
    values = ends[0] = longest = 0
    while ends[values] < len(entries):
        start = ends[values]
        stop, near = start + 1, min(start + 8, len(entries))
        while stop < near and rank_of(entries[stop]) == rank_of(entries[start]):
            stop += 1
        ends[values + 1] = run_end(entries, start) if stop == start + 8 else stop
        if ends[values + 1] - start > ends[longest + 1] - ends[longest]:
            longest = values
        values += 1
    # The commonest value has whatever the others leave, so its entries need not be read.
    for label in range(len(totals)):
        counts[longest, label] = totals[label]
    for value in range(values):
        if value != longest:
            counts[value] = 0
            tally(entries[ends[value] : ends[value + 1]], weights, 1, counts[value])
            for label in range(len(totals)):
                counts[longest, label] -= counts[value, label]
    return values


@inline
def _move(matrix: Matrix, value: int, sign: int) -> int:
    """Add a value to the subset being tried, or take it out. Returns the change in rows."""
    for label in range(len(matrix.left)):
        matrix.left[label] += sign * matrix.counts[value, label]
    return sign * (matrix.ends[value + 1] - matrix.ends[value])


@inline
def _gain(left: np.ndarray, left_rows: int, node: Any, totals: np.ndarray, least: int) -> float:
    if min(left_rows, node["stop"] - node["start"] - left_rows) < least:
        return NO_GAIN
    below = leads = 0.0
    for count in left:
        below += count
    for label in range(len(totals)):
        leads += (left[label] * node["weight"] - totals[label] * below) ** 2
    return leads / (2 * below * (node["weight"] - below))


@inline
def _try_all(matrix: Matrix, values: int, node: Any, totals: np.ndarray, least: int) -> float:
    """In the order of a Gray code, each subset differs from the last by one value."""
    matrix.left[:] = 0
    best, best_subset, subset, rows = NO_GAIN, 0, 0, 0
    for step in range(1, 1 << values - 1):
        value = 0
        while not step >> value & 1:
            value += 1
        subset ^= 1 << value
        rows += _move(matrix, value, 1 if subset >> value & 1 else -1)
        gain = _gain(matrix.left, rows, node, totals, least)
        if gain > best:
            best, best_subset = gain, subset
    for value in range(values):
        matrix.chosen[value] = best_subset >> value & 1
    return best


@inline
def _try_in_order(matrix: Matrix, values: int, node: Any, totals: np.ndarray, least: int) -> float:
    """Cut the values, ordered by their share of the commonest class. Exact for two classes."""
    for value in range(values):
        weight = 0.0
        for count in matrix.counts[value]:
            weight += count
        matrix.keys[value], matrix.order[value] = (
            matrix.counts[value, node["label"]] / weight,
            value,
        )
    sort(matrix.keys, matrix.order, values)
    matrix.left[:] = 0
    best, cut, rows = NO_GAIN, 0, 0
    for size in range(1, values):
        rows += _move(matrix, matrix.order[size - 1], 1)
        gain = _gain(matrix.left, rows, node, totals, least)
        if gain > best:
            best, cut = gain, size
    for place in range(values):
        matrix.chosen[matrix.order[place]] = place < cut
    return best


@inline
def _improve(
    matrix: Matrix, values: int, node: Any, totals: np.ndarray, least: int, best: float
) -> float:
    """Greedily move single values to the other side, while that gains."""
    matrix.left[:] = rows = 0
    for value in range(values):
        rows += _move(matrix, value, matrix.chosen[value])
    for _ in range(_GREEDY_PASSES):
        before = best
        for value in range(values):
            sign = 1 - 2 * matrix.chosen[value]
            rows += _move(matrix, value, sign)
            gain = _gain(matrix.left, rows, node, totals, least)
            if gain > best:
                best, matrix.chosen[value] = gain, 1 - matrix.chosen[value]
            else:
                rows += _move(matrix, value, -sign)
        if best == before:
            break
    return best


@inline
def best_subset(
    entries: np.ndarray, weights: Any, node: Any, totals: np.ndarray, least: int, matrix: Matrix
) -> tuple[float, int]:
    """Fill in the matrix. Returns the gain, as in `thresholds`, and how many values there are."""
    values = _fill(entries, weights, totals, matrix)
    order_is_exact = node["rival"] != NONE and least == 1
    if values <= (3 if order_is_exact else MOST_FOR_ALL_SUBSETS):
        return _try_all(matrix, values, node, totals, least), values
    gain = _try_in_order(matrix, values, node, totals, least)
    return gain if order_is_exact else _improve(matrix, values, node, totals, least, gain), values
