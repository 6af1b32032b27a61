"""The best split of one attribute, from its counts by bin and class.

Each search also says what it cost: the log of the number of splits that it tried, in nats.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline

from .binning import MISSING_BIN
from .ordering import sort

# How impurity is measured
ENTROPY, GINI = range(2)
# With more than two classes, categories are put in order by each of this many common classes.
_ORDERINGS = 3
_SMALL = np.arange(2048) * np.log(np.maximum(np.arange(2048), 1))


class Branching(NamedTuple):
    most_branches: int  # for a split with one branch for each category
    subsets: bool  # may categories also be split into two sets?


class Workspace(NamedTuple):
    sample: np.ndarray
    totals: np.ndarray  # (reports, classes)
    left: np.ndarray  # by class
    keys: np.ndarray  # by bin, like the next two
    seen: np.ndarray
    chosen: np.ndarray
    candidate: np.ndarray  # one record, for the `best` of a search


@inline
def _xlogx(x: float) -> float:
    if 0 <= x < len(_SMALL) and x == int(x):
        return _SMALL[np.uintp(int(x))]
    return x * math.log(x) if x > 0 else 0.0


@inline
def entropy(counts: np.ndarray) -> float:
    """Weight times entropy, in nats."""
    whole = parts = 0.0
    for count in counts:
        whole += count
        parts += _xlogx(count)
    return _xlogx(whole) - parts


@inline
def split_entropy(left: np.ndarray, totals: np.ndarray) -> float:
    """The `entropy` of both sides of a split, given the counts that go left."""
    left_weight = right_weight = parts = 0.0
    for label in range(len(totals)):
        right = totals[label] - left[label]
        left_weight += left[label]
        right_weight += right
        parts += _xlogx(left[label]) + _xlogx(right)
    return _xlogx(left_weight) + _xlogx(right_weight) - parts


@inline
def split_gini(left: np.ndarray, totals: np.ndarray) -> float:
    """Weight times Gini index, summed over both sides of a split. A side may be empty."""
    left_weight = right_weight = left_squares = right_squares = 0.0
    for label in range(len(totals)):
        right = totals[label] - left[label]
        left_weight += left[label]
        right_weight += right
        left_squares += left[label] * left[label]
        right_squares += right * right
    purity = left_squares / max(left_weight, 1e-300) + right_squares / max(right_weight, 1e-300)
    return left_weight + right_weight - purity


@inline
def _remaining(left: np.ndarray, totals: np.ndarray, measure: int) -> float:
    return split_gini(left, totals) if measure == GINI else split_entropy(left, totals)


@inline
def weight_of(counts: np.ndarray) -> float:
    weight = 0.0
    for count in counts:
        weight += count
    return weight


@inline
def add(sums: np.ndarray, counts: np.ndarray, sign: float) -> float:
    """Add counts to sums, and return their weight."""
    weight = 0.0
    for label in range(len(sums)):
        sums[label] += sign * counts[label]
        weight += counts[label]
    return weight


@inline
def best_threshold(
    counts: np.ndarray,
    edges: np.ndarray,
    totals: np.ndarray,
    left: np.ndarray,
    measure: int,
    best: Any,
) -> tuple[float, float]:
    """Fill in `best` for a numeric attribute. Returns the impurity left, and nats of search."""
    left[:] = 0
    whole, missing = weight_of(totals), weight_of(counts[MISSING_BIN])
    lowest, below, tried = np.inf, 0.0, 0
    for edge in range(len(counts) - 1):
        weight = add(left, counts[edge + 1], 1)
        below += weight
        if weight == 0 or below == whole:
            continue
        remaining, missing_left = _remaining(left, totals, measure), 2 * below > whole
        tried += 1
        if missing:
            add(left, counts[MISSING_BIN], 1)
            with_missing = _remaining(left, totals, measure)
            add(left, counts[MISSING_BIN], -1)
            remaining, missing_left = min(remaining, with_missing), with_missing < remaining
        if remaining < lowest:
            lowest = remaining
            best["missing_left"], best["multiway"] = missing_left, False
            best["low"] = edges[edge - 1] if edge else -np.inf
            best["threshold"] = edges[edge] if edge < len(edges) else np.inf
            best["high"] = edges[edge + 1] if edge + 1 < len(edges) else np.inf
    return lowest, math.log(max(tried, 1))


@inline
def best_subset(
    counts: np.ndarray,
    totals: np.ndarray,
    nats_per_weight: float,
    measure: int,
    branching: Branching,
    work: Workspace,
    best: Any,
) -> tuple[float, float]:
    """Mark in `work.chosen` the bins of a categorical attribute that go left.

    Returns the impurity left, and the nats of search. Only ENTROPY allows a branch for each value.
    """
    left, keys, seen, chosen = work.left, work.keys, work.seen, work.chosen
    whole, values, classes = weight_of(totals), 0, 0
    for bin in range(len(counts)):
        chosen[bin] = weight_of(counts[bin]) > 0
        seen[values] = bin
        values += chosen[bin]
    for label in range(len(totals)):
        classes += totals[label] > 0
    if values < 2:
        return np.inf, 0.0
    lowest, search, best["multiway"] = np.inf, 0.0, values <= branching.most_branches
    if best["multiway"]:
        lowest, search = 0.0, (values - 1) * classes * math.log(2) / 2
        for place in range(values):
            lowest += entropy(counts[seen[place]])
    for label in range(len(totals) if branching.subsets else 0):
        rank = 0
        for other in range(len(totals)):
            rank += totals[other] > totals[label] or (
                totals[other] == totals[label] and other < label
            )
        if rank >= min(classes - 1, _ORDERINGS):
            continue
        # Two rows of the node's own mix keep rare categories away from the ends of the order.
        prior = 2 / nats_per_weight
        for place in range(values):
            bin = seen[place]
            share = counts[bin, label] + prior * totals[label] / whole
            keys[place] = share / (weight_of(counts[bin]) + prior)
        sort(keys, seen, values)
        left[:] = 0
        below, cut, lighter = 0.0, 0, True
        for size in range(1, values):
            below += add(left, counts[seen[size - 1]], 1)
            remaining = _remaining(left, totals, measure)
            choices = _xlogx(values) - _xlogx(size) - _xlogx(values - size)
            if remaining * nats_per_weight + choices < lowest * nats_per_weight + search:
                lowest, search, cut, lighter = remaining, choices, size, 2 * below <= whole
        if cut:  # The lighter side goes left, so that unknown categories follow the heavier.
            best["multiway"] = False
            for place in range(values):
                chosen[seen[place]] = (place < cut) == lighter
    best["missing_left"] = chosen[MISSING_BIN]
    return lowest, search
