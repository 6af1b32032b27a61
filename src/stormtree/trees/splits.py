"""The best split of one attribute, from its counts by bin and class.

Every learner searches subsets of categories here, by its own `criterion(counts, size, context)`,
which scores a subset. A score is a tuple that starts with the cost; `best` is the score to beat.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline

from .binning import MISSING_BIN
from .ordering import sort

ENTROPY, GINI = range(2)
# Categories are sorted by the share of each of the commonest classes, up to this many.
_ORDERINGS = 3
_GREEDY_PASSES = 8
_XLOGX = np.arange(2048) * np.log(np.maximum(np.arange(2048), 1))


class Branching(NamedTuple):
    most_branches: int  # for a split with one branch for each category
    subsets: bool  # may categories also be split into two sets?


class Workspace(NamedTuple):
    sample: np.ndarray  # for `draw_edges`
    totals: np.ndarray  # (nodes, classes)
    left: np.ndarray  # by class
    keys: np.ndarray  # by bin, like the next two
    seen: np.ndarray
    chosen: np.ndarray
    candidate: np.ndarray  # one record, for the `best` of a search


@inline
def _xlogx(x: float) -> float:
    if 0 <= x < len(_XLOGX) and x == int(x):
        return _XLOGX[np.uintp(int(x))]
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
def _impurity(left: np.ndarray, totals: np.ndarray, measure: int) -> float:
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
    """Fill in `best`. Returns the remaining impurity, and the log of how many splits were tried."""
    left[:] = 0
    whole, missing = weight_of(totals), weight_of(counts[MISSING_BIN])
    lowest, below, tried = np.inf, 0.0, 0
    for edge in range(len(counts) - 1):
        weight = add(left, counts[edge + 1], 1)
        below += weight
        if weight == 0 or below == whole:
            continue
        remaining, missing_left = _impurity(left, totals, measure), 2 * below > whole
        tried += 1
        if missing:
            add(left, counts[MISSING_BIN], 1)
            with_missing = _impurity(left, totals, measure)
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
def search_all(counts: np.ndarray, work: Any, criterion: Any, context: Any, best: Any) -> Any:
    """Mark the best of all subsets in `work.chosen`. In Gray code order, each takes one move."""
    work.left[:] = chosen = subset = size = 0
    for step in range(1, 1 << len(counts) - 1):
        bin = 0
        while not step >> bin & 1:
            bin += 1
        subset ^= 1 << bin
        sign = 1 if subset >> bin & 1 else -1
        add(work.left, counts[bin], sign)
        size += sign
        score = criterion(work.left, size, context)
        if score[0] < best[0]:
            best, chosen = score, subset
    for bin in range(len(counts)):
        work.chosen[bin] = chosen >> bin & 1
    return best


@inline
def search_in_order(
    counts: np.ndarray, bins: np.ndarray, totals: np.ndarray, label: int, prior: float, work: Any,
    criterion: Any, context: Any, best: Any,
) -> tuple[Any, int, float]:  # fmt: skip
    """Sort `bins` by their share of a class, and cut that order. This is exact for two classes.

    Shares are smoothed with the weight `prior`. Returns the best score, and the size and weight of
    the part before its cut; those are 0 if no cut beats `best`.
    """
    extra = prior * totals[label] / weight_of(totals)
    for place, bin in enumerate(bins):
        weight = weight_of(counts[bin, : len(totals)])
        work.keys[place] = (counts[bin, label] + extra) / (weight + prior)
    sort(work.keys, bins, len(bins))
    work.left[:] = 0
    below, cut, cut_weight = 0.0, 0, 0.0
    for size in range(1, len(bins)):
        below += add(work.left, counts[bins[size - 1]], 1)
        score = criterion(work.left, size, context)
        if score[0] < best[0]:
            best, cut, cut_weight = score, size, below
    return best, cut, cut_weight


@inline
def search_greedily(counts: np.ndarray, work: Any, criterion: Any, context: Any, best: Any) -> Any:
    """Move single categories into or out of `work.chosen` while that lowers the cost."""
    work.left[:] = size = 0
    for bin in range(len(counts)):
        add(work.left, counts[bin], work.chosen[bin])
        size += work.chosen[bin]
    for _ in range(_GREEDY_PASSES):
        before = best[0]
        for bin in range(len(counts)):
            sign = 1 - 2 * work.chosen[bin]
            add(work.left, counts[bin], sign)
            score = criterion(work.left, size + sign, context)
            if score[0] < best[0]:
                best, size, work.chosen[bin] = score, size + sign, work.chosen[bin] + sign
            else:
                add(work.left, counts[bin], -sign)
        if best[0] == before:
            break
    return best


@inline
def _penalised(left: np.ndarray, size: int, context: Any) -> tuple[float, float, float]:
    """The cost in nats, and its parts: impurity, and the log of how many such subsets there are."""
    totals, values, nats_per_weight, measure = context
    remaining = _impurity(left, totals, measure)
    choices = _xlogx(values) - _xlogx(size) - _xlogx(values - size)
    return remaining * nats_per_weight + choices, remaining, choices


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

    Returns the same as `best_threshold`. Only ENTROPY allows a branch for each category.
    """
    seen, chosen, values, classes = work.seen, work.chosen, 0, 0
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
    score = lowest * nats_per_weight + search, lowest, search
    context = totals, values, nats_per_weight, measure
    for label in range(len(totals) if branching.subsets else 0):
        rank = 0
        for other, total in enumerate(totals):
            rank += total > totals[label] or (total == totals[label] and other < label)
        if rank >= min(classes - 1, _ORDERINGS):
            continue
        # A prior of two rows keeps rare categories away from the ends of the order.
        prior = 2 / nats_per_weight
        score, cut, below = search_in_order(
            counts, seen[:values], totals, label, prior, work, _penalised, context, score
        )
        if cut:  # The lighter side goes left, so that unknown categories follow the heavier.
            best["multiway"], lighter = False, 2 * below <= weight_of(totals)
            for place in range(values):
                chosen[seen[place]] = (place < cut) == lighter
    best["missing_left"] = chosen[MISSING_BIN]
    return score[1], score[2]
