"""The splits that a shard finds, against a brute-force splitter."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from stormtree.learners.pht.hoeffding import decide
from stormtree.learners.pht.requests import BUILD, SPLIT, UPDATE, Bound, CountRequest, Report
from stormtree.learners.pht.shard import Shard
from stormtree.learners.pht.window import Window
from stormtree.trees.tree import NONE


def best_split(column, labels, categorical, branching="binary"):
    window, rows = Window(1), len(labels)
    window.append(column[None], labels, np.ones(rows))
    updates = np.array([(BUILD, 1, 0, rows, 0, NONE, rows)], UPDATE)
    bins = np.array([9 if categorical else 18])
    request = CountRequest(
        updates, np.arange(rows, dtype=np.int32), bins, 3, 2, 1, branching, 0, None
    )
    report = Shard([0], [0] * categorical).run(request, window)
    return report.splits[0], np.flatnonzero(np.unpackbits(report.subsets[0], bitorder="little"))


def gain(labels, branches):
    sides = [labels[branches == branch] for branch in np.unique(branches)]
    remaining = sum(len(side) * entropy(np.bincount(side), base=2) for side in sides)
    return entropy(np.bincount(labels), base=2) - remaining / len(labels)


def sample(seed, classes):
    rng = np.random.default_rng(seed)
    column = rng.integers(0, 6, 400)
    odds = rng.dirichlet(np.full(classes, 0.3), 6)[column]
    return column.astype(float), (rng.random((400, 1)) > odds.cumsum(axis=1)[:, :-1]).sum(axis=1)


@given(st.integers(0, 10**6))
def test_the_threshold_is_the_best_there_is(seed):
    column, labels = sample(seed, 3)
    found, _ = best_split(column, labels, categorical=False)
    best = max(gain(labels, column <= value) for value in range(5))
    assert np.isclose(found["merit"], max(best - np.log2(5) / 400, 0), atol=1e-8)
    assert not found["merit"] or np.isclose(gain(labels, column <= found["threshold"]), best)


@given(st.integers(0, 10**6))
def test_with_two_classes_the_subset_is_the_best_up_to_the_cost_of_the_search(seed):
    column, labels = sample(seed, 2)
    found, codes = best_split(column, labels, categorical=True)
    subsets = [subset for size in (1, 2, 3) for subset in combinations(range(6), size)]
    best = max(gain(labels, np.isin(column, subset)) for subset in subsets)
    # The search costs at most a bit for each of the six values.
    assert best - 6 / 400 - 1e-3 <= found["merit"] <= gain(labels, np.isin(column, codes)) + 1e-8


@given(st.integers(0, 10**6))
def test_a_multiway_split_has_the_plain_information_gain(seed):
    column, labels = sample(seed, 3)
    found, _ = best_split(column, labels, categorical=True, branching="multiway")
    search = 5 * len(set(labels)) / 2 / 400
    assert np.isclose(found["merit"], max(gain(labels, column) - search, 0), atol=1e-8)


def test_the_hoeffding_bound_decides():
    epsilon = np.sqrt(np.log(1e4) / (2 * 1_000))
    splits = np.zeros(2, SPLIT)
    splits["n"], splits["classes"], splits["merit"] = 1_000, 2, 0.5
    splits["runner_up_merit"] = 0.5 - epsilon * np.array([1.01, 0.99])
    report = Report(splits, np.zeros((2, 0)))
    assert decide(report, Bound(5, 1e-4, epsilon * 0.99)).accepted.tolist() == [True, False]
    assert decide(report, Bound(5, 1e-4, epsilon * 1.01)).accepted.tolist() == [True, True]
