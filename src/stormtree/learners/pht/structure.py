"""Kernels that walk the whole tree or the whole window when a block closes."""

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.trees.drift import evidence_of_rise
from stormtree.trees.ordering import midpoint, sort
from stormtree.trees.splits import split_entropy
from stormtree.trees.tree import NONE, ROOT, Tree, goes_left

from .arrays import ALTERNATE, MAIN, Held

# A threshold is refined on this many of the leaf's newest rows.
_REFINING_ROWS = 3_000


@inline
def _adopt(nodes: np.ndarray, child: int, parent: int, lane: int, depth: int, rival: int) -> None:
    node = nodes[child]
    node["parent"], node["lane"], node["depth"], node["rival"] = parent, lane, depth, rival


@kernel
def survey(tests: np.ndarray, nodes: np.ndarray) -> None:
    """Derive each node's place from the tests. A child's id is always above its parent's."""
    for index in range(len(nodes)):
        _adopt(nodes, index, NONE, MAIN if index == ROOT else NONE, 0, NONE)
    for index in range(len(nodes)):
        node = nodes[index]
        if node["lane"] == NONE or tests[index]["feature"] != NONE:
            node["slot"] = NONE
        if node["lane"] == NONE or node["rival"] != NONE or tests[index]["feature"] == NONE:
            node["alternate"] = NONE  # One alternate on a path: the highest.
        elif node["alternate"] != NONE:
            node["rival"] = node["alternate"]
            _adopt(nodes, node["alternate"], NONE, ALTERNATE, node["depth"], NONE)
        if node["lane"] != NONE and tests[index]["feature"] != NONE:
            for child in (tests[index]["left"], tests[index]["right"]):
                _adopt(nodes, child, index, node["lane"], node["depth"] + 1, node["rival"])


@kernel
def close_accounts(nodes: np.ndarray, checkinterval: int) -> np.ndarray:
    """Pass the block's rows and errors up the tree. Returns each node's evidence of drift."""
    evidence = np.zeros(len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        block, newer, older = node["block"], node["newer"], node["older"]
        node["seen"] += block[0]
        for part in range(2):
            if node["parent"] != NONE:
                nodes[node["parent"]]["block"][part] += block[part]
            newer[part] += block[part]
            block[part] = 0
        if newer[0] >= min(checkinterval, 100 + older[0] // 4):
            evidence[index] = evidence_of_rise(older[0], older[1], newer[0], newer[1])
            for part in range(2):
                older[part] += newer[part] - older[part] // 16
                newer[part] = 0
    return evidence


@kernel
def rows_at(
    leaves: np.ndarray, start: int, stop: int, wanted: np.ndarray, nodes: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that some leaves counted, leaf by leaf, and each leaf's end.

    `start` and `stop` index the window's arrays; positions count from `start`. A leaf gets at most
    its newest `most` rows.
    """
    group_of = np.full(len(nodes) + 1, NONE, np.int32)  # NONE indexes the spare last place
    ends = np.zeros(len(wanted) + 1, np.int32)
    lanes = 0
    for group in range(len(wanted)):
        group_of[wanted[group]] = group
        lanes |= 1 << nodes[wanted[group]]["lane"]
    found = np.empty((2 * (stop - start) + 1, 2), np.int32)
    size = 0
    for lane in range(2):
        if lanes >> lane & 1:
            line = leaves[lane, start:stop]
            for position in range(len(line)):
                group = group_of[line[position]]
                found[size, 0], found[size, 1] = group, position
                size += group != NONE
    for at in range(size - 1, -1, -1):
        if ends[found[at, 0] + 1] < most:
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
    leaves: np.ndarray, wanted: np.ndarray, nodes: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Like `rows_at`, for inner nodes in use, which may lie under each other."""
    group_of = np.full(len(nodes) + 1, NONE, np.int32)
    for group in range(len(wanted)):
        group_of[wanted[group]] = group
    above = np.full(len(nodes) + 1, NONE, np.int32)
    for index in range(1, len(nodes)):
        parent = nodes[index]["parent"]
        above[index] = parent if group_of[parent] != NONE else above[parent]
    found = np.empty((len(wanted), most), np.int32)
    ends = np.zeros(len(wanted), np.int32)
    for position in range(len(leaves) - 1, -1, -1):
        node = above[leaves[position]]
        # A node fills up no later than those under it.
        while node != NONE and ends[group_of[node]] < most:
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


@kernel
def tally(
    held: Held, start: int, stop: int, sign: int, counts: np.ndarray, nodes: np.ndarray
) -> None:
    """Add rows to, or subtract them from, the class counts of the leaves that counted them."""
    for lane in range(2):
        for at in range(start, stop):
            leaf = held.leaves[lane, at]
            if leaf != NONE:
                counts[leaf, held.labels[at]] += sign * held.weights[at]
                nodes[leaf]["rows"] += sign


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
def divide(
    tree: Tree,
    nodes: np.ndarray,
    held: Held,
    head: int,
    parents: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    stretch: int,
) -> None:
    """Hand the rows of leaves that have just split to their children.

    A threshold first moves to the best place between its `bounds`, which bins cannot resolve.
    """
    classes = tree.counts.shape[1]
    for group in range(len(parents)):
        test, lane = tree.tests[parents[group]], nodes[parents[group]]["lane"]
        own = rows[ends[group - 1] if group else 0 : ends[group]]
        column = held.values[test["feature"]]
        low, high = bounds[group, 0], bounds[group, 1]
        if low < high:
            left, totals = np.zeros(classes), np.zeros(classes)
            near, keys = np.empty(len(own), np.int64), np.empty(len(own))
            size = 0
            unmoved = np.zeros(classes)
            for position in own[-_REFINING_ROWS * stretch :]:
                at = head + position
                totals[held.labels[at]] += held.weights[at]
                weight = held.weights[at] * goes_left(test, tree.subsets, column[at])
                unmoved[held.labels[at]] += weight
                if low < column[at] <= high:
                    near[size], keys[size] = at, column[at]
                    size += 1
                else:
                    left[held.labels[at]] += weight
            sort(keys, near, size)
            lowest = split_entropy(unmoved, totals) + 1e-9
            for place in range(size - 1):
                left[held.labels[near[place]]] += held.weights[near[place]]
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
            held.leaves[lane, at] = child
            tree.counts[child, held.labels[at]] += held.weights[at]
            nodes[child]["rows"] += 1
