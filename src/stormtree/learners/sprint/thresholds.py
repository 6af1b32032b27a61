"""The Gini scan of a numeric attribute in one node.

With n rows and T[c] of each class, of which m and L[c] go left, a split's gain is
Σ (L[c] n - T[c] m)² / 2m(n - m). The greatest gain has the lowest size-weighted Gini index.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.tree import NONE

from .entries import add_counts, label_of, present, rank_of, run_end, run_start, weight_of

NO_GAIN = -1.0


@inline
def _scan_two(
    entries: np.ndarray, start: int, stop: int, weights: Any, node: Any, totals: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int]:  # fmt: skip
    """`_scan_many` for two classes, whose counts fit in registers."""
    label, whole = np.uintp(node["label"]), node["weight"]
    own, share = left[label], totals[label]
    below = own + left[node["second"]]
    best, cut, previous = NO_GAIN, 0, rank_of(entries[start - 1])
    for at in range(np.uintp(start), np.uintp(stop)):
        entry = entries[at]
        lead, sizes = own * whole - share * below, below * (whole - below)
        if (lead * lead > best * sizes) & (rank_of(entry) != previous):
            best, cut = lead * lead / sizes, np.intp(at)  # type: ignore[assignment]
        weight, previous = weight_of(entry, weights), rank_of(entry)
        below += weight
        own += weight * (label_of(entry) == label)
    return best, cut


@inline
def _scan_many(
    entries: np.ndarray, start: int, stop: int, weights: Any, node: Any, totals: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int]:  # fmt: skip
    """The best cut from `start` to before `stop`. `left` counts the entries before `start`."""
    whole = node["weight"]
    below = left_squares = products = total_squares = 0.0
    for label in range(len(totals)):
        below += left[label]
        left_squares += left[label] * left[label]
        products += left[label] * totals[label]
        total_squares += totals[label] * totals[label]
    best, cut, previous = NO_GAIN, 0, rank_of(entries[start - 1])
    for at in range(np.uintp(start), np.uintp(stop)):
        entry = entries[at]
        if rank_of(entry) != previous:
            leads = whole * (whole * left_squares - 2 * below * products)
            leads += below * below * total_squares
            sizes = 2 * below * (whole - below)
            if leads > best * sizes:
                best, cut = max(leads / sizes, 0.0), np.intp(at)  # type: ignore[assignment]
        weight, label, previous = weight_of(entry, weights), label_of(entry), rank_of(entry)
        below += weight
        left_squares += weight * (2 * left[label] + weight)
        products += weight * totals[label]
        left[label] += weight
    return best, cut


@inline
def best_cut(
    entries: np.ndarray, weights: Any, node: Any, totals: np.ndarray, least: int, left: np.ndarray
) -> tuple[float, int]:
    """The gain and `cut` of a CANDIDATE with `least` rows on each side. `left` is scratch."""
    rows, known = len(entries), present(entries)
    # Sparse columns spend most of their length in their first or last value.
    first = last = 1
    if rank_of(entries[rows // 2]) == rank_of(entries[0]):
        first = run_end(entries, rows // 2)
    elif rank_of(entries[rows // 2]) == rank_of(entries[rows - 1]):
        last = rows - run_start(entries, rows // 2)
    best, best_at = NO_GAIN, 0
    for joined in range(1 + (known < rows)):
        extra = (rows - known) * joined
        start = max(first, least - extra)
        stop = min(rows - last + 1, rows - extra - least + 1)
        if start >= stop:
            continue
        for label in range(len(totals)):
            left[label] = totals[label] if start > rows // 2 else 0
        if start > rows // 2:
            add_counts(entries[start : rows - extra], weights, -1, left)
        else:
            add_counts(entries[:start], weights, 1, left)
            add_counts(entries[rows - extra :], weights, 1, left)
        if node["second"] != NONE:
            gain, cut = _scan_two(entries, start, stop, weights, node, totals, left)
        else:
            gain, cut = _scan_many(entries, start, stop, weights, node, totals, left)
        if gain == 0:  # All cuts tie, and taking the first would peel off one value a level.
            cut = max(cut, run_start(entries, min(max(rows // 2, cut), stop - 1)))
        if gain > best:
            best, best_at = gain, -cut if joined else cut
    return best, best_at
