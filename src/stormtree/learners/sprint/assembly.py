"""Turns the splits that pruning has made into a flat tree."""

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.trees.ordering import argmax, midpoint
from stormtree.trees.splits import add
from stormtree.trees.tree import NONE, TEST, Tree


@inline
def _break_tie(counts: np.ndarray, priors: np.ndarray) -> None:
    """Favour the first commonest class, so that every interface gives the same answer."""
    first = argmax(counts, len(counts))
    for label in range(first + 1, len(counts)):
        if counts[label] == counts[first]:
            priors[first] = counts[first] * 2.0**-30


@kernel
def assemble(
    splits: np.ndarray, kept: np.ndarray, counts: np.ndarray, codes: np.ndarray, sides: np.ndarray
) -> Tree:
    """`sides` has the values around each kept threshold. The caller adds the tree's `subsets`."""
    tests = np.zeros(2 * len(sides) + 1, TEST)
    sources, renamed = np.zeros(len(tests), np.int32), np.zeros(len(counts), np.int32)
    made = end = 0
    for index, split in enumerate(splits):
        start, end = end, end + (codes[split["feature"]] + 7) // 8
        if not kept[index]:
            continue
        test, low, high = tests[renamed[split["node"]]], sides[made, 0], sides[made, 1]
        test["feature"], test["codes"] = split["feature"], codes[split["feature"]]
        test["left"], test["right"] = 2 * made + 1, 2 * made + 2
        test["missing_left"], test["missing_seen"] = split["missing_left"], split["missing_seen"]
        if test["codes"]:
            test["subset"] = start
        else:  # Adding 0 makes -0 into 0.
            test["threshold"] = midpoint(low, high) + 0.0 if high == high else np.inf
        for side in range(1, 3):
            renamed[2 * index + side], sources[2 * made + side] = 2 * made + side, 2 * index + side
        made += 1
    shape = len(tests), counts.shape[1]
    tree = Tree(tests, np.zeros(0, np.uint8), np.zeros(shape), np.zeros(shape))
    for node, test in enumerate(tests):
        if not test["left"]:
            test["feature"] = test["left"] = test["right"] = NONE
            add(tree.counts[node], counts[sources[node]], 1)
            _break_tie(tree.counts[node], tree.priors[node])
    return tree
