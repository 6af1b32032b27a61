"""A leaf is a line of numbers: the weight that it has counted, then its class shares or value."""

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.tree import Tree

MASS, ANSWER = 0, 1
# A leaf's past weighs no more than this many rows, so it follows a drift between two periods.
_MOST_MASS = 24.0


@inline
def branches(tests: np.ndarray, subsets: np.ndarray) -> Tree:
    """All of the flat form that it takes to find a leaf."""
    return Tree(tests, subsets, subsets[:0], subsets[:0])


@inline
def count(leaf: np.ndarray, target: float, weight: float, regression: bool) -> None:
    """Move a leaf's answer towards a row's label."""
    pace = weight / (min(leaf[MASS], _MOST_MASS) + weight)
    leaf[MASS] += weight
    if regression:
        leaf[ANSWER] += pace * (target - leaf[ANSWER])
        return
    for at in range(ANSWER, len(leaf)):
        # Adding 1 keeps a fading share from becoming a slow, denormal number.
        leaf[at] = leaf[at] * (1 - pace) + 1 - 1
    leaf[np.uintp(ANSWER + int(target))] += pace


@inline
def lead(shares: np.ndarray, label: int) -> float:
    """A class's share, less the largest share of another."""
    other = 0.0
    for at in range(len(shares)):
        other = max(other, shares[at] if at != label else 0.0)
    return shares[label] - other


@inline
def favourite(shares: np.ndarray) -> int:
    best, top = 0, shares[0]
    for label in range(1, len(shares)):
        best = label if shares[label] > top else best
        top = max(top, shares[label])
    return best


@inline
def squared_error(leaf: np.ndarray, target: float, regression: bool) -> float:
    """Of the value, or of the shares against 1 for the true class (the Brier score)."""
    if regression:
        return (leaf[ANSWER] - target) ** 2
    squares = 0.0
    for at in range(ANSWER, len(leaf)):
        squares += leaf[at] * leaf[at]
    return squares - 2 * leaf[np.uintp(ANSWER + int(target))] + 1
