"""Helpers for kernels that order values and cut between them."""

import numpy as np

from stormtree.base.jit import inline


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that separates two numbers, be they huge, infinite or adjacent."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def argmax(values: np.ndarray, length: int) -> int:
    best, top = 0, values[0]
    for index in range(1, length):
        best = index if values[index] > top else best
        top = max(top, values[index])
    return best


@inline
def sort(keys: np.ndarray, items: np.ndarray, length: int) -> None:
    """Sort the first `length` keys with their items. Shell sort needs no memory."""
    gap = 1
    while gap < length // 4:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, length):
            key, item, at = keys[end], items[end], end
            while at >= gap and keys[at - gap] > key:
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item
        gap //= 3
