"""Refusing a stored P-HT whose state would lead a kernel out of bounds."""

from collections.abc import Mapping, Sequence

import numpy as np

from stormtree.data.codebook import Codebook
from stormtree.trees.binning import EDGES, NUMERIC_BINS
from stormtree.trees.checks import check_branches, check_linear, check_shapes, check_tree
from stormtree.trees.drift import HISTORY
from stormtree.trees.leaves import Linear
from stormtree.trees.recency import CUES
from stormtree.trees.simd import padded
from stormtree.trees.tree import NONE, ROOT, Tree

from .arrays import CLOCK, MAIN, NODE, Growth
from .requests import FLAG_BINS
from .structure import survey
from .tree_state import TreeState
from .window import Window

# No sum of a few counts overflows.
_MOST_ROWS = 2**53


def check_arrays(codebook: Codebook, arrays: Mapping[str, np.ndarray]) -> None:
    """Those of a `TreeState`."""
    if codebook.schema.regression:
        raise ValueError("P-HT cannot predict a number")
    if arrays.keys() != {*Tree._fields, *Linear._fields, *Growth._fields, "bins"}:
        raise ValueError("it does not have P-HT's arrays")
    tree = Tree(*map(arrays.__getitem__, Tree._fields))
    linear = Linear(*map(arrays.__getitem__, Linear._fields))
    growth = Growth(*map(arrays.__getitem__, Growth._fields))
    check_tree(codebook, tree)
    check_linear(codebook, tree, linear)
    nodes, lanes = len(tree.tests), padded(len(codebook.classes))
    check_shapes(
        [*growth, bins := arrays["bins"]],
        [
            (CLOCK, (1,)),
            (NODE, (nodes,)),
            (np.float32, (1 + nodes, 2, linear.weights.shape[2])),
            (np.float32, (len(linear.effects),)),
            (np.float32, (1 + nodes, 2, lanes)),
            (np.float32, (CUES, lanes)),
            (np.int64, (HISTORY, 2)),
            (np.int64, (len(codebook.schema.features),)),
        ],
    )
    features, _, lines = linear.spans.T
    if not (
        np.isin(bins[linear.numeric], (FLAG_BINS, NUMERIC_BINS)).all()
        and np.all((bins[features] == 1 + lines) & (lines % 8 == 0))
    ):
        raise ValueError("its columns have the wrong number of bins")
    _check_clock(growth)
    _check_nodes(tree.tests, growth.nodes, growth.clock[0]["slots"])


def _check_clock(growth: Growth) -> None:
    clock = growth.clock[0]
    counts = [clock[name] for name in ("boundary", "slots", "idle_drifts")]
    if not (
        all(_within(part, 0, _MOST_ROWS) for part in (counts, growth.errors, growth.nodes["seen"]))
        and 0 <= clock["block_start"] <= clock["rows"] < clock["boundary"]
        and -_MOST_ROWS < clock["calm_since"] <= clock["rows"]
        and 0 <= clock["intervals"] <= HISTORY
        and not clock["alarm"]
    ):
        raise ValueError("its counts of rows contradict each other")


def _check_nodes(tests: np.ndarray, nodes: np.ndarray, slots: int) -> None:
    forks = np.flatnonzero(nodes["alternate"] != NONE)
    tops = nodes["alternate"][forks]
    if not np.all((forks < tops) & (tops < len(nodes)) & (nodes["lane"][forks] == MAIN)):
        raise ValueError("an alternate lies outside its tree")
    check_branches(tests, np.r_[ROOT, tops])
    survey(tests, surveyed := nodes.copy())
    if surveyed.tobytes() != nodes.tobytes() or not _within(nodes["slot"], NONE, slots):
        raise ValueError("its nodes do not fit its tree")


def check_window(state: TreeState, window: Window) -> None:
    held, clock = window.view(), state.clock
    codes_fit = (
        not np.any((held.values[feature] < 0) | (held.values[feature] >= lines))
        for feature, _, lines in state.linear.spans
    )
    if not (
        clock["rows"] - clock["block_start"] <= len(window) <= clock["rows"]
        and _within(held.labels, 0, state.classes)
        and _within(held.leaves, NONE, state.size)
        and all(codes_fit)
    ):
        raise ValueError("its window does not fit its tree")


def check_attributes(
    state: TreeState, features: Sequence[int], attributes: Sequence[Mapping[str, np.ndarray]]
) -> None:
    """What `Shard.attribute` returned for each of the features."""
    slots, _, classes = attributes[0]["counts"].shape if attributes else (0, 0, 0)
    in_use = state.nodes["slot"][state.nodes["slot"] != NONE]
    if attributes and not (
        in_use.max(initial=NONE) < slots <= state.clock["slots"] and classes <= state.classes
    ):
        raise ValueError("its counts do not fit its tree")
    numeric = set(state.linear.numeric.tolist())
    for feature, arrays in zip(features, attributes, strict=True):
        bins = min(arrays["counts"].shape[1], state.bins[feature])
        check_shapes([arrays["counts"]], [(np.float64, (slots, bins, classes))])
        if feature in numeric:
            check_shapes([arrays["edges"]], [(np.float64, (slots, EDGES))])
            # A value's bin is one more than the number of edges below it.
            if (arrays["edges"][in_use] < np.inf).sum(axis=1).max(initial=NONE) + 2 > max(bins, 1):
                raise ValueError("a column has more edges than bins")


def _within(numbers: np.ndarray | list[int], least: int, beyond: int) -> bool:
    return not np.size(numbers) or bool(least <= np.min(numbers) and np.max(numbers) < beyond)
