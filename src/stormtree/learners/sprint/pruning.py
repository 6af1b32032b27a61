"""Pruning by minimum description length. docs/sprint.md states the code lengths."""

import math

import numpy as np

from stormtree.base.jit import inline, kernel


@inline
def _rounded(bits: float) -> float:
    """Hosts may differ in a logarithm's last digit."""
    return np.rint(bits * 2.0**16) / 2.0**16


@inline
def leaf_bits(counts: np.ndarray, scales: np.ndarray) -> float:
    """The bits for a leaf's flag and class, and for its errors' number, rows and classes.

    `scales` has each class's rows per unit of weight.
    """
    weight = most = 0.0
    for label in range(len(counts)):
        count = counts[label] * scales[label]
        weight, most = weight + count, max(most, count)
    errors, bits = weight - most, 1 + math.log2(len(counts))
    if errors > 0:
        which = math.lgamma(weight + 1) - math.lgamma(errors + 1) - math.lgamma(most + 1)
        bits += 2 * math.log2(errors + 1) + which / math.log(2)
        bits += errors * math.log2(len(counts) - 1)
    return _rounded(bits)


@inline
def _test_bits(features: int, values: int, categorical: bool) -> float:
    """The bits for an inner node's flag, its feature, and one of that feature's splits."""
    cuts = values - 1
    choice = cuts + math.log2(1 - 0.5**cuts) if categorical else math.log2(cuts)
    return 1 + _rounded(math.log2(features) + choice)


@inline
def least_split_bits(features: int, classes: int) -> float:
    """No subtree costs less than the simplest test and two leaves."""
    return _test_bits(features, 2, False) + 2 * _rounded(1 + math.log2(classes))


@kernel
def prune(
    splits: np.ndarray, counts: np.ndarray, codes: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """For each split, whether it is kept."""
    bits = np.empty(len(counts))
    for node in range(len(counts)):
        bits[node] = leaf_bits(counts[node], scales)
    kept = np.zeros(len(splits), np.bool_)
    for index in range(len(splits) - 1, -1, -1):
        split = splits[index]
        subtree = _test_bits(len(codes), split["values"], codes[split["feature"]] > 0)
        subtree += bits[2 * index + 1] + bits[2 * index + 2]
        kept[index] = subtree < bits[split["node"]]
        bits[split["node"]] = min(subtree, bits[split["node"]])
    for index, split in enumerate(splits):
        kept[index] &= split["node"] == 0 or kept[(split["node"] - 1) // 2]
    return kept
