"""Growing one CART tree, level by level, from a few random features at each node.

For regression, a node scales its targets to [0, 1], and counts a row as y of one class and 1 - y
of another. The fall in the Gini index is then twice the fall in variance, so one split search
serves both kinds of target.
"""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.data.codebook import OTHER
from stormtree.trees import splits
from stormtree.trees.binning import EDGES, MISSING_BIN, NUMERIC_BINS, SAMPLE, bin_of, draw_edges
from stormtree.trees.simd import count_below
from stormtree.trees.splits import GINI, best_subset, best_threshold, split_gini, weight_of
from stormtree.trees.tree import NONE, ROOT, TEST, goes_left

from .leaves import ANSWER, WEIGHT
from .rng import random_bits

_MAX_DEPTH = 60
# A split adds to a feature's gain only at a node of this many rows, and beyond this many nats.
_GAIN_ROWS, _GAIN_NATS = 16, 3.0
_SUBSET_BYTES = (OTHER + 1) // 8
# Categories with only one row at a node share this bin, and go the same way as unknown ones.
_RARE_BIN = 1
_BINARY = splits.Branching(0, True)
_SPLIT = np.dtype(
    [(name, np.float64) for name in ("threshold", "low", "high")]
    + [("missing_left", np.int32), ("multiway", np.int32)]
)


class Sample(NamedTuple):
    """The rows that trees grow from."""

    values: np.ndarray
    targets: np.ndarray  # numbers, or class codes
    categorical: np.ndarray  # by feature
    cdf: np.ndarray  # the cumulative distribution that features are drawn from
    regression: bool


class TreeParams(NamedTuple):
    features: int  # A node compares this many, or more if none of them splits its rows.
    edge_rows: int  # It draws its bins' edges from this many rows.
    min_rows: int  # It needs this many rows to be split.


class Workspace(NamedTuple):
    """The arrays in which one thread grows tree after tree."""

    regression: bool
    tests: np.ndarray
    subsets: np.ndarray
    leaves: np.ndarray
    spans: np.ndarray  # (nodes, 3): a node's start and stop in `rows`, and its depth
    evidence: np.ndarray  # by node: its split's, in nats; 0 if it has no split or few rows
    rows: np.ndarray  # the bag, grouped by node
    spare: np.ndarray
    last_node: np.ndarray  # by feature: the last node that drew it
    # The rest describe the current node.
    labels: np.ndarray
    weights: np.ndarray  # (rows, 2); regression divides a weight as y and 1 - y
    histogram: np.ndarray  # (bins, classes)
    edges: np.ndarray
    bins: np.ndarray  # by category; all 0 between two searches
    codes: np.ndarray  # the categories that have bins
    search: splits.Workspace


def new_workspace(sample: Sample, nodes: int, outputs: int) -> Workspace:
    rows, classes = len(sample.targets), 2 if sample.regression else outputs
    bins = max(min(rows // 2, OTHER) + 2 if sample.categorical.any() else 0, NUMERIC_BINS)
    return Workspace(
        regression=sample.regression,
        tests=np.empty(nodes, TEST),
        subsets=np.empty(_SUBSET_BYTES + 16 * nodes, np.uint8),
        leaves=np.empty((nodes, ANSWER + outputs)),
        spans=np.empty((nodes, 3), np.int32),
        evidence=np.empty(nodes),
        rows=np.empty(rows + 1, np.int32),
        spare=np.empty(rows, np.int32),
        last_node=np.empty(len(sample.values), np.int32),
        labels=np.empty(rows, np.int32),
        weights=np.empty((rows, 2)),
        histogram=np.empty((bins, classes)),
        edges=np.empty(EDGES),
        bins=np.zeros(OTHER + 1, np.int32),
        codes=np.empty(OTHER + 1, np.int32),
        search=splits.Workspace(
            sample=np.empty((2, SAMPLE)),
            totals=np.empty((1, classes)),
            left=np.empty(classes),
            keys=np.empty(bins),
            seen=np.empty(bins, np.int64),
            chosen=np.empty(bins, np.uint8),
            candidate=np.zeros(1, _SPLIT),
        ),
    )


@inline
def make_leaf(test: Any) -> None:
    test["feature"] = test["left"] = test["right"] = NONE
    test["threshold"] = test["subset"] = test["codes"] = 0
    test["missing_left"] = test["missing_seen"] = 0


@inline
def _load_node(
    work: Workspace, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray, leaf: np.ndarray
) -> bool:
    """Gather a node's labels and weights, and fill in its `leaf`. Returns whether it is impure."""
    totals, low, high = work.search.totals[0], np.inf, -np.inf
    totals[:] = 0
    for row in rows:
        low, high = min(low, targets[np.uintp(row)]), max(high, targets[np.uintp(row)])
    for at in range(len(rows)):
        target, weight = targets[np.uintp(rows[at])], weights[np.uintp(rows[at])]
        if work.regression:
            share = (target - low) / (high - low) if high > low else 0.0
            part = np.floor(weight * share * 2.0**24) / 2.0**24  # This keeps all sums exact.
            work.weights[at, 0], work.weights[at, 1] = part, weight - part
            totals[0] += part
            totals[1] += weight - part
        else:
            work.labels[at], work.weights[at, 0] = int(target), weight
            totals[np.uintp(int(target))] += weight
    leaf[WEIGHT] = weight_of(totals)
    for at in range(len(leaf) - ANSWER):
        share = totals[at] / leaf[WEIGHT]
        leaf[ANSWER + at] = low + (high - low) * share if work.regression else share
    return low < high


@inline
def _reducible_gini(work: Workspace, rows: int) -> float:
    """How far splits could lower the node's Gini index. For regression it is twice the variance."""
    totals, floor = work.search.totals[0], 0.0
    for at in range(rows if work.regression else 0):
        y, rest = work.weights[at, 0], work.weights[at, 1]
        floor += 2 * y * rest / (y + rest)
    return max(split_gini(totals, totals) - floor, 1e-300)


@inline
def _add_to_bin(work: Workspace, at: int, bin: int) -> None:
    if work.regression:
        work.histogram[np.uintp(bin), 0] += work.weights[at, 0]
        work.histogram[np.uintp(bin), 1] += work.weights[at, 1]
    else:
        work.histogram[np.uintp(bin), np.uintp(work.labels[at])] += work.weights[at, 0]


@inline
def _bin_numbers(
    work: Workspace, column: np.ndarray, rows: np.ndarray, size: int, seed: int
) -> int:
    """Fill the histogram, with edges from `size` random rows. Returns the number of bins."""
    drawn = rows
    if size < min(len(rows), SAMPLE):
        drawn = work.spare[:size]
        for at in range(size):
            drawn[at] = rows[np.uintp((random_bits(seed, at) >> 21) * len(rows) >> 32)]
    draw_edges(column, drawn, work.search.sample, work.edges)
    bins = 2 + count_below(work.edges, (0,), np.inf)
    work.histogram[:bins] = 0
    for at in range(len(rows)):
        _add_to_bin(work, at, bin_of(work.edges, column[np.uintp(rows[at])]))
    return bins


@inline
def _bin_categories(work: Workspace, column: np.ndarray, rows: np.ndarray) -> int:
    """Fill the histogram, in which `work.codes` follow the rare bin. Returns the number of bins."""
    seen = common = 0
    for row in rows:
        if column[np.uintp(row)] < OTHER:
            code = np.uintp(int(column[np.uintp(row)]))
            work.codes[seen] = code
            seen += work.bins[code] == 0
            work.bins[code] += 1
    for code in work.codes[:seen]:
        repeated = work.bins[code] > 1
        work.codes[common] = code
        common += repeated
        work.bins[code] = common if repeated else 0
    work.histogram[: _RARE_BIN + 1 + common] = 0
    for at in range(len(rows)):
        value = column[np.uintp(rows[at])]
        bin = _RARE_BIN + work.bins[np.uintp(int(value))] if value == value else MISSING_BIN
        _add_to_bin(work, at, bin)
    for code in work.codes[:common]:
        work.bins[code] = 0
    return _RARE_BIN + 1 + common


@inline
def _write_subset(work: Workspace, bins: int, test: Any, subset: np.ndarray) -> None:
    """Send left the categories that the search put on the other side from the rare ones."""
    sides, rare = work.search.chosen[_RARE_BIN + 1 : bins], work.search.chosen[_RARE_BIN]
    test["threshold"], test["codes"] = 0, 1
    for at in range(len(sides)):
        if sides[at] != rare:
            test["codes"] = max(test["codes"], work.codes[at] + 1)
    subset[: (test["codes"] + 7) // 8] = 0
    for at in range(len(sides)):
        if sides[at] != rare:
            subset[work.codes[at] >> 3] |= 1 << (work.codes[at] & 7)
    test["missing_left"] = test["missing_seen"] and work.search.chosen[MISSING_BIN] != rare


@inline
def _draw_feature(work: Workspace, cdf: np.ndarray, node: int, quantile: float) -> int:
    """Draw a feature that the node has not tried yet."""
    low, high = 0, len(cdf) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cdf[middle] < quantile else (low, middle)
    while work.last_node[low] == node:
        low = low + 1 if low + 1 < len(cdf) else 0
    work.last_node[low] = node
    return low


@inline
def _count_classes(totals: np.ndarray) -> int:
    classes = 0
    for total in totals:
        classes += total > 0
    return classes


@inline
def _choose_test(
    work: Workspace, sample: Sample, params: TreeParams, node: int, seed: int, subset: np.ndarray
) -> float:
    """Give a node the best test, if any splits its rows. Returns its search's cost in nats."""
    rows, test = work.rows[work.spans[node, 0] : work.spans[node, 1]], work.tests[node]
    search, totals, split = work.search, work.search.totals[0], work.search.candidate[0]
    impurity, best, best_cost = split_gini(totals, totals), -np.inf, 0.0
    # This factor turns a fall in impurity into nats, as in a chi-squared test.
    nats = len(rows) * max(_count_classes(totals) - 1, 1) / (2 * _reducible_gini(work, len(rows)))
    for draw in range(len(sample.cdf)):
        if draw >= params.features and test["feature"] != NONE:
            break
        bits = random_bits(seed, (node << 16) + draw)
        feature = _draw_feature(work, sample.cdf, node, bits / 2.0**53)
        column = sample.values[feature]
        if not sample.categorical[feature]:
            counts = work.histogram[: _bin_numbers(work, column, rows, params.edge_rows, bits)]
            remaining, cost = best_threshold(counts, work.edges, totals, search.left, GINI, split)
        elif len(subset) >= _SUBSET_BYTES:
            counts = work.histogram[: _bin_categories(work, column, rows)]
            remaining, cost = best_subset(counts, totals, nats, GINI, _BINARY, search, split)
        else:
            continue
        # The merit is rounded, since hosts may differ in a logarithm's last digit.
        merit = np.rint(((impurity - remaining) * nats - cost) * 2.0**20)
        if remaining != np.inf and merit > best:
            best, best_cost = merit, cost
            test["feature"], test["missing_seen"] = feature, weight_of(counts[MISSING_BIN]) > 0
            if sample.categorical[feature]:
                _write_subset(work, len(counts), test, subset)
            else:
                test["threshold"], test["codes"] = split["threshold"], 0
                test["missing_left"] = split["missing_left"]
    return best_cost


@inline
def _partition(work: Workspace, column: np.ndarray, rows: np.ndarray, test: Any) -> int:
    """Put the rows that go left first, and return how many. Each side gets a histogram bin."""
    left = right = 0
    work.histogram[:2] = 0
    for at in range(len(rows)):
        row = rows[at]
        is_left = goes_left(test, work.subsets, column[np.uintp(row)])
        rows[np.uintp(left)] = work.spare[np.uintp(right)] = row
        left, right = left + is_left, right + 1 - is_left
        _add_to_bin(work, at, is_left)
    for at in range(right):
        rows[left + at] = work.spare[at]
    return left


@inline
def _evidence(work: Workspace, rows: int) -> float:
    """The partition's log-likelihood ratio, less what so many classes would give by chance."""
    totals, side = work.search.totals[0], work.histogram[0]
    if work.regression:
        fall = split_gini(totals, totals) - split_gini(side, totals)
        return rows * fall / (2 * _reducible_gini(work, rows))
    gain = (splits.entropy(totals) - splits.split_entropy(side, totals)) / weight_of(totals)
    return rows * gain - 0.75 * (_count_classes(totals) - 2)


@lean_kernel
def grow(
    work: Workspace,
    sample: Sample,
    params: TreeParams,
    bag: np.ndarray,
    seed: int,
    gains: np.ndarray,
) -> tuple[int, int, float]:
    """Grow a tree on the rows that have a weight in `bag`, and add its splits' evidence to `gains`.

    Returns the number of nodes, the bytes of subsets and the strongest evidence.
    """
    size, spans = 0, work.spans
    for row in range(len(bag)):
        work.rows[size] = row
        size += bag[row] > 0
    work.last_node[:] = NONE
    spans[ROOT, 0], spans[ROOT, 1], spans[ROOT, 2] = 0, size, 0
    node, nodes, used, strongest = ROOT, 1, 0, 0.0
    while node < nodes:
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        rows, test, cost = work.rows[start:stop], work.tests[node], 0.0
        make_leaf(test)
        work.evidence[node] = 0
        impure = _load_node(work, sample.targets, bag, rows, work.leaves[node])
        fits = depth < _MAX_DEPTH and nodes + 2 <= len(work.tests)
        if impure and fits and len(rows) >= params.min_rows:
            cost = _choose_test(work, sample, params, node, seed, work.subsets[used:])
        if test["feature"] != NONE:
            test["left"], test["right"] = nodes, nodes + 1
            test["subset"] = used if test["codes"] else 0
            middle = start + _partition(work, sample.values[test["feature"]], rows, test)
            spans[nodes, 0], spans[nodes, 1] = start, middle
            spans[nodes + 1, 0], spans[nodes + 1, 1] = middle, stop
            spans[nodes, 2] = spans[nodes + 1, 2] = depth + 1
            nodes, used = nodes + 2, used + (test["codes"] + 7) // 8
            if len(rows) >= _GAIN_ROWS:
                evidence = np.rint((_evidence(work, len(rows)) - cost) * 2.0**10) / 2.0**10
                gains[test["feature"]] += max(evidence - _GAIN_NATS, 0)
                work.evidence[node], strongest = evidence, max(strongest, evidence)
        node += 1
    return nodes, used, strongest
