"""`fit` takes a table as one sample, and `partial_fit` as a stream."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_circles, make_friedman1
from sklearn.model_selection import cross_val_score

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier
from support import mixed_table

CLASSIFIERS = [PHTClassifier, ForestClassifier]


@pytest.mark.parametrize("new", CLASSIFIERS)
def test_a_small_table_is_learned(new):
    for X, y in (load_iris(return_X_y=True), make_circles(150, factor=0.5, random_state=0)):
        assert cross_val_score(new(), X, y, cv=3).mean() > 0.92
    X, y = [[0], [1], [2], [3]], ["a", "b", "c", "a"]
    assert new().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("new", CLASSIFIERS)
def test_names_in_a_small_table_are_not_learned_by_heart(new):
    X, y = mixed_table(1_500)
    X["name"] = [f"person {number // 2}" for number in range(len(X))]
    model = new().fit(X[:300], y[:300])
    assert not any("name" in rule for rule in model.rules())
    assert model.score(X[300:], y[300:]) > 0.88


@pytest.mark.parametrize("new", CLASSIFIERS)
@pytest.mark.parametrize("by", ["y", "amount", "colour"])
def test_a_sorted_table_is_learned_whole(new, by):
    X, y = mixed_table(12_000)
    table = X.assign(y=y).sort_values(by, ascending=by != "amount")
    y = table.pop("y")
    model = new().fit(table, y)
    assert model.score(table, y) > 0.93
    assert model.fingerprint_ == new().fit(table.to_dict("records"), list(y)).fingerprint_
    assert model.fingerprint_ != new().partial_fit(table, y).fingerprint_


@pytest.mark.parametrize("rows", [400, 12_000])
def test_a_table_sorted_by_its_number_is_learned_whole(rows):
    X, y = make_friedman1(rows + 1_000, 5, random_state=0)
    order = y[:rows].argsort()
    assert ForestRegressor().fit(X[order], y[order]).score(X[rows:], y[rows:]) > 0.7


@pytest.mark.parametrize("new", CLASSIFIERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_table_in_no_order_gives_the_model_of_its_stream(new, seed):
    X, y = mixed_table(1_000, seed)
    assert new().fit(X, y).fingerprint_ == new().partial_fit(X, y).fingerprint_


@pytest.mark.parametrize("new", CLASSIFIERS)
def test_every_label_is_a_class_even_if_rare_or_weightless(new):
    X, y = mixed_table(3_000)
    y, weights = pd.Series(y), np.ones(len(y))
    y[2_000:2_050], weights[2_000] = [f"rare {number}" for number in range(50)], 0
    model = new().fit(X, y, sample_weight=weights)
    assert model.classes_.tolist() == sorted(set(y))
    assert model.predict_proba(X[:1]).shape == (1, 52)
    assert model.predict_proba_one({"amount": 0.5}).keys() == set(y)
