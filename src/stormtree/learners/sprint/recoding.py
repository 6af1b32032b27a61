"""Chooses the codes of a categorical column, once all its rows are known.

Categories that occur once say nothing about new rows, so they are pooled. In a long tail, rare
categories are put in groups by the class that they lean to, and how far. A row's group comes from
the *other* rows of its category, so that its own label does not leak into it.
"""

import math
from typing import NamedTuple

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.data.codebook import OTHER

# A column's first categories keep their texts. Later ones are numbered by this plus their key.
MOST_NAMED = 2**18
# This many categories that occur once are pooled. In a full tree, only those of an id column are.
LEAST_POOLED, _LEAST_IDS, _ID_SHARE = 10, 50, 0.9
# A column has a long tail if more than this many categories have 2 to this many rows.
_TAIL_CATEGORIES, _TAIL_ROWS = 256, 7
# There, a category needs this many rows for a code of its own.
_FREQUENT_ROWS = 64
_MOST_GROUPS, _MOST_LEVELS, _MOST_GROUPED = 2_048, 16, 2**18
# A category's class shares are smoothed by this many rows of the whole table.
_PRIOR_ROWS = 2
_NO_GROUP = -1


class Coding(NamedTuple):
    """Codes go to the `own` categories, then to the groups, and then one to the pool."""

    own: np.ndarray  # the categories' numbers
    labels: np.ndarray  # by group: the class that it leans to
    leanings: np.ndarray  # by group: the share of the way from that class's usual rate to certainty
    numbers: np.ndarray  # in a long tail, all categories outside the pool, the frequent ones first
    codes: np.ndarray  # for each of `numbers`


def pool_code(named: int) -> int:
    """The pool's code, after that many others. Like an unknown category, it always goes right."""
    return max(named, 1)


def recode(column: np.ndarray, labels: np.ndarray, prune: bool) -> tuple[np.ndarray, Coding | None]:
    """The column in codes, and what they stand for. None means that its numbers serve as codes."""
    present = np.flatnonzero(column == column)
    numbers, places, counts = _distinct(column[present].astype(np.int64))
    once, nothing = np.count_nonzero(counts == 1), np.zeros(0, np.int64)
    pooled = once >= LEAST_POOLED and (
        prune or (len(counts) >= _LEAST_IDS and once >= _ID_SHARE * len(counts))
    )
    has_tail = prune and _has_tail(counts)
    if not pooled and not has_tail and numbers.max(initial=0) < OTHER:
        return column, None
    coded, own = np.full(len(column), np.nan), counts > pooled
    if not has_tail and own.sum() < OTHER and numbers[own].max(initial=0) < MOST_NAMED:
        coded[present] = np.where(own, own.cumsum() - 1, pool_code(int(own.sum())))[places]
        return coded, Coding(numbers[own], nothing, nothing, nothing, nothing)
    coded[present], coding = _long_tail(numbers, places, counts, labels, present)
    return coded, coding


def _distinct(numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `np.unique`, but small numbers need no sort."""
    if numbers.max(initial=0) >= MOST_NAMED:
        return np.unique(numbers, return_inverse=True, return_counts=True)
    counts = np.bincount(numbers)
    return np.flatnonzero(counts), (np.cumsum(counts > 0) - 1)[numbers], counts[counts > 0]


def _has_tail(counts: np.ndarray) -> bool:
    return bool(np.count_nonzero((counts > 1) & (counts <= _TAIL_ROWS)) > _TAIL_CATEGORIES)


def _long_tail(
    numbers: np.ndarray, places: np.ndarray, counts: np.ndarray, labels: np.ndarray,
    present: np.ndarray,
) -> tuple[np.ndarray, Coding]:  # fmt: skip
    """The codes of the `present` rows. `places` has their indices into `numbers` and `counts`."""
    rates = np.bincount(labels) / len(labels)
    levels = min(_MOST_LEVELS, _MOST_GROUPS // len(rates))
    pairs, pair_of, rows = np.unique(
        places * len(rates) + labels[present], return_inverse=True, return_counts=True
    )
    ends = np.searchsorted(pairs, (1 + np.arange(len(numbers))) * len(rates))
    of_category, of_pair = _groups(ends, pairs % len(rates), rows, rates, levels)

    ranked = np.argsort(-counts, kind="stable")[:_MOST_GROUPED]
    frequent = ranked[(counts[ranked] >= _FREQUENT_ROWS) & (numbers[ranked] < MOST_NAMED)]
    frequent = frequent[: OTHER - 1 - levels * len(rates)]
    own = np.full(len(numbers), -1)
    own[frequent] = np.arange(len(frequent))
    # Only groups that rows are in get a code. A category of another takes the next that is weaker.
    used = np.unique(of_pair[(own[pairs // len(rates)] < 0) & (of_pair != _NO_GROUP)])
    groups, pool = np.arange(levels * len(rates)), pool_code(len(frequent) + len(used))
    nearest = np.searchsorted(used, groups, side="right") - 1
    alike = np.append(used, _NO_GROUP)[nearest] // levels == groups // levels
    by_group = np.append(np.where(alike, len(frequent) + nearest, pool), pool)

    codes = np.where(own >= 0, own, by_group[of_category])
    listed = ranked[codes[ranked] != pool]
    leanings = (used % levels / levels) ** 2
    coding = Coding(numbers[frequent], used // levels, leanings, numbers[listed], codes[listed])
    return np.where(own[places] >= 0, own[places], by_group[of_pair[pair_of]]), coding


@inline
def _group(
    labels: np.ndarray, rows: np.ndarray, left_out: int, rates: np.ndarray, levels: int
) -> int:
    """The group of a category with these rows by class, less one row at the place `left_out`."""
    whole, group, most = -(left_out >= 0), _NO_GROUP, 0.0
    for count in rows:
        whole += count
    for place, label in enumerate(labels):
        excess = rows[place] - (place == left_out) - whole * rates[label]
        leaning = excess / ((whole + _PRIOR_ROWS) * (1 - rates[label]))
        if leaning > most:
            group, most = label * levels + int(math.sqrt(leaning) * levels), leaning
    return group


@kernel
def _groups(
    ends: np.ndarray, labels: np.ndarray, rows: np.ndarray, rates: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's group, and its group without one row of each of its classes.

    `labels` and `rows` describe pairs of category and class. `ends` has each category's last pair.
    """
    of_category, of_pair, start = np.empty(len(ends), np.int64), np.empty(len(rows), np.int64), 0
    for category, end in enumerate(ends):
        own_labels, own_rows = labels[start:end], rows[start:end]
        of_category[category] = _group(own_labels, own_rows, -1, rates, levels)
        for place in range(end - start):
            of_pair[start + place] = _group(own_labels, own_rows, place, rates, levels)
        start = end
    return of_category, of_pair
