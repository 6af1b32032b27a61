"""SPRINT's splits against a brute-force search and against scikit-learn."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from stormtree import SprintClassifier
from stormtree.data.samples import Samples
from stormtree.trees.tree import NONE, left_codes


def gini(y, weights, left):
    """The size-weighted index of a split, in exact arithmetic."""
    index = Fraction(0)
    for side in (left, ~left):
        counts = np.bincount(y[side], weights[side]).astype(int).tolist()
        index += sum(counts) - Fraction(sum(count**2 for count in counts), sum(counts))
    return index


def every_split(column, categorical):
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if categorical:
        sizes = range(len(values) + 1)
        lefts = [np.isin(column, chosen) for n in sizes for chosen in combinations(values, n)]
    else:
        lefts = [column <= value for value in values]
    return [side for left in lefts for side in (left, left | missing)]


def nodes_with_rows(model, X):
    """Each node, its depth, the rows that reach it, and which of them go left."""
    tree, codebook = model._model.tree, model._model.codebook
    values = codebook.encode(Samples(X).rows(codebook.schema))
    stack = [(0, 0, np.arange(values.shape[1]))]
    while stack:
        node, depth, rows = stack.pop()
        test, left = tree.tests[node], None
        if test["feature"] != NONE:
            column = values[test["feature"], rows]
            left = column <= test["threshold"]
            if test["codes"]:
                left = np.isin(column, left_codes(tree, node))
            left[np.isnan(column)] = test["missing_left"]
            stack += (test["left"], depth + 1, rows[left]), (test["right"], depth + 1, rows[~left])
        yield node, depth, rows, values[:, rows], left


@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.integers(2, 5),
    st.sampled_from([0, 0.3]),
    st.sampled_from([1, 1, 3]),
    st.sampled_from([2, 100]),
    st.booleans(),
)
def test_every_node_has_the_best_split_there_is(seed, classes, gaps, least, most_depth, weighted):
    rng = np.random.default_rng(seed)
    rows = rng.integers(2, 45)
    X = pd.DataFrame(
        {
            "real": rng.normal(size=rows).round(1),
            "sparse": (rng.random(rows) < 0.3) * rng.integers(-2, 3, rows) * 1.0,
            "kind": rng.choice(list("abcdef"), rows),
        }
    )
    X[1:] = X[1:].mask(rng.random((rows - 1, 3)) < gaps)
    y = rng.integers(0, classes, rows)
    weights = rng.integers(1, 4, rows) if weighted else np.ones(rows, int)
    model = SprintClassifier(prune=False, min_samples_leaf=least, max_depth=most_depth)
    model.fit(X, y, sample_weight=weights if weighted else None)
    leaves, order = model.apply(X), model._model.codebook.classes
    for node, depth, own, values, left in nodes_with_rows(model, X):
        indices = [
            gini(y[own], weights[own], side)
            for feature, column in enumerate(values)
            for side in every_split(column, feature == 2)
            if least <= side.sum() <= len(own) - least
        ]
        if left is None:
            assert depth == most_depth or len(set(y[own])) == 1 or not indices
            assert (leaves[own] == node).all()
            counts = np.bincount(y[own], weights[own], classes)[order]
            assert model._model.tree.counts[node] == pytest.approx(counts / weights.mean())
        else:
            assert depth < most_depth
            assert least <= left.sum() <= len(own) - least
            assert gini(y[own], weights[own], left) == min(indices)


@pytest.mark.parametrize(("values", "classes"), [(13, 2), (10, 4)])
def test_the_best_subset_of_many_values_is_found(values, classes):
    rng = np.random.default_rng(values)
    codes, y = rng.integers(0, values, 300), rng.integers(0, classes, 300)
    X, ones = pd.DataFrame({"code": codes.astype(str)}), np.ones(len(y), int)
    model = SprintClassifier(prune=False, max_depth=1).fit(X, y)
    sides = [side for side in every_split(codes * 1.0, True)[::2] if side[0] and not side.all()]
    assert gini(y, ones, model.apply(X) == 1) == min(gini(y, ones, side) for side in sides)


def test_the_greedy_search_groups_many_values_by_class():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 60, 5_000)
    y = np.where(codes % 2, rng.integers(0, 2, len(codes)), rng.integers(2, 5, len(codes)))
    X = pd.DataFrame({"code": codes.astype(str)})
    leaves = SprintClassifier(max_depth=1).fit(X, y).apply(X)
    assert len(set(zip(leaves, codes % 2, strict=True))) == 2


@pytest.mark.parametrize("classes", [2, 5])
def test_numeric_splits_are_scikit_learns_unless_they_tie(classes):
    rng = np.random.default_rng(classes)
    # Multiples of 1/1024 and their midpoints survive scikit-learn's float32.
    X = rng.integers(0, 2**16, (3_000, 5)) / 1024
    y = (X[:, 0] + X[:, 1] + rng.normal(0, 8, len(X))).astype(int) // 16 % classes
    model, same = SprintClassifier(prune=False).fit(X, y), 0
    for node, _, rows, _, left in nodes_with_rows(model, X):
        if left is not None:
            ours = model._model.tree.tests[node]
            theirs = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X[rows], y[rows]).tree_
            if (ours["feature"], ours["threshold"]) == (theirs.feature[0], theirs.threshold[0]):
                same += 1
            else:
                other, ones = X[rows, theirs.feature[0]] <= theirs.threshold[0], np.ones(len(rows))
                assert gini(y[rows], ones, left) == gini(y[rows], ones, other)
    assert same > 150


def test_splits_that_gain_nothing_keep_the_tree_shallow():
    X, y = np.repeat(np.arange(4_096.0), 2)[:, None], np.tile([0, 1], 4_096)
    assert SprintClassifier(prune=False).fit(X, y)._model.summary()["depth"] == 12
