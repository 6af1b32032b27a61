"""Once dirt or a dead category has passed, an old model is as good as a fresh one."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.jobs.serving.thresholds import positive_class
from stormtree.trees.predictor import Predictor

small_forest = partial(ForestClassifier, trees=4)
for_each_classifier = pytest.mark.parametrize("new", [PHTClassifier, small_forest])


def merchants(numbers):
    return pd.DataFrame({"merchant": np.char.add("m", numbers.astype(str))})


def halves(rows, seed=0):
    X = np.random.default_rng(seed).random((rows, 2))
    return X, np.where(X[:, 0] > 0.5, "yes", "no").astype(object)


@for_each_classifier
def test_categories_that_come_and_go_are_learned_for_ever(new):
    rng = np.random.default_rng(0)
    merchant = np.arange(120_000) // 20 + rng.integers(0, 300, 120_000)
    y = rng.random(7_000)[merchant] > 0.5
    right = new().test_then_train(merchants(merchant), y, delay=10) == y
    assert right[-20_000:].mean() > 0.96  # A twentieth of the rows bring a new merchant.


def test_codes_go_to_the_frequent_categories_and_come_back_from_dead_ones():
    """A group tells only the usual class, so this concept needs codes."""
    rng, model = np.random.default_rng(0), PHTClassifier(windowsize=30_000)
    model.partial_fit(merchants(np.arange(5_000) + 10**6).assign(x=0.5), rng.random(5_000) < 0.5)
    for generation in range(12):
        merchant = 100 * generation + rng.integers(0, 100, 50_000)
        X = merchants(merchant).assign(x=rng.random(len(merchant)))
        y = (X.x > 0.5) ^ (merchant % 3 == 0)
        model.partial_fit(X, y)
        assert model.score(X, y) > 0.97
    codes = model._model.codebook.categories[0]
    assert "m1100" in codes
    assert not {"m0", "m1000000"} & codes.keys()
    assert max(codes.values()) < 800
    assert model._model.summary()["depth"] < 30


@for_each_classifier
def test_a_long_tail_is_used_down_to_categories_that_came_once(new, tmp_path):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 100_001)
    merchant = rng.choice(len(shares), 110_000, p=shares / shares.sum())
    X, y = merchants(merchant), rng.random(len(shares))[merchant] > 0.5
    model = new().partial_fit(X[:100_000], y[:100_000])
    once = np.bincount(merchant[:100_000], minlength=len(shares))[merchant[100_000:]] == 1
    assert model.score(X[100_000:][once], y[100_000:][once]) > 0.85
    model.save(tmp_path / "model")
    assert (load(tmp_path / "model").predict_proba(X[-500:]) == model.predict_proba(X[-500:])).all()
    assert any("% towards " in rule for rule in model.rules())


def test_a_long_tail_tells_a_number():
    rng = np.random.default_rng(0)
    merchant = rng.integers(0, 3_000, 50_000)
    X, y = merchants(merchant), 100 + 10 * rng.normal(size=3_000)[merchant]
    assert ForestRegressor(trees=4).partial_fit(X, y).score(X, y) > 0.95


@for_each_classifier
def test_a_long_tail_follows_a_drift(new):
    rng, model = np.random.default_rng(0), new()
    for rows in (60_000, 15_000):
        merchant = rng.integers(0, 1_000, rows)
        X, y = merchants(merchant), rng.random(1_000)[merchant] > 0.5
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.95


def test_a_column_of_ids_takes_little_memory():
    X, y = halves(100_000)
    model = PHTClassifier().partial_fit(merchants(np.arange(len(y))).assign(x=X[:, 0]), y)
    assert model._model.codebook.hashed[0].keys.size <= 4_096


@pytest.mark.parametrize("new", [partial(PHTClassifier, windowsize=50_000), small_forest])
@pytest.mark.parametrize("repeats", [1, 3])
def test_junk_labels_take_few_codes_and_give_them_back(new, repeats):
    X, y = halves(140_000)
    y[2_000 : 2_000 + 1_500 * repeats] = [f"junk{i // repeats}" for i in range(1_500 * repeats)]
    y[20_000:][X[20_000:, 1] > 0.7] = "new"
    model = new().partial_fit(X[:30_000], y[:30_000])
    assert len(model.classes_) < 20 * repeats
    assert model._model.rows + model._model.summary()["rows_with_stray_label"] == 30_000
    model.partial_fit(X[30_000:], y[30_000:])
    assert model.classes_.tolist() == ["new", "no", "yes"]
    assert model.score(X[-5_000:], y[-5_000:]) > 0.97


def test_classes_may_come_and_go_beyond_the_limit_on_those_alive():
    rng = np.random.default_rng(0)
    y = np.arange(180_000) // 150 + rng.integers(0, 3, 180_000)
    model = PHTClassifier(windowsize=2_000, leaves="majority", nmin=10**6)
    for part in np.split(y, 18):
        model.partial_fit(np.zeros((len(part), 1)), part)
    assert y.max() in model.classes_
    assert len(model.classes_) < 1_000 < y.max()


def test_a_rare_class_and_one_that_pauses_stay():
    X, y = halves(400_000)
    y[::90_000], y[100:200] = "rare", "seasonal"
    model = PHTClassifier(windowsize=1_000).partial_fit(X, y)
    assert {"rare", "seasonal"} < set(model.classes_)


@for_each_classifier
def test_a_target_of_ids_is_refused(new):
    X, _ = halves(3_000)
    with pytest.raises(StormtreeError, match="more than 1,000 classes; is it the right column"):
        new().partial_fit(X, np.arange(len(X)).astype(str))
    model = new()
    with pytest.raises(StormtreeError, match="more than 1,000 classes"):
        [model.learn_one({"x": 1.0}, f"id{number}") for number in range(1_100)]


@for_each_classifier
@pytest.mark.parametrize("rows", [[0], [50], [5_000], range(300, 310), range(7, 20_000, 1_000)])
@pytest.mark.parametrize("weight", [1e5, 1e12, 1e300])
def test_absurd_weights_do_not_end_learning(new, rows, weight):
    X, _ = halves(20_000)
    y, weights = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.8), np.ones(len(X))
    weights[rows if weight > 1e5 else rows[0]] = weight
    assert new().partial_fit(X, y, sample_weight=weights).score(X, y) > 0.95


def test_a_great_weight_that_recurs_is_believed():
    y = np.arange(60_000) % 1_000 == 999
    model = PHTClassifier(leaves="majority", detection="off")
    model.partial_fit(np.zeros((len(y), 1)), y, sample_weight=np.where(y, 3_000, 1))
    assert model.predict_proba([[0.0]])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("rows", [[0], [2], [10], [900], range(900, 910), range(900, 960)])
@pytest.mark.parametrize("wild", [1e4, -1e12])
def test_wild_targets_do_not_spoil_the_answers_after_them(rows, wild):
    X, _ = halves(2_000)
    y = 10 + 5 * X[:, 0]
    y[rows] = wild
    errors = abs(ForestRegressor(trees=4).test_then_train(X, y) - y)
    assert errors[max(rows[-1] + 2, 33) :].mean() < 0.5


@pytest.mark.parametrize("level", [1e3, 1e9])
def test_a_new_level_is_learned(level):
    X, _ = halves(5_000)
    y = X[:, 0] + np.where(np.arange(len(X)) > 2_000, level, 0)
    model = ForestRegressor(trees=4).partial_fit(X, y)
    assert model.predict(X[-500:]) == pytest.approx(y[-500:], rel=0.02)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_rare_large_outcome_is_learned(noise):
    X, _ = halves(15_000)
    y = np.where(X[:, 0] > 0.995, 2_000, noise * X[:, 1])
    assert ForestRegressor(trees=8).partial_fit(X, y).predict([[0.999, 0.5]]) > 1_500


@for_each_classifier
def test_fit_lists_junk_labels_without_learning_them(new):
    X, y = halves(20_000)
    y[5_000::10] = [f"junk{number}" for number in range(1_500)]
    model = new().fit(X, y)
    assert len(model.classes_) == 1_502
    assert len(model._model.codebook.classes) < 10
    assert model.score(X[:5_000], y[:5_000]) > 0.97


@for_each_classifier
def test_a_threshold_is_never_about_a_junk_label(new):
    X, _ = halves(5_000)
    y = np.where(X[:, 0] > 0.9, "fraud", "fine").astype(object)
    y[4_000] = "fien"
    snapshot = Predictor.from_parts(new().partial_fit(X, y)._model.predictor().to_parts())
    assert snapshot.codebook.classes[-1] == "fien"
    assert snapshot.codebook.classes[positive_class(snapshot, None)] == "fraud"
