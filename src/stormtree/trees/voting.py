"""How trees whose leaves only count answer, alone or as a forest."""

import numpy as np

from stormtree.base.jit import inline, kernel

from .ordering import argmax
from .simd import touch
from .tree import NONE, ROOT, Tree, goes_left

_BLOCK = 128
_CACHE_LINE, _MOST_TOUCHED = 64, 128


@inline
def find_leaves(
    tree: Tree, root: int, values: np.ndarray, first: int, nodes: np.ndarray, moving: np.ndarray
) -> None:
    """Fill `nodes` with the leaves of the rows from `first` on. `moving` is scratch space.

    The rows take each step together, so that one need not wait for another's node to load.
    """
    for row in range(len(nodes)):
        nodes[row], moving[row] = root, row
    count = len(nodes) if tree.tests[root]["feature"] != NONE else 0
    while count:
        still = np.uintp(0)
        for place in range(count):
            at = np.uintp(moving[place])
            test = tree.tests[np.uintp(nodes[at])]
            value = values[np.uintp(test["feature"]), np.uintp(first) + at]
            left = goes_left(test, tree.subsets, value)
            nodes[at] = node = test["right"] - left * (test["right"] - test["left"])
            moving[still] = at
            still += np.uintp(tree.tests[np.uintp(node)]["feature"] != NONE)
        count = np.intp(still)  # type: ignore[assignment]


@kernel
def leaves_of(tree: Tree, values: np.ndarray) -> np.ndarray:
    """Each row's leaf in a single tree."""
    leaves, moving = np.empty(values.shape[1], np.int32), np.empty(_BLOCK, np.int32)
    # If a row's cells lie together, loading them ahead saves a cache miss at each test.
    by_row = values.strides[0] < values.strides[1] and len(values) <= _MOST_TOUCHED
    for first in range(0, len(leaves), _BLOCK):
        for row in range(first, min(first + _BLOCK, len(leaves)) if by_row else 0):
            for feature in range(0, len(values), _CACHE_LINE // values.itemsize):
                touch(values, (feature, row))
        find_leaves(tree, ROOT, values, first, leaves[first : first + _BLOCK], moving)
    return leaves


def leaf_answers(tree: Tree, regression: bool) -> np.ndarray:
    """By node: the probability of each class, or the number."""
    if regression:
        return tree.priors
    counts = tree.counts + tree.priors
    weights = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, weights, out=counts, where=weights > 0)


@inline
def _explaining_leaf(
    by_leaf: np.ndarray, leaves: np.ndarray, votes: np.ndarray, answer: np.ndarray, regression: bool
) -> int:
    """Of a row's leaves, the one that does most for the forest's answer."""
    label, best, most = argmax(answer, len(answer)), leaves[0], -np.inf
    for member, leaf in enumerate(leaves):
        own = by_leaf[np.uintp(leaf), np.uintp(label)]
        support = -abs(own - answer[0]) if regression else votes[member] * own
        if support > most:
            best, most = leaf, support
    return best


@kernel
def average_answers(
    tree: Tree,
    by_leaf: np.ndarray,
    roots: np.ndarray,
    votes: np.ndarray,
    regression: bool,
    values: np.ndarray,
    answers: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Fill in each row's mean of its `leaf_answers`, and the leaf that explains it best."""
    found, moving = np.empty((len(roots), _BLOCK), np.int32), np.empty(_BLOCK, np.int32)
    for first in range(0, len(answers), _BLOCK):
        block = answers[first : first + _BLOCK]
        block[:] = 0
        for member in range(len(roots)):
            find_leaves(tree, roots[member], values, first, found[member, : len(block)], moving)
            vote = votes[member]
            for row in range(len(block)):
                leaf = np.uintp(found[member, row])
                for label in range(block.shape[1]):
                    block[row, label] += vote * by_leaf[leaf, label]
        for row in range(len(block)):
            best = found[0, row]
            if len(roots) > 1:
                best = _explaining_leaf(by_leaf, found[:, row], votes, block[row], regression)
            leaves[first + row] = best
