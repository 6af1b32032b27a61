"""Splits leaves at which no single attribute is significant, but several together are."""

import numpy as np

from stormtree.trees.interactions import (
    KNOWN_DELTA,
    LEAST_BUDGET,
    MOST_ROWS,
    Table,
    ample_budget,
    find_interaction,
    halve_classes,
)
from stormtree.trees.tree import NONE

from .hoeffding import is_significant
from .requests import SPLIT
from .splitting import split
from .tree_state import TreeState

# A leaf is searched each time that its rows double, and at least this often.
_LONGEST_WAIT = 2**17
# A row costs about as much to learn as this many more attributes would.
_ROW_COST = 10
# Steps of search for each value that a leaf has learned. A leaf near the root gets more, since
# more depends on it, and so does a leaf that is very impure.
_LEAF_STEPS, _ROOT_STEPS = 0.5, 32
# A leaf waits until each combination of the interacting attributes has about this many rows.
_ROWS_A_COMBINATION = 16
_MAX_DEPTH = 56


def split_on_interactions(
    state: TreeState, reported: np.ndarray, splits: np.ndarray, tried_at: np.ndarray, max_nodes: int
) -> None:
    """Search the reported leaves that are due. `tried_at` is by node, from before the report."""
    seen, before = state.nodes["seen"][reported], tried_at[reported]
    due = (seen ^ before > before) | (seen // _LONGEST_WAIT > before // _LONGEST_WAIT)
    if state.settings.refill == "off" or not due.any():
        return
    due &= ~is_significant(splits["merit"], splits["n"], splits["classes"], state.bound)
    due &= (splits["inner"] == 0) & (state.nodes["depth"][reported] < _MAX_DEPTH)
    leaves = reported[due]
    budgets = _budgets(state, leaves)
    leaves, budgets = leaves[budgets >= LEAST_BUDGET], budgets[budgets >= LEAST_BUDGET]
    if len(leaves):
        _search(state, leaves, budgets, max_nodes)


def _budgets(state: TreeState, leaves: np.ndarray) -> np.ndarray:
    counts, depth = state.tree.counts[leaves], state.nodes["depth"][leaves]
    values = np.minimum(state.nodes["seen"][leaves], _LONGEST_WAIT) * (len(state.bins) + _ROW_COST)
    gini = 1 - (counts**2).sum(axis=1) / counts.sum(axis=1) ** 2
    impurity = np.where(depth, np.minimum(2 * gini, 1) ** 2, 1)
    near_root = np.minimum(values * _ROOT_STEPS, ample_budget(len(state.bins)))
    return impurity * np.maximum(values * _LEAF_STEPS, np.ldexp(near_root, -2 * depth))


def _search(
    state: TreeState, leaves: np.ndarray, budgets: np.ndarray, max_nodes: int,
    known: np.ndarray | None = None,
) -> None:  # fmt: skip
    """Search all attributes, or only those `known` to interact at the leaves' parent."""
    window, categorical = state.window, np.zeros(len(state.bins), bool)
    categorical[state.linear.spans[:, 0]] = True
    table = Table(window.arrays.values, categorical)
    features = np.arange(len(state.bins)) if known is None else known
    delta = state.bound.delta if known is None else KNOWN_DELTA
    positions, ends = state.rows_at(leaves, 0, len(window), 2 * MOST_ROWS * state.weight_ratio)
    for leaf, budget, own in zip(leaves, budgets, np.split(positions, ends[:-1]), strict=True):
        rows, seed = window.head + own[::-1], state.rows + int(leaf)
        halves = halve_classes(window.arrays.labels[rows], seed)
        found = find_interaction(table, rows, halves, features, budget, delta, seed)
        if not found or (known is None and len(rows) < _ROWS_A_COMBINATION << len(found.features)):
            continue
        chosen, subset = np.zeros(1, SPLIT), np.zeros((1, 8 * state.subset_bytes), bool)
        chosen["feature"], chosen["missing_left"] = found.features[0], found.missing_left
        chosen["threshold"], subset[0, found.left_codes] = found.threshold, True
        subset = np.packbits(subset, axis=1, bitorder="little")
        split(state, np.array([leaf], np.int32), chosen, subset, max_nodes)
        test = state.tree.tests[leaf]
        # The same attributes may still hide each other in the children.
        if test["feature"] != NONE and state.nodes["depth"][leaf] < _MAX_DEPTH:
            children = np.array([test["left"], test["right"]], np.int32)
            _search(state, children, np.full(2, ample_budget(1)), max_nodes, found.features)
