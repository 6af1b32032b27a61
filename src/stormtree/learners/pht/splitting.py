"""Turns accepted splits into nodes, and prunes the tree when memory is short."""

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.trees.ordering import midpoint, sort
from stormtree.trees.splits import split_entropy
from stormtree.trees.tree import LEAF, NONE, Tree, goes_left

from .gradient_steps import RESTART_STEPS
from .tree_state import TreeState
from .window import WindowArrays

# A threshold is refined on this many of the leaf's newest rows.
_REFINING_ROWS = 3_000


def split(
    state: TreeState, leaves: np.ndarray, splits: np.ndarray, subsets: np.ndarray, max_nodes: int
) -> None:
    """Split the leaves, as long as the tree stays within `max_nodes`."""
    multiway = 0
    while len(leaves := leaves[: max(max_nodes - state.size, 0) // 2]):
        splits, subsets = splits[: len(leaves)], subsets[: len(leaves)]
        state.nodes["multiway"][leaves] = multiway
        if not len(many := np.flatnonzero(splits["multiway"])):
            _add_children(state, leaves, splits, subsets)
            return
        # A multiway split is stored as a balanced tree of binary tests on the same attribute.
        # Missing counts as the last value.
        seen = np.unpackbits(subsets[many], axis=1, bitorder="little")
        values = seen.sum(axis=1, dtype=int) + splits["missing_left"][many]
        first = seen & (np.cumsum(seen, axis=1, dtype=np.int16) <= values[:, None] // 2)
        halves = np.packbits(np.concatenate([first, seen ^ first]), axis=1, bitorder="little")
        later = splits[np.tile(many, 2)]
        later["missing_left"][: len(many)] = splits["missing_left"][many] = 0
        subsets[many] = halves[: len(many)]
        children = _add_children(state, leaves, splits, subsets)
        mixed = np.concatenate([values // 2, values - values // 2]) > 1
        leaves = children.reshape(2, -1)[:, many].ravel()[mixed]
        splits, subsets, multiway = later[mixed], halves[mixed], 1


def _add_children(
    state: TreeState, leaves: np.ndarray, splits: np.ndarray, subsets: np.ndarray
) -> np.ndarray:
    """Give each leaf two children, and return the left ones followed by the right ones."""
    window = state.window
    rows, ends = state.rows_at(leaves, 0, len(window), len(window))
    state.counts_to_priors(leaves)
    parents = np.concatenate([leaves, leaves])
    children = state.add_leaves(parents)
    tests, nodes = state.tree.tests, state.nodes
    for name in ("feature", "threshold", "missing_left"):
        tests[name][leaves] = splits[name]
    tests["left"][leaves], tests["right"][leaves] = children.reshape(2, -1)
    bounds = np.column_stack([splits["low"], splits["high"]])
    codes = np.zeros(len(state.bins), np.int32)
    codes[state.linear.spans[:, 0]] = state.linear.spans[:, 2]
    codes = codes[splits["feature"]]
    if len(categorical := np.flatnonzero(codes)):
        size = state.subset_bytes
        start = state.add_subsets(subsets[categorical, :size])
        tests["subset"][leaves[categorical]] = start + size * np.arange(len(categorical))
        tests["codes"][leaves] = codes
        tests["threshold"][leaves[categorical]] = bounds[categorical] = 0
    limit = _REFINING_ROWS * state.weight_ratio
    _partition(state.tree, nodes, window.arrays, window.head, leaves, rows, ends, bounds, limit)
    nodes["steps"][children] = np.minimum(nodes["steps"][parents], RESTART_STEPS)
    nodes["seen"][children] = nodes["rows"][children]
    nodes["tried_at"][leaves] = nodes["seen"][leaves]
    state.link()
    if state.settings.refill == "off":
        state.counts_to_priors(children)
        state.tree.counts[children] = nodes["rows"][children] = nodes["seen"][children] = 0
        counted = window.view().leaves
        counted[np.isin(counted, children)] = NONE
    return children


@inline
def _readable(low: float, high: float) -> float:
    """A threshold near the middle of two numbers, with as few digits as that allows."""
    middle, scale = midpoint(low, high), 1.0
    for _ in range(16):
        rounded = np.rint(middle * scale) / scale
        if low <= rounded < high and abs(rounded - middle) <= high / 4 - low / 4:
            return rounded
        scale *= 10
    return middle


@kernel
def _partition(
    tree: Tree,
    nodes: np.ndarray,
    window: WindowArrays,
    head: int,
    parents: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    refining_rows: int,
) -> None:
    """Pass the rows of leaves that have just split on to their children.

    A threshold first moves to the best place between its `bounds`, which bins cannot resolve.
    """
    values, labels, weights, leaves = window
    classes = tree.counts.shape[1]
    for group in range(len(parents)):
        test, role = tree.tests[parents[group]], nodes[parents[group]]["role"]
        own = rows[ends[group - 1] if group else 0 : ends[group]]
        column = values[test["feature"]]
        low, high = bounds[group, 0], bounds[group, 1]
        if low < high:
            left, totals, unmoved = np.zeros(classes), np.zeros(classes), np.zeros(classes)
            near, keys, size = np.empty(len(own), np.int64), np.empty(len(own)), 0
            for position in own[-refining_rows:]:
                at = head + position
                totals[labels[at]] += weights[at]
                weight = weights[at] * goes_left(test, tree.subsets, column[at])
                unmoved[labels[at]] += weight
                if low < column[at] <= high:
                    near[size], keys[size] = at, column[at]
                    size += 1
                else:
                    left[labels[at]] += weight
            sort(keys, near, size)
            lowest = split_entropy(unmoved, totals) + 1e-9
            for place in range(size - 1):
                left[labels[near[place]]] += weights[near[place]]
                if keys[place] == keys[place + 1]:
                    continue
                remaining = split_entropy(left, totals)
                if remaining < lowest:
                    lowest = remaining
                    test["threshold"] = _readable(keys[place], keys[place + 1])
        for position in own:
            at = head + position
            child = test["left"] if goes_left(test, tree.subsets, column[at]) else test["right"]
            test["missing_seen"] |= np.isnan(column[at])
            leaves[role, at] = child
            tree.counts[child, labels[at]] += weights[at]
            nodes[child]["rows"] += 1


def reclaim_nodes(state: TreeState, max_nodes: int) -> None:
    """Prune a tree that is at its limit, and free the lines of dropped nodes once they are many."""
    if state.size > max_nodes - 3:
        _prune(state, max_nodes * 3 // 4 - 2)
        state.compact()
    elif state.size >= 2 * np.count_nonzero(state.nodes["role"] != NONE) + 100:
        state.compact()


def _prune(state: TreeState, size: int) -> None:
    """Join the pairs of leaves with the fewest rows in the window, until `size` nodes are left."""
    counted = state.window.view().leaves
    tests, nodes, counts = state.tree.tests, state.nodes, state.tree.counts
    while (excess := int(np.count_nonzero(nodes["role"] != NONE)) - size) > 0:
        leaf = state.is_leaf()
        inner = np.flatnonzero((nodes["role"] != NONE) & ~leaf)
        parents = inner[leaf[tests["left"][inner]] & leaf[tests["right"][inner]]]
        rows = np.bincount(counted.ravel() + 1, minlength=state.size + 1)[1:]
        use = rows[tests["left"][parents]] + rows[tests["right"][parents]]
        parents = parents[np.argsort(use, kind="stable")[: min(excess, len(parents)) // 2 + 1]]
        left, right = tests["left"][parents], tests["right"][parents]
        counts[parents] = counts[left] + counts[right]
        nodes["rows"][parents] = nodes["rows"][left] + nodes["rows"][right]
        new_ids = np.r_[: state.size, NONE].astype(np.int32)
        new_ids[left] = new_ids[right] = parents
        counted[:] = new_ids[counted]
        tests[parents] = LEAF
        state.link()
