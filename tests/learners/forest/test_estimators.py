import doctest
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import cross_val_score

from stormtree import ForestClassifier, ForestRegressor, load
from stormtree.base.errors import StormtreeError
from stormtree.base.packing import pack, unpack
from stormtree.data.generators import generate
from stormtree.data.samples import Samples
from stormtree.estimators import forest
from stormtree.learners.forest.cart import Sample, TreeParams, grow, new_workspace
from stormtree.learners.forest.learner import Learner
from stormtree.learners.prequential import Prequential
from stormtree.trees.binning import SAMPLE
from support import in_process, in_process_json, mixed_table


def friedman(rows, **options):
    X = pd.DataFrame(next(generate("friedman", rows, **options)))
    return X, X.pop("y").to_numpy()


def test_the_docstring_examples_run():
    assert tuple(doctest.testmod(forest)) == (0, 5)


@given(st.integers(0, 10**6), st.booleans())
def test_the_root_has_the_split_that_brute_force_finds(seed, regression):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 12, (3, 40)).astype(float), rng.integers(1, 4, 40) * 1.0
    values[:, :12] = np.arange(12)  # Each column now has the same number of thresholds to try.
    targets = rng.normal(size=40) if regression else rng.integers(0, 3, 40) * 1.0
    outputs = targets[:, None] if regression else np.eye(3)[targets.astype(int)]

    def impurity(left):
        return sum(
            weights[side]
            @ np.square(outputs[side] - np.average(outputs[side], 0, weights[side])).sum(1)
            for side in (left, ~left)
        )

    sample = Sample(values, targets, np.zeros(3, bool), np.arange(1, 4) / 3, regression)
    work = new_workspace(sample, 3, outputs.shape[1])
    grow(work, sample, TreeParams(3, SAMPLE, 2), weights, seed, np.zeros(3))
    chosen = values[work.tests[0]["feature"]] <= work.tests[0]["threshold"]
    best = min(impurity(column <= edge) for column in values for edge in range(11))
    assert impurity(chosen) == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(("table", "least"), [(load_iris, 0.9), (load_digits, 0.9)])
def test_a_small_table_is_learned_well(table, least):
    assert cross_val_score(ForestClassifier(), *table(return_X_y=True), cv=3).mean() > least


def test_the_one_useful_column_is_found_with_one_feature_per_split():
    X = np.random.default_rng(6).random((8_000, 30))
    y = X[:, -1] > 0.5
    model = ForestClassifier(features=1).fit(X[:6_000], y[:6_000])
    assert model.score(X[6_000:], y[6_000:]) > 0.97
    assert model.feature_importances_.argmax() == 29


def test_importances_name_the_columns_that_decide_now():
    X, y = friedman(20_000, drift_every=10_000)
    model = ForestRegressor()
    for rows, deciding in ((slice(10_000), range(5)), (slice(10_000, None), range(3, 8))):
        shares = model.partial_fit(X[rows], y[rows]).feature_importances_
        assert shares.sum() == pytest.approx(1)
        assert set(np.argsort(shares)[-5:]) == set(deciding)


def test_a_drifting_number_is_followed_from_the_first_rows():
    X, y = friedman(15_000)
    predictions = ForestRegressor().test_then_train(X, y)
    assert np.isnan(predictions[0])
    assert predictions[1] == y[0]
    errors = np.abs(predictions - y)
    assert errors[200:500].mean() < 0.75 * np.abs(y - y.mean()).mean()
    assert errors[-1_500:].mean() < 1.8


def test_a_target_that_is_noise_keeps_the_trees_tiny():
    rng = np.random.default_rng(0)
    model = ForestRegressor().fit(rng.random((30_000, 5)), rng.normal(size=30_000))
    assert len(model.rules()) <= 3 * 32
    assert "chance" in model._model.summary()["unsplit"]


def test_a_regressor_learns_the_same_row_by_row_as_in_batches(tmp_path):
    X, y = friedman(1_500)
    single, predictions = ForestRegressor(period=500), []
    for record, label in zip(X.to_dict("records"), y, strict=True):
        predictions.append(single.predict_one(record))
        single.learn_one(record, label)
    batch = clone(single)
    assert predictions == [0, *batch.test_then_train(X, y)[1:]]
    single.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (type(loaded), loaded.fingerprint_) == (ForestRegressor, batch.fingerprint_)


@pytest.mark.parametrize(("low", "high"), [(-1e100, 1e100), (1e9, 1e9 + 1e-3), (0, 1e-100), (7, 7)])
def test_extreme_targets_are_told_apart(low, high):
    X = np.random.default_rng(0).integers(0, 2, (3_000, 1))
    model = ForestRegressor()
    assert np.isfinite(model.test_then_train(X, np.where(X[:, 0], high, low))[1:]).all()
    tolerance = (high - low) / 100 + 1e-14 * abs(high)
    np.testing.assert_allclose(model.predict([[0], [1]]), [low, high], rtol=0, atol=tolerance)


@pytest.mark.parametrize(("label", "cause"), [("much", "not a number"), (np.inf, "the limit is")])
def test_a_bad_regression_label_changes_nothing(label, cause):
    model = ForestRegressor().fit([{"x": 1}], [1.5])
    before = model.fingerprint_
    with pytest.raises(StormtreeError, match=cause):
        model.learn_one({"x": 2}, label)
    assert model.fingerprint_ == before


def test_recent_labels_help_only_when_they_come_at_once():
    rng = np.random.default_rng(0)
    X, y = rng.random((10_000, 2)), np.repeat(rng.integers(0, 2, 1_000), 10)
    at_once, late = (
        np.mean(ForestClassifier(recency=True).test_then_train(X, y, delay) == y)
        for delay in (0, 100)
    )
    assert at_once > 0.9
    assert late < 0.6


@pytest.mark.parametrize("delay", [0, 40])
def test_the_probabilities_behind_the_predictions_are_kept(delay):
    X, y = mixed_table(1_000)
    model = ForestClassifier().fit(X[:100], y[:100])
    run = Prequential(model._model, delay, probabilities=True)
    for part in (slice(100, 120), slice(120, None)):
        for _, predictions, shares in run.step(
            Samples(X[part]).rows(model._model.codebook.schema, y[part])
        ):
            assert (shares.argmax(axis=1) == predictions).all()
            np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)


def test_a_class_weight_raises_the_probability_of_its_class():
    X, y = np.zeros((2_000, 1)), ["a", "a", "b", "a"] * 500
    assert ForestClassifier(classweights={"b": 9}).fit(X, y).predict(X[:1]) == "b"


def test_the_seed_changes_the_trees():
    X, y = mixed_table(500)
    assert ForestClassifier().fit(X, y).rules() != ForestClassifier(seed=1).fit(X, y).rules()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("ensemble", 0, "nodes", 0), 10**6),
        (("ensemble", 2, "left", 0), 0),
        (("ensemble", 2, "right", 0), 60_000),
        (("ensemble", 2, "feature", 0), 3),
        (("buffer", 0, 1, 0), -5),
        (("buffer", 1, "target", 0), 2),
        (("history", 0, "outputs", 0), 9),
        (("history", 0, "intervals", 0), 10**6),
        (("history", 0, "period_end", 0), 0),
        (("request", 0, 0, 1, 0), 10**6),
        (("request", 0, 1, 0), -1),
        (("request", 0, 2, 1), False),
        (("request", 5), 5),
        (("request", 9), 0),
        (("request", 12), 10**9),
    ],
)
def test_a_stored_forest_with_an_index_out_of_bounds_is_refused(path, value):
    parts = unpack(pack(ForestClassifier(period=500).fit(*mixed_table(600))._model.to_parts()))
    Learner.from_parts(parts)
    place = parts
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    with pytest.raises(ValueError, match=r"points outside|do not fit"):
        Learner.from_parts(parts)


def test_the_commands_learn_show_and_predict_a_number(tmp_path):
    file, saved = tmp_path / "rows.csv", tmp_path / "model"
    file.write_text(in_process("generate", "friedman", "--rows", 3_000))
    X, y = friedman(3_000)
    local = ForestRegressor(trees=5)
    error = np.abs(np.nan_to_num(local.test_then_train(X, y)) - y).mean()
    options = file, "--learner", "forest", "--set", "trees=5"
    assert in_process_json("evaluate", *options)["mae"] == pytest.approx(error, rel=1e-2)
    assert in_process_json("train", *options, "--save", saved)["fingerprint"] == local.fingerprint_
    assert len(json.loads(in_process("show", saved, "--format", "json"))["roots"]) == 5
    first = in_process("predict", saved, file, "--explain").splitlines()[1]
    assert float(first.split(",")[0]) == pytest.approx(local.predict(X[:1])[0], rel=1e-4)
    assert "of the vote): if " in first
