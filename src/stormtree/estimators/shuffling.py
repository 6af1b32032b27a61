"""The order in which `fit` gives a table's rows to a stream learner.

A stream learner takes a sorted table for a drift, and needs many rows to believe in a split. Its
caller means the table as one sample, so `fit` shuffles a sorted table and repeats a small one.
"""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from stormtree.data.kinds import FEW_VALUES
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema

SMALL_TABLE = 1_000
_PAIRS = 4_096  # of neighbouring rows, by which a feature is judged
_DEVIATIONS = 6  # So many that no column of a shuffled table looks sorted by chance.
_RARE_ROWS = 5
_SMALL_CLASS = 100


def arranged(
    schema: Schema, rows: Rows, weights: np.ndarray | None, least: int
) -> tuple[Rows, np.ndarray | None]:
    """The rows to learn, and their weights. A small table is repeated to `least` rows."""
    small = len(rows) < SMALL_TABLE
    if not small and not _is_sorted(schema, rows):
        return rows, weights
    # This generator's numbers are the same in every release of numpy, and so is the fingerprint.
    random, passes = np.random.RandomState(0), math.ceil(least / len(rows)) if small else 1
    order = np.concatenate([random.permutation(len(rows)) for _ in range(passes)])
    values = rows.values.take(order, axis=1)
    for feature in schema.categorical if small else ():
        values[feature, _are_rare(rows.values[feature])[order]] = -1
    rows = replace(rows, values=values, labels=rows.labels[order])
    return rows, None if weights is None else weights[order]


def small_classes(rows: Rows) -> list[Any]:
    """The classes that have too few rows to spend any on showing that they are no junk."""
    if not rows.classes:
        return []
    counts = np.bincount(rows.labels[~_are_rare(rows.labels)], minlength=len(rows.classes))
    return list(compress(rows.classes, (counts > 0) & (counts < _SMALL_CLASS)))


def _are_rare(indices: np.ndarray) -> np.ndarray:
    """The rows of rare categories, if those are many. Repeated, a name looks like evidence."""
    _, places, counts = np.unique(indices, return_inverse=True, return_counts=True)
    rare = counts < _RARE_ROWS
    return rare[places] & (rare.sum() > FEW_VALUES)


def _is_sorted(schema: Schema, rows: Rows) -> bool:
    if _has_runs(rows.labels[:-1], rows.labels[1:], schema.regression):
        return True
    at = np.arange(0, len(rows) - 1, len(rows) // _PAIRS + 1)
    categorical = set(schema.categorical)
    return any(
        _has_runs(column[at], column[at + 1], feature not in categorical)
        for feature, column in enumerate(rows.values)
    )


def _has_runs(first: np.ndarray, second: np.ndarray, numeric: bool) -> bool:
    """The runs test: does a value change from one row to the next less often than by chance?"""
    if numeric:
        sample = first[:: len(first) // _PAIRS + 1]
        known = np.sort(sample[sample == sample])
        median = known[len(known) // 2] if len(known) else 0
        first, second = ((side >= median) * 1 + (side > median) for side in (first, second))
    shares = np.bincount(first.astype(np.intp) + 1) / len(first)
    expected = len(first) * max(1 - np.square(shares).sum(), 0)
    return bool(np.count_nonzero(first != second) < expected - _DEVIATIONS * math.sqrt(expected))
