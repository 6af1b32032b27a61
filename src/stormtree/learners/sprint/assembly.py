"""The forks that stay, as a tree in the flat form."""

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.ordering import midpoint
from stormtree.trees.tree import NONE, TEST, Tree


@kernel
def settle_ties(counts: np.ndarray) -> np.ndarray:
    """Priors that give a leaf with no single commonest class to the first of them.

    Otherwise its answer would depend on the order in which a caller lists the classes.
    """
    priors = np.zeros(counts.shape)
    for node, own in enumerate(counts):
        first = ties = 0
        for label in range(1, len(own)):
            if own[label] > own[first]:
                first, ties = label, 0
            else:
                ties += own[label] == own[first]
        if ties:
            priors[node, first] = own[first] * 2.0**-30
    return priors


@kernel
def assemble(
    forks: np.ndarray,
    stays: np.ndarray,
    counts: np.ndarray,
    subsets: np.ndarray,
    codes: np.ndarray,
    neighbours: np.ndarray,
) -> Tree:
    """`neighbours` has, for each fork that stays, the values on either side of its threshold."""
    tests = np.zeros(2 * len(neighbours) + 1, TEST)
    kept_counts, kept_subsets = np.empty((len(tests), counts.shape[1])), np.empty_like(subsets)
    renamed = np.zeros(len(counts), np.int32)
    for test in tests:
        test["feature"] = test["left"] = test["right"] = NONE
    for label in range(counts.shape[1]):
        kept_counts[0, label] = counts[0, label]
    kept = read = written = 0
    for index, fork in enumerate(forks):
        size = (codes[fork["feature"]] + 7) // 8
        read += size
        if not stays[index]:
            continue
        node, low, high = renamed[fork["node"]], neighbours[kept, 0], neighbours[kept, 1]
        test = tests[node]
        test["feature"], test["codes"] = fork["feature"], codes[fork["feature"]]
        test["left"], test["right"] = 2 * kept + 1, 2 * kept + 2
        test["missing_left"], test["missing_seen"] = fork["missing_left"], fork["missing_seen"]
        if size:
            test["subset"], written = written, written + size
            for byte in range(1, size + 1):
                kept_subsets[written - byte] = subsets[read - byte]
        else:  # Adding 0 makes -0 into 0.
            test["threshold"] = midpoint(low, high) + 0.0 if high == high else np.inf
        for side in range(1, 3):
            renamed[2 * index + side] = 2 * kept + side
            for label in range(counts.shape[1]):
                kept_counts[2 * kept + side, label] = counts[2 * index + side, label]
                kept_counts[node, label] = 0
        kept += 1
    return Tree(tests, kept_subsets[:written].copy(), kept_counts, settle_ties(kept_counts))
