"""Looks for interacting features where a tree that has just grown ran out of significant splits."""

import math

import numpy as np

from stormtree.trees.interactions import (
    Table,
    ample_budget,
    find_interaction,
    halve_classes,
    halve_numbers,
)
from stormtree.trees.tree import NONE, ROOT

from .cart import Sample, Workspace

_SIGNIFICANT_NATS, _DELTA = 8.0, 1e-4
# A node is searched only if it has this share of the tree's rows.
_LEAST_SHARE = 1 / 16
# Steps of search for each row and each feature that a node of an ordinary tree compares.
_STEPS = 100
# At the root, the search is ample at geometrically spaced turns, and at least this often.
_LONGEST_WAIT = 8


def interacting_features(
    work: Workspace, sample: Sample, bag: np.ndarray, turn: int, seed: int
) -> np.ndarray:
    """Features that interact, with those of the significant splits. Empty if none are found."""
    features, stuck, useful = np.arange(len(sample.values)), [], []
    nodes, tests, spans = [ROOT], work.tests, work.spans
    for node in nodes:
        start, stop, _ = spans[node].tolist()
        if work.evidence[node] >= _SIGNIFICANT_NATS and tests[node]["feature"] != NONE:
            useful.append(tests[node]["feature"])
            nodes += tests[node]["left"], tests[node]["right"]
        elif stop - start >= _LEAST_SHARE * spans[ROOT, 1]:
            rows = work.rows[start:stop]
            stuck.append((_impurity(sample, rows), start, rows))
    # Ordinary trees do as well if the useful features and a pair are over a third of all.
    if not stuck or 3 * (len(set(useful)) + 2) > len(features):
        return features[:0]
    # One node is searched, and the two most impure take turns.
    rows = sorted(stuck, reverse=True)[turn // 2 % 2 % len(stuck)][2]
    # The rows are in the order of a draw by weight, so that those of an old concept come last.
    draws = (rows.astype(np.int64) * 2_654_435_761 + seed % 2**32) % 2**32 + 1
    rows = rows[np.argsort(draws / bag[rows], kind="stable")]
    targets, budget = sample.targets[rows], _STEPS * len(bag) * math.sqrt(len(features))
    halves = (
        halve_numbers(targets) if sample.regression else halve_classes(targets.astype(int), seed)
    )
    if not useful and (turn.bit_count() == 1 or turn % _LONGEST_WAIT == 0):
        budget = max(budget, ample_budget(len(features)))
    table = Table(sample.values, sample.categorical)
    found = find_interaction(table, rows, halves, features, budget, _DELTA, seed)
    return np.union1d(found.features, np.array(useful, int)) if found else features[:0]


def _impurity(sample: Sample, rows: np.ndarray) -> float:
    """The squared error of a node's mean, or the errors of its majority."""
    targets = sample.targets[rows]
    if sample.regression:
        return float(len(rows) * targets.var())
    return len(rows) - int(np.bincount(targets.astype(int)).max())
