"""How much each feature matters to a tree or a forest."""

import numpy as np

from .predictor import Predictor
from .tree import NONE


def importances(predictor: Predictor) -> np.ndarray:
    """Each feature's share in the decrease of Gini impurity, or of variance, over all the splits.

    It uses the leaves' counts, and a tree weighs as much as its vote. Linear models
    are left out. With no split, all are 0.
    """
    tests, schema = predictor.tree.tests, predictor.codebook.schema
    counts = predictor.tree.counts * (tests["feature"] == NONE)[:, None]
    weights = counts.sum(axis=1)
    sums = weights[:, None] * predictor.tree.priors if schema.regression else counts
    levels, nodes, members = [], predictor.roots, np.arange(len(predictor.roots))
    while (inner := tests["feature"][nodes] != NONE).any():
        nodes, members = nodes[inner], members[inner]
        levels.append((nodes, members))
        nodes, members = np.r_[tests["left"][nodes], tests["right"][nodes]], np.tile(members, 2)
    decreases = np.zeros((len(predictor.roots), len(schema.features)))
    for nodes, members in reversed(levels):
        left, right = tests["left"][nodes], tests["right"][nodes]
        weights[nodes], sums[nodes] = weights[left] + weights[right], sums[left] + sums[right]
        gaps = _ratio(sums[left], weights[left, None]) - _ratio(sums[right], weights[right, None])
        balance = _ratio(weights[left] * weights[right], weights[nodes])
        np.add.at(
            decreases, (members, tests["feature"][nodes]), balance * np.square(gaps).sum(axis=1)
        )
    shares = predictor.votes @ _ratio(decreases, weights[predictor.roots, None])
    return _ratio(shares, shares.sum())


def _ratio(parts: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return parts / np.where(whole > 0, whole, 1)
