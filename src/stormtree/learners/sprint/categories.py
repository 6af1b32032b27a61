"""The best subset of a categorical attribute's values in one node. Missing is one more value."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.splits import search_all, search_greedily, search_in_order, weight_of
from stormtree.trees.tree import NONE

from .entries import add_counts, rank_of, run_end
from .thresholds import NO_GAIN

_MOST_FOR_ALL_SUBSETS = 10
# Each further value costs a bit to describe, which is this many times a node's `noise`.
_VALUE_COST = 1.386


class CountMatrix(NamedTuple):
    """The value-by-class counts of one node, and scratch space to search them."""

    counts: np.ndarray  # (values, classes + 1): the last column has the number of rows
    ends: np.ndarray  # each value's first entry, and the end of the last
    chosen: np.ndarray  # 1 for the values of the best subset
    keys: np.ndarray
    order: np.ndarray
    left: np.ndarray  # the sum of `counts` over the subset being tried


def new_matrix(values: int, classes: int) -> CountMatrix:
    ends, chosen, order = np.empty((3, values + 1), np.int64)
    keys, left = np.empty(values), np.empty(classes + 1)
    return CountMatrix(np.empty((values, classes + 1)), ends, chosen, keys, order, left)


@inline
def fill_matrix(entries: np.ndarray, weights: Any, totals: np.ndarray, matrix: CountMatrix) -> int:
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
            add_counts(entries[ends[value] : ends[value + 1]], weights, 1, counts[value])
            for label in range(len(totals)):
                counts[longest, label] -= counts[value, label]
        counts[value, len(totals)] = ends[value + 1] - ends[value]
    return values


@inline
def _negated_gain(left: np.ndarray, size: int, context: Any) -> tuple[float]:
    totals, whole, rows, least = context
    if min(left[len(totals)], rows - left[len(totals)]) < least:
        return (-NO_GAIN,)
    below, leads = weight_of(left[: len(totals)]), 0.0
    for label in range(len(totals)):
        leads += (left[label] * whole - totals[label] * below) ** 2
    return (-leads / (2 * below * (whole - below)),)


@inline
def best_subset(
    entries: np.ndarray,
    weights: Any,
    node: Any,
    totals: np.ndarray,
    least: int,
    matrix: CountMatrix,
) -> tuple[float, int]:
    """Fill in the matrix. Returns the gain, as in `thresholds`, and how many values there are."""
    values = fill_matrix(entries, weights, totals, matrix)
    counts, order = matrix.counts[:values], matrix.order[:values]
    context, best = (totals, node["weight"], len(entries), least), (-NO_GAIN,)
    order_is_exact = node["second"] != NONE and least == 1
    if values <= (3 if order_is_exact else _MOST_FOR_ALL_SUBSETS):
        return -search_all(counts, matrix, _negated_gain, context, best)[0], values
    for value in range(values):
        order[value] = value
    best, cut, _ = search_in_order(
        counts, order, totals, node["label"], 0.0, matrix, _negated_gain, context, best
    )
    for place, value in enumerate(order):
        matrix.chosen[value] = place < cut
    if not order_is_exact:
        best = search_greedily(counts, matrix, _negated_gain, context, best)
    # Many values can part any rows by chance, and would crowd out the useful columns.
    return -best[0] - _VALUE_COST * node["noise"] * max(values - _MOST_FOR_ALL_SUBSETS, 0), values
