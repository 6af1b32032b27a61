"""Sorts a column into its attribute list, which happens only once."""

import numpy as np

from stormtree.base.jit import kernel, lean_kernel

from .entries import MISSING, entry_of

# Whole numbers that span no more than this are sorted by counting.
_COUNTED_SPAN = 1 << 14


def sort_into(entries: np.ndarray, column: np.ndarray, labels: np.ndarray, coded: bool) -> None:
    """`coded` says that the column holds the codes of categories."""
    if _count_into(entries, column, labels, coded):
        return
    missing = np.isnan(column)
    if missing.any():  # numpy's fast sort takes no NaN
        rows = np.flatnonzero(~missing)
        order = np.concatenate([rows[column[rows].argsort()], np.flatnonzero(missing)])
    else:
        order = column.argsort()
    _fill(entries, column, labels, order)


@lean_kernel
def _fill(entries: np.ndarray, column: np.ndarray, labels: np.ndarray, order: np.ndarray) -> None:
    rank, previous = -1, np.nan
    for at in range(len(order)):
        row = np.uintp(order[at])
        value = column[row]
        rank += value != previous
        entries[at] = entry_of(rank if value == value else MISSING, labels[row], order[at])
        previous = value


@kernel
def _count_into(entries: np.ndarray, column: np.ndarray, labels: np.ndarray, coded: bool) -> bool:
    """Returns whether the column could be sorted by counting."""
    least, most = (0.0, 0.0) if coded else (np.inf, -np.inf)
    for value in column:
        least, most = value if value < least else least, value if value > most else most
        if most - least > _COUNTED_SPAN or value - np.floor(value) > 0 or np.isinf(value):
            return False
    absent = int(max(most - least, 0)) + 1
    if not coded and absent > 8 * len(column):
        return False
    places = np.zeros(absent + 2, np.int64)
    for value in column:
        places[np.uintp(1 + (int(value - least) if value == value else absent))] += 1
    for rank in range(1, len(places)):
        places[rank] += places[rank - 1]
    for row, value in enumerate(column):
        rank = int(value - least) if value == value else absent
        shown = MISSING if rank == absent else rank
        entries[np.uintp(places[np.uintp(rank)])] = entry_of(shown, labels[row], row)
        places[np.uintp(rank)] += 1
    return True
