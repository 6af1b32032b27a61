"""Growing one CART tree, level by level, on a random few features at each node.

A number to predict is scaled to [0, 1] within the node, and a row counts as y of one class and
1 - y of another. A fall in the Gini index is then twice the fall in variance, so one split search
serves both kinds of target.
"""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.data.codebook import OTHER
from stormtree.trees.binning import EDGES, MISSING_BIN, NUMERIC_BINS, SAMPLE, bin_of, draw_edges
from stormtree.trees.simd import count_below
from stormtree.trees.splits import (
    GINI,
    Branching,
    Workspace,
    best_subset,
    best_threshold,
    entropy,
    split_entropy,
    split_gini,
    weight_of,
)
from stormtree.trees.tree import NONE, ROOT, TEST, goes_left

from .chance import scramble
from .leaves import ANSWER, MASS

MOST_DEPTH = 60
# Evidence is weighed only at nodes of this many rows, and counts only beyond this many nats.
_WEIGHED_ROWS, _CHANCE_NATS = 16, 3.0
SUBSET_BYTES = (OTHER + 1) // 8
# Categories that a node has only one row of share a bin, and go the way of unknown ones.
_RARE_BIN = 1
_TWO_SETS = Branching(0, True)
_CUT = np.dtype(
    [(name, np.float64) for name in ("threshold", "low", "high")]
    + [("missing_left", np.int32), ("multiway", np.int32)]
)


class Sample(NamedTuple):
    """The rows that trees grow from."""

    values: np.ndarray
    targets: np.ndarray  # numbers, or class codes
    categorical: np.ndarray  # for each feature
    # For each feature, the chance of drawing it or an earlier one
    odds: np.ndarray
    regression: bool


class Temper(NamedTuple):
    """How carefully a tree chooses its tests."""

    features: int  # that a node compares; more if none of them divides its rows
    glimpse: int  # the rows that it draws thresholds from
    least_rows: int  # that it needs to be split


class Room(NamedTuple):
    """Where a tree grows. One thread may use it again and again."""

    tests: np.ndarray
    subsets: np.ndarray
    leaves: np.ndarray
    spans: np.ndarray  # (nodes, 3): a node's part of `rows`, and its depth
    rows: np.ndarray  # those in the bag, grouped by node
    spare: np.ndarray
    labels: np.ndarray  # of the present node's rows
    parts: np.ndarray  # (rows, 2): their weights; for regression, as y and 1 - y
    table: np.ndarray  # (bins, classes)
    edges: np.ndarray
    bins: np.ndarray  # by category: 0 between two searches
    codes: np.ndarray  # the present node's categories
    tried: np.ndarray  # by feature: the last node that drew it
    work: Workspace


def new_room(sample: Sample, nodes: int, outputs: int) -> Room:
    rows, classes = len(sample.targets), 2 if sample.regression else outputs
    bins = max(min(rows // 2, OTHER) + 2 if sample.categorical.any() else 0, NUMERIC_BINS)
    work = Workspace(
        sample=np.empty((2, SAMPLE)),
        totals=np.empty((1, classes)),
        left=np.empty(classes),
        keys=np.empty(bins),
        seen=np.empty(bins, np.int64),
        chosen=np.empty(bins, np.uint8),
        candidate=np.zeros(1, _CUT),
    )
    return Room(
        tests=np.empty(nodes, TEST),
        subsets=np.empty(SUBSET_BYTES + 16 * nodes, np.uint8),
        leaves=np.empty((nodes, ANSWER + outputs)),
        spans=np.empty((nodes, 3), np.int32),
        rows=np.empty(rows + 1, np.int32),
        spare=np.empty(rows, np.int32),
        labels=np.empty(rows, np.int32),
        parts=np.empty((rows, 2)),
        table=np.empty((bins, classes)),
        edges=np.empty(EDGES),
        bins=np.zeros(OTHER + 1, np.int32),
        codes=np.empty(OTHER + 1, np.int32),
        tried=np.empty(len(sample.values), np.int32),
        work=work,
    )


@inline
def make_leaf(test: Any) -> None:
    test["feature"] = test["left"] = test["right"] = NONE
    test["threshold"] = test["subset"] = test["codes"] = 0
    test["missing_left"] = test["missing_seen"] = 0


@inline
def _gather(
    sample: Sample, weights: np.ndarray, rows: np.ndarray, room: Room
) -> tuple[float, float]:
    """Line up a node's labels and weights, and sum them. Returns its least and largest target."""
    totals, low, high = room.work.totals[0], np.inf, -np.inf
    totals[:] = 0
    for row in rows:
        low, high = (
            min(low, sample.targets[np.uintp(row)]),
            max(high, sample.targets[np.uintp(row)]),
        )
    for at in range(len(rows)):
        target, weight = sample.targets[np.uintp(rows[at])], weights[np.uintp(rows[at])]
        if sample.regression:
            share = (target - low) / (high - low) if high > low else 0.0
            part = np.floor(weight * share * 2.0**24) / 2.0**24  # so that all sums are exact
            room.parts[at, 0], room.parts[at, 1] = part, weight - part
            totals[0] += part
            totals[1] += weight - part
        else:
            room.labels[at], room.parts[at, 0] = int(target), weight
            totals[np.uintp(int(target))] += weight
    return low, high


@inline
def _impurity(room: Room, rows: int, regression: bool) -> float:
    """How far splits could lower a node's Gini index: for a number, by twice its variance."""
    totals = room.work.totals[0]
    floor = 0.0
    for at in range(rows if regression else 0):
        y, rest = room.parts[at, 0], room.parts[at, 1]
        floor += 2 * y * rest / (y + rest)
    return max(split_gini(totals, totals) - floor, 1e-300)


@inline
def _answer(
    totals: np.ndarray, regression: bool, low: float, high: float, leaf: np.ndarray
) -> None:
    leaf[MASS] = weight_of(totals)
    for at in range(len(leaf) - ANSWER):
        share = totals[at] / leaf[MASS]
        leaf[ANSWER + at] = low + (high - low) * share if regression else share


@inline
def _enter(room: Room, regression: bool, at: int, bin: int) -> None:
    if regression:
        room.table[np.uintp(bin), 0] += room.parts[at, 0]
        room.table[np.uintp(bin), 1] += room.parts[at, 1]
    else:
        room.table[np.uintp(bin), np.uintp(room.labels[at])] += room.parts[at, 0]


@inline
def _search_numbers(
    column: np.ndarray, rows: np.ndarray, regression: bool, room: Room, glimpse: int, luck: int
) -> tuple[float, float]:
    """Try the edges that a `glimpse` of a few random rows gives."""
    work, drawn = room.work, rows
    if glimpse < min(len(rows), SAMPLE):
        drawn = room.spare[:glimpse]
        for at in range(glimpse):
            drawn[at] = rows[np.uintp((scramble(luck, at) >> 21) * len(rows) >> 32)]
    draw_edges(column, drawn, work.sample, room.edges)
    table = room.table[: 2 + count_below(room.edges, (0,), np.inf)]
    table[:] = 0
    for at in range(len(rows)):
        _enter(room, regression, at, bin_of(room.edges, column[np.uintp(rows[at])]))
    return best_threshold(table, room.edges, work.totals[0], work.left, GINI, work.candidate[0])


@inline
def _bin_categories(column: np.ndarray, rows: np.ndarray, regression: bool, room: Room) -> int:
    """Fill the table, with a bin for each of `room.codes` after the rare one. Returns the bins."""
    seen = 0
    for row in rows:
        if column[np.uintp(row)] < OTHER:
            code = np.uintp(int(column[np.uintp(row)]))
            room.codes[seen] = code
            seen += room.bins[code] == 0
            room.bins[code] += 1
    common = 0
    for code in room.codes[:seen]:
        often = room.bins[code] > 1
        room.codes[common] = code
        common += often
        room.bins[code] = common if often else 0
    room.table[: _RARE_BIN + 1 + common] = 0
    for at in range(len(rows)):
        value = column[np.uintp(rows[at])]
        bin = _RARE_BIN + room.bins[np.uintp(int(value))] if value == value else MISSING_BIN
        _enter(room, regression, at, bin)
    for code in room.codes[:common]:
        room.bins[code] = 0
    return _RARE_BIN + 1 + common


@inline
def _keep_subset(room: Room, bins: int, test: Any, subset: np.ndarray) -> None:
    chosen, flip = room.work.chosen, room.work.chosen[_RARE_BIN]
    test["threshold"], test["codes"] = 0, 1
    for bin in range(_RARE_BIN + 1, bins):
        if chosen[bin] != flip:
            test["codes"] = max(test["codes"], room.codes[bin - _RARE_BIN - 1] + 1)
    subset[: (test["codes"] + 7) // 8] = 0
    for bin in range(_RARE_BIN + 1, bins):
        if chosen[bin] != flip:
            code = room.codes[bin - _RARE_BIN - 1]
            subset[code >> 3] |= 1 << (code & 7)
    test["missing_left"] = test["missing_seen"] and chosen[MISSING_BIN] != flip


@inline
def _draw_feature(sample: Sample, room: Room, node: int, luck: float) -> int:
    """One that the node has not tried yet."""
    low, high = 0, len(sample.odds) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sample.odds[middle] < luck else (low, middle)
    while room.tried[low] == node:
        low = low + 1 if low + 1 < len(sample.odds) else 0
    room.tried[low] = node
    return low


@inline
def _classes(totals: np.ndarray) -> int:
    classes = 0
    for total in totals:
        classes += total > 0
    return classes


@inline
def _choose_test(
    sample: Sample,
    room: Room,
    node: int,
    rows: np.ndarray,
    seed: int,
    temper: Temper,
    subset: np.ndarray,
) -> float:
    """Give a node the best test, if any divides its rows. Returns the nats of its search."""
    work, test, totals = room.work, room.tests[node], room.work.totals[0]
    impurity = split_gini(totals, totals)
    # What a fall in impurity is worth, as in a chi-squared test
    nats = (
        len(rows)
        * max(_classes(totals) - 1, 1)
        / (2 * _impurity(room, len(rows), sample.regression))
    )
    best, cost = -np.inf, 0.0
    for draw in range(len(sample.odds)):
        if draw >= temper.features and test["feature"] != NONE:
            break
        luck = scramble(seed, (node << 16) + draw)
        feature = _draw_feature(sample, room, node, luck / 2.0**53)
        column, bins = sample.values[feature], 0
        if not sample.categorical[feature]:
            remaining, search = _search_numbers(
                column, rows, sample.regression, room, temper.glimpse, luck
            )
        elif len(subset) >= SUBSET_BYTES:
            bins = _bin_categories(column, rows, sample.regression, room)
            remaining, search = best_subset(
                room.table[:bins], totals, nats, GINI, _TWO_SETS, work, work.candidate[0]
            )
        else:
            continue
        if remaining == np.inf:
            continue
        # Rounded, since hosts may differ in a logarithm's last digit.
        merit = np.rint(((impurity - remaining) * nats - search) * 2.0**20)
        if merit > best:
            best, cost = merit, search
            test["feature"], test["missing_seen"] = feature, weight_of(room.table[MISSING_BIN]) > 0
            if bins:
                _keep_subset(room, bins, test, subset)
            else:
                test["threshold"], test["codes"] = work.candidate[0]["threshold"], 0
                test["missing_left"] = work.candidate[0]["missing_left"]
    return cost


@inline
def _divide(sample: Sample, room: Room, test: Any, rows: np.ndarray) -> int:
    """Put the rows that go left first, and count the sides in the table. Returns how many."""
    column, left, right = sample.values[test["feature"]], 0, 0
    room.table[:2] = 0
    for at in range(len(rows)):
        row = rows[at]
        goes = goes_left(test, room.subsets, column[np.uintp(row)])
        rows[np.uintp(left)] = room.spare[np.uintp(right)] = row
        left, right = left + goes, right + 1 - goes
        _enter(room, sample.regression, at, goes)
    for at in range(right):
        rows[left + at] = room.spare[at]
    return left


@inline
def _evidence(room: Room, rows: int, regression: bool) -> float:
    """The nats by which a split's likelihood ratio passes what so many classes give by chance."""
    totals, side = room.work.totals[0], room.table[0]
    if regression:
        fall = split_gini(totals, totals) - split_gini(side, totals)
        return rows * fall / (2 * _impurity(room, rows, regression))
    gain = (entropy(totals) - split_entropy(side, totals)) / weight_of(totals)
    return rows * gain - 0.75 * (_classes(totals) - 2)


@lean_kernel
def grow(
    sample: Sample, weights: np.ndarray, seed: int, temper: Temper, room: Room, gains: np.ndarray
) -> tuple[int, int, float]:
    """Grow a tree on the rows that have a weight, and add each split's evidence to `gains`.

    Returns its nodes, its bytes of subsets and the strongest evidence.
    """
    bag, totals = 0, room.work.totals[0]
    for row in range(len(weights)):
        room.rows[bag] = row
        bag += weights[row] > 0
    room.tried[:] = NONE
    room.spans[ROOT, 0], room.spans[ROOT, 1], room.spans[ROOT, 2] = 0, bag, 0
    node, nodes, used, strongest = ROOT, 1, 0, 0.0
    while node < nodes:
        start, stop, depth = room.spans[node, 0], room.spans[node, 1], room.spans[node, 2]
        rows, test = room.rows[start:stop], room.tests[node]
        make_leaf(test)
        low, high = _gather(sample, weights, rows, room)
        _answer(totals, sample.regression, low, high, room.leaves[node])
        has_room, search = depth < MOST_DEPTH and nodes + 2 <= len(room.tests), 0.0
        if low < high and len(rows) >= temper.least_rows and has_room:
            search = _choose_test(sample, room, node, rows, seed, temper, room.subsets[used:])
        if test["feature"] != NONE:
            test["left"], test["right"] = nodes, nodes + 1
            test["subset"] = used if test["codes"] else 0
            middle = start + _divide(sample, room, test, rows)
            room.spans[nodes, 0], room.spans[nodes, 1] = start, middle
            room.spans[nodes + 1, 0], room.spans[nodes + 1, 1] = middle, stop
            room.spans[nodes, 2] = room.spans[nodes + 1, 2] = depth + 1
            nodes, used = nodes + 2, used + (test["codes"] + 7) // 8
            if len(rows) >= _WEIGHED_ROWS:
                evidence = _evidence(room, len(rows), sample.regression) - search
                evidence = np.rint(evidence * 2.0**10) / 2.0**10
                gains[test["feature"]] += max(evidence - _CHANCE_NATS, 0)
                strongest = max(strongest, evidence)
        node += 1
    return nodes, used, strongest
