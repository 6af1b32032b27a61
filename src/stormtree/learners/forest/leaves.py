"""A leaf is an array: the weight that it has counted, then its class shares or its value."""

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.tree import Tree

WEIGHT, ANSWER = 0, 1
# A leaf's past weighs no more than this many rows, so it follows a drift between two periods.
_MAX_PAST = 24.0


@inline
def as_tree(tests: np.ndarray, subsets: np.ndarray) -> Tree:
    """A flat tree without answers, which is enough to find a leaf."""
    return Tree(tests, subsets, subsets[:0], subsets[:0])


@inline
def update_leaf(leaf: np.ndarray, target: float, weight: float, regression: bool) -> None:
    rate = weight / (min(leaf[WEIGHT], _MAX_PAST) + weight)
    leaf[WEIGHT] += weight
    if regression:
        leaf[ANSWER] += rate * (target - leaf[ANSWER])
        return
    for at in range(ANSWER, len(leaf)):
        # Adding 1 keeps a fading share from becoming a slow, denormal number.
        leaf[at] = leaf[at] * (1 - rate) + 1 - 1
    leaf[np.uintp(ANSWER + int(target))] += rate


@inline
def margin_of(shares: np.ndarray, label: int) -> float:
    other = 0.0
    for at in range(len(shares)):
        other = max(other, shares[at] if at != label else 0.0)
    return shares[label] - other


@inline
def squared_error(leaf: np.ndarray, target: float, regression: bool) -> float:
    """For classification this is the Brier score."""
    if regression:
        return (leaf[ANSWER] - target) ** 2
    squares = 0.0
    for at in range(ANSWER, len(leaf)):
        squares += leaf[at] * leaf[at]
    return squares - 2 * leaf[np.uintp(ANSWER + int(target))] + 1
