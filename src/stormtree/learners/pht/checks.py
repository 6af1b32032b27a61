"""Refuses a stored P-HT whose state would lead a kernel out of bounds."""

from collections.abc import Mapping

import numpy as np

from stormtree.data.codebook import Codebook
from stormtree.trees.binning import EDGES, NUMERIC_BINS
from stormtree.trees.checks import check_branches, check_linear, check_shapes, check_tree
from stormtree.trees.drift import HISTORY
from stormtree.trees.leaves import Linear
from stormtree.trees.recency import RECENCY_INPUTS
from stormtree.trees.simd import padded
from stormtree.trees.tree import NONE, ROOT, Tree

from .arrays import BINARY_BINS, CLOCK, MAIN, NODE, Statistics, grouped
from .shard import Attribute
from .tree_state import TreeState, link_nodes

# Below this, no sum of a few counts overflows.
_MAX_ROWS = 2**53


def check_arrays(codebook: Codebook, arrays: dict[str, np.ndarray]) -> None:
    if codebook.schema.regression:
        raise ValueError("P-HT cannot predict a number")
    if arrays.keys() != {*Tree._fields, *Linear._fields, *Statistics._fields, "bins"}:
        raise ValueError("it does not have P-HT's arrays")
    tree, linear, stats = grouped(arrays)
    check_tree(codebook, tree)
    check_linear(codebook, tree, linear)
    nodes, width = len(tree.tests), padded(len(codebook.classes))
    check_shapes(
        [*stats, bins := arrays["bins"]],
        [
            (CLOCK, (1,)),
            (NODE, (nodes,)),
            (np.float32, (1 + nodes, 2, linear.weights.shape[2])),
            (np.float32, (len(linear.effects),)),
            (np.float32, (1 + nodes, 2, width)),
            (np.float32, (RECENCY_INPUTS, width)),
            (np.int64, (HISTORY, 2)),
            (np.int64, (len(codebook.schema.features),)),
        ],
    )
    features, _, lines = linear.spans.T
    if not (
        np.isin(bins[linear.numeric], (BINARY_BINS, NUMERIC_BINS)).all()
        and np.all((bins[features] == 1 + lines) & (lines % 8 == 0))
    ):
        raise ValueError("its columns have the wrong number of bins")
    _check_clock(stats)
    _check_nodes(tree.tests, stats.nodes, stats.clock[0]["slots"])


def _check_clock(stats: Statistics) -> None:
    clock = stats.clock[0]
    counts = [clock[name] for name in ("boundary", "slots", "idle_drifts")]
    by_node = [stats.nodes[name] for name in ("seen", "block", "tested", "wins", "losses")]
    if not (
        _within(counts, 0, _MAX_ROWS)
        and all(_within(part, 0, _MAX_ROWS) for part in (stats.errors, *by_node))
        and 0 <= clock["block_start"] <= clock["rows"] < clock["boundary"]
        and -_MAX_ROWS < clock["concept_start"] <= clock["rows"]
        and 0 <= clock["intervals"] <= HISTORY
        and not clock["alarm"]
    ):
        raise ValueError("its counts of rows contradict each other")


def _check_nodes(tests: np.ndarray, nodes: np.ndarray, slots: int) -> None:
    owners = np.flatnonzero(nodes["alternate"] != NONE)
    roots = nodes["alternate"][owners]
    if not np.all((owners < roots) & (roots < len(nodes)) & (nodes["role"][owners] == MAIN)):
        raise ValueError("an alternate lies outside its tree")
    check_branches(tests, np.r_[ROOT, roots])
    link_nodes(tests, linked := nodes.copy())
    if linked.tobytes() != nodes.tobytes() or not _within(nodes["slot"], NONE, slots):
        raise ValueError("its nodes do not fit its tree")


def check_window(state: TreeState) -> None:
    window = state.window.view()
    codes_fit = (
        not np.any((window.values[feature] < 0) | (window.values[feature] >= lines))
        for feature, _, lines in state.linear.spans
    )
    if not (
        state.open_rows <= len(state.window) <= state.rows
        and _within(window.labels, 0, state.classes)
        and _within(window.leaves, NONE, state.size)
        and all(codes_fit)
    ):
        raise ValueError("its window does not fit its tree")


def check_attributes(state: TreeState, attributes: Mapping[int, Attribute]) -> None:
    slots, _, classes = attributes[min(attributes)]["counts"].shape if attributes else (0, 0, 0)
    in_use = state.nodes["slot"][state.nodes["slot"] != NONE]
    if attributes and not (
        in_use.max(initial=NONE) < slots <= state.clock["slots"] and classes <= state.classes
    ):
        raise ValueError("its counts do not fit its tree")
    numeric = set(state.linear.numeric.tolist())
    for feature, arrays in attributes.items():
        bins = min(arrays["counts"].shape[1], state.bins[feature])
        check_shapes([arrays["counts"]], [(np.float64, (slots, bins, classes))])
        if feature in numeric:
            check_shapes([arrays["edges"]], [(np.float64, (slots, EDGES))])
            # A value's bin is one more than the number of edges below it.
            if (arrays["edges"][in_use] < np.inf).sum(axis=1).max(initial=NONE) + 2 > max(bins, 1):
                raise ValueError("a column has more edges than bins")


def _within(numbers: np.ndarray | list[int], least: int, beyond: int) -> bool:
    return not np.size(numbers) or bool(least <= np.min(numbers) and np.max(numbers) < beyond)
