"""The paper's steps, and what the default adds to them."""

import numpy as np
import pandas as pd
import pytest

from stormtree import ForestClassifier, ForestRegressor
from stormtree.data.generators import generate
from stormtree.learners.forest.ensemble import route
from stormtree.learners.forest.growing import grow_candidates, slowest_first
from stormtree.learners.forest.renewal import replace_trees
from stormtree.learners.forest.settings import SELECTIONS
from stormtree.trees.predictor import Predictor
from support import mixed_table

PAPER = {"rule": "paper", "trees": 10, "period": 1_000, "lag": 0}


def stream(name, rows, **options):
    X = pd.concat(map(pd.DataFrame, generate(name, rows, **options)), ignore_index=True)
    return X, X.pop(X.columns[-1]).to_numpy()


def serials(model):
    return set(model._model.ensemble.members["serial"].tolist())


def each_tree(model, X):
    """Every tree's own class code or number, as (trees, rows)."""
    whole = model._model.predictor()
    values = np.ascontiguousarray(X.to_numpy().T)
    answers = np.array(
        [
            Predictor(whole.codebook, whole.tree, None, root[None]).answer_values(values)[0]
            for root in whole.roots
        ]
    )
    return answers[..., 0] if whole.codebook.schema.regression else answers.argmax(axis=2)


def codes(model, y):
    return np.array([model._model.codebook.classes.index(label) for label in y])


@pytest.mark.parametrize("threshold", [0, 0.4])
def test_the_papers_rule_votes_by_majority_and_stores_only_rows_of_low_margin(threshold):
    X, y = stream("rbf", 1_900, drift_every=0)
    model = ForestClassifier(**PAPER, selection="buffer", margin=threshold).partial_fit(
        X[:1_000], y[:1_000]
    )
    votes = (each_tree(model, X[1_000:])[..., None] == np.arange(5)).sum(axis=0)
    shares = model._model.answer(np.ascontiguousarray(X[1_000:].to_numpy().T))
    np.testing.assert_allclose(shares, votes / 10)
    own = np.arange(5) == codes(model, y[1_000:])[:, None]
    margins = (votes[own] - (votes * ~own).max(axis=1)) / 10
    _, records = model.partial_fit(X[1_000:], y[1_000:])._model.buffer.rows()
    assert 0 < len(records) < 600
    assert records["row"].tolist() == (1_000 + np.flatnonzero(margins <= threshold)).tolist()


@pytest.mark.parametrize("prune", [0, 0.2, 1])
def test_the_share_of_hard_rows_decides_how_many_of_the_worst_trees_are_replaced(prune):
    X, y = stream("hyperplane", 2_000)
    model = ForestClassifier(**PAPER, prune=prune).partial_fit(X[:1_000], y[:1_000])
    old = model._model.ensemble.members["serial"].copy()
    right = each_tree(model, X[1_000:]) == codes(model, y[1_000:])
    hard_share = np.mean(right.mean(axis=0) <= 0.5)
    stayed = np.isin(old, list(serials(model.partial_fit(X[1_000:], y[1_000:]))))
    assert len(serials(model)) == 10
    assert (~stayed).sum() == np.ceil(10 * min(prune, hard_share))
    assert right[~stayed].sum(axis=1).max(initial=0) <= right[stayed].sum(axis=1).min()
    assert model._model.summary()["stored_rows"] == 0


def test_the_papers_regression_drops_the_trees_that_differ_most_from_the_mean():
    X, y = stream("friedman", 2_000)
    model = ForestRegressor(**PAPER, prune=0.3, margin=1).partial_fit(X[:1_000], y[:1_000])
    old, answers = model._model.ensemble.members["serial"].copy(), each_tree(model, X[1_000:])
    np.testing.assert_allclose(model.predict(X[1_000:]), answers.mean(axis=0))
    spread = (answers - answers.mean(axis=0)).std(axis=1)
    model.partial_fit(X[1_000:], y[1_000:])
    assert set(old) - serials(model) == set(old[np.argsort(spread)[-3:]])


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_best_candidates_by_each_measure_join(selection):
    X, y = stream("hyperplane", 2_000)
    options = PAPER | {"lag": 10, "candidates": 4, "selection": selection}
    forest = ForestClassifier(**options).partial_fit(X, y)._model
    request, sample = forest.request, forest.request.sample
    candidates = list(grow_candidates(request, slowest_first(request)))
    assert len(request.hard) == (1_000 if selection == "period" else request.hard.sum())
    for tree in candidates:
        found = np.empty((1, len(sample.targets)), np.int32)
        route(tree.tests[None], tree.subsets[None], sample.values, 0, found)
        right = tree.leaves[found[0], 1:].argmax(axis=1) == sample.targets
        margins = 2.0 * right - 1
        expected = (
            margins.mean() / max(margins.var(), 1e-9) if selection == "margin" else right.mean()
        )
        assert tree.score == pytest.approx(expected)
    replace_trees(forest, request, candidates)
    joined = forest.ensemble.members["serial"]
    scores = np.array([tree.score for tree in candidates])
    chosen = np.isin([tree.serial for tree in candidates], joined)
    assert 4 * chosen.sum() == len(candidates) > 0
    assert scores[chosen].min() >= scores[~chosen].max()


@pytest.mark.parametrize("threads", [1, 2])
def test_new_trees_join_exactly_lag_rows_after_the_period(threads):
    X, y = stream("sea", 2_300, drift_every=0)
    model = ForestClassifier(period=1_000, lag=300, n_jobs=threads).partial_fit(
        X[:2_000], y[:2_000]
    )
    before = serials(model)
    assert serials(model.partial_fit(X[2_000:-1], y[2_000:-1])) == before
    assert len(serials(model.partial_fit(X[-1:], y[-1:])) - before) == 16


def test_the_default_does_not_learn_the_noise_that_the_papers_rule_does():
    X, y = stream("sea", 30_000, drift_every=0)
    by_the_paper = ForestClassifier(rule="paper", period=2_000, selection="buffer")
    default, paper = (
        np.mean((model.test_then_train(X, y) == y)[-10_000:])
        for model in (ForestClassifier(), by_the_paper)
    )
    assert default > 0.875
    assert paper < default - 0.02


def test_weights_undo_the_bias_to_hard_rows():
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < 0.1
    buffer = ForestClassifier().partial_fit(np.zeros((len(y), 1)), y)._model.buffer
    _, records = buffer.rows()
    rare = y[records["row"]]
    assert len(records) == 3_000
    assert rare.mean() > 0.17
    assert np.average(rare, weights=buffer.weights(records)) == pytest.approx(0.1, abs=0.015)


def test_a_drift_is_detected_once_and_accuracy_soon_recovers():
    X, y = mixed_table(24_000, drift_at=20_500)
    model = ForestClassifier().partial_fit(X[:22_000], y[:22_000])
    assert model._model.summary()["drifts"] == 1
    assert model.score(X[22_000:], y[22_000:]) > 0.92


@pytest.mark.parametrize("trees", [5, 50])
def test_a_retuned_forest_has_its_new_size_after_the_next_renewal(trees):
    X, y = mixed_table(5_000)
    model = (
        ForestClassifier()
        .partial_fit(X[:3_500], y[:3_500])
        .set_params(trees=trees, period=500, prune=0)
    )
    assert len(serials(model.partial_fit(X[3_500:], y[3_500:]))) == trees
    assert model.score(X, y) > 0.92
