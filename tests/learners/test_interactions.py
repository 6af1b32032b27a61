"""Concepts in which no single column says anything, for every learner."""

import pickle

import numpy as np
import pandas as pd
import pytest

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier, SprintClassifier

LEARNERS = [PHTClassifier, ForestClassifier, SprintClassifier]
ROWS, HELD_OUT = 12_000, 1_000


def categories(codes):
    return pd.DataFrame(codes).add_prefix("c").astype("category")


def concept(name, rows=ROWS + HELD_OUT):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 100 if name == "wide" else 20))
    high = X > 0.5
    match name:
        case "balanced":
            X = np.resize([[0.0, 0], [0, 1], [1, 0], [1, 1]], (rows, 2))
            return X, X.sum(axis=1).astype(int) % 2
        case "wide":
            return X, (high[:, 7] ^ high[:, 93]) * 1
        case "categories":
            codes = (X[:, :8] * 12).astype(int)
            return categories(codes), codes[:, :2].sum(axis=1) % 2
        case "parity of 3":
            return X, high[:, :3].sum(axis=1) % 2
        case "parity of 4":
            return high * 1.0, high[:, :4].sum(axis=1) % 2
        case "checkerboard":
            return X, (X[:, :2] * 4).astype(int).sum(axis=1) % 2
        case "modulo 3":
            return np.floor(X * 3), (X[:, :2] * 3).astype(int).sum(axis=1) % 3
        case "deep":
            return X, np.where(high[:, 2] & high[:, 3], high[:, 0] ^ high[:, 1], high[:, 2]) * 1
        case "drift":
            return X, np.where(np.arange(rows) < rows // 2, high[:, 5], high[:, 0] ^ high[:, 1]) * 1


def learned(learner, X, y):
    return getattr(learner, "partial_fit", learner.fit)(X, y)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "name",
    [
        "balanced", "wide", "categories", "parity of 3", "parity of 4", "checkerboard", "modulo 3",
        "deep",
    ],
)  # fmt: skip
def test_an_interaction_is_learned_through_label_noise(learner, name):
    X, y = concept(name)
    flipped = np.random.default_rng(1).random(ROWS) < (0 if name == "balanced" else 0.05)
    model = learned(learner(), X[:ROWS], np.where(flipped, y.max() - y[:ROWS], y[:ROWS]))
    assert model.score(X[ROWS:], y[ROWS:]) > 0.95


@pytest.mark.parametrize("learner", LEARNERS[:2])
def test_an_interaction_after_a_drift_is_learned_alike_in_any_batches_and_threads(learner):
    X, y = concept("drift")
    whole, parts = learner().partial_fit(X[:ROWS], y[:ROWS]), learner(n_jobs=2)
    for rows in np.array_split(np.arange(ROWS), 13):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(X[rows], y[rows])))
    assert whole.score(X[ROWS:], y[ROWS:]) > 0.95
    assert whole.fingerprint_ == parts.fingerprint_


@pytest.mark.parametrize("learner", LEARNERS)
def test_noise_leaves_the_trees_tiny(learner):
    X, y = concept("parity of 3")
    model = learned(learner(), X[:, 3:], y)
    summary = model._model.summary()
    assert summary["leaves"] <= (10 * summary["trees"] if "trees" in summary else 1)


@pytest.mark.parametrize("preset", ["vfdt", "cvfdt"])
def test_the_published_trees_judge_attributes_one_at_a_time(preset):
    assert len(PHTClassifier(preset).partial_fit(*concept("balanced")).rules()) == 1


def test_the_forest_learns_a_sign_that_three_of_many_numbers_decide():
    X = np.random.default_rng(0).normal(size=(7_000, 80))
    y = 10 * np.sign(X[:, :3].prod(axis=1)) + X[:, 3]
    assert ForestRegressor().partial_fit(X[:6_000], y[:6_000]).score(X[6_000:], y[6_000:]) > 0.8
