"""An entry of an attribute list: (value, class, row id) in one int64.

The value is held as its rank, which is all that a scan needs. A category's rank is its code.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline

_ROW_BITS, _CLASS_BITS = 27, 10
_RANK_SHIFT = _ROW_BITS + _CLASS_BITS
MAX_ROWS = 2**_ROW_BITS - 1
MISSING = -1  # the rank of a missing value, which sorts last


@inline
def entry_of(rank: int, label: int, row: int) -> int:
    return rank << _RANK_SHIFT | label << _ROW_BITS | row


@inline
def rank_of(entry: int) -> int:
    return entry >> _RANK_SHIFT


@inline
def label_of(entry: int) -> Any:
    return np.uintp(entry >> _ROW_BITS & 2**_CLASS_BITS - 1)


@inline
def row_of(entry: int) -> Any:
    return np.uintp(entry & MAX_ROWS)


@inline
def weight_of(entry: int, weights: np.ndarray | None) -> float:
    if weights is None:  # numba compiles the two cases separately.
        return 1.0
    return weights[row_of(entry)]


@inline
def add_counts(
    entries: np.ndarray, weights: np.ndarray | None, sign: int, counts: np.ndarray
) -> None:
    for at in range(len(entries)):
        counts[label_of(entries[at])] += sign * weight_of(entries[at], weights)


@inline
def is_constant(entries: np.ndarray) -> bool:
    return rank_of(entries[0]) == rank_of(entries[len(entries) - 1])


@inline
def run_start(entries: np.ndarray, at: int) -> int:
    """The first entry with the same value as the one `at`."""
    low, high = 0, at
    while low < high:
        middle = (low + high) // 2
        if rank_of(entries[middle]) == rank_of(entries[at]):
            high = middle
        else:
            low = middle + 1
    return low


@inline
def run_end(entries: np.ndarray, at: int) -> int:
    """The first entry with a later value than the one `at`."""
    low, high = at + 1, len(entries)
    while low < high:
        middle = (low + high) // 2
        if rank_of(entries[middle]) == rank_of(entries[at]):
            low = middle + 1
        else:
            high = middle
    return low


@inline
def present(entries: np.ndarray) -> int:
    """How many entries have a value."""
    last = len(entries) - 1
    return run_start(entries, last) if rank_of(entries[last]) == MISSING else len(entries)
