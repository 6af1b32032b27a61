"""Pruning by minimum description length. docs/sprint.md states the code lengths."""

import math

import numpy as np

from stormtree.base.jit import inline, kernel


@inline
def _rounded(bits: float) -> float:
    """Hosts may differ in a logarithm's last digit."""
    return np.rint(bits * 2.0**16) / 2.0**16


@inline
def leaf_bits(counts: np.ndarray) -> float:
    """That it is a leaf, its class, and its errors: how many, which rows, and their classes."""
    weight = most = 0.0
    for count in counts:
        weight, most = weight + count, max(most, count)
    errors, bits = weight - most, 1 + math.log2(len(counts))
    if errors > 0:
        which = math.lgamma(weight + 1) - math.lgamma(errors + 1) - math.lgamma(most + 1)
        bits += 2 * math.log2(errors + 1) + which / math.log(2)
        bits += errors * math.log2(len(counts) - 1)
    return _rounded(bits)


@inline
def _test_bits(features: int, values: int, categorical: bool) -> float:
    """That it is no leaf, the feature, and one of its possible splits."""
    choice = (
        values - 1 + math.log2(1 - 0.5 ** (values - 1)) if categorical else math.log2(values - 1)
    )
    return 1 + _rounded(math.log2(features) + choice)


@inline
def least_split_bits(features: int, classes: int) -> float:
    """No subtree costs less than the simplest test and two leaves."""
    return _test_bits(features, 2, False) + 2 * _rounded(1 + math.log2(classes))


@kernel
def prune(forks: np.ndarray, counts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Which forks stay."""
    bits = np.empty(len(counts))
    for node in range(len(counts)):
        bits[node] = leaf_bits(counts[node])
    stays = np.zeros(len(forks), np.bool_)
    for index in range(len(forks) - 1, -1, -1):
        fork = forks[index]
        split = _test_bits(len(codes), fork["values"], codes[fork["feature"]] > 0)
        split += bits[2 * index + 1] + bits[2 * index + 2]
        stays[index] = split < bits[fork["node"]]
        bits[fork["node"]] = min(split, bits[fork["node"]])
    for index, fork in enumerate(forks):
        stays[index] &= fork["node"] == 0 or stays[(fork["node"] - 1) // 2]
    return stays
