"""One model gives one answer, unless it is asked to use the labels just seen."""

import numpy as np
import pandas as pd
import pytest

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier
from support import in_process_json


def runs(rows=4_000):
    """Labels come in runs, so the last one says much, and the column nothing."""
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.random(rows)}), (rng.random(rows) < 0.05).cumsum() % 2


@pytest.mark.parametrize("kind", [PHTClassifier, ForestClassifier])
def test_probabilities_of_one_row_are_those_of_a_table(kind):
    X, y = runs()
    model = kind().partial_fit(X, y)
    single = [model.predict_proba_one(row) for row in X[:50].to_dict("records")]
    table = model.predict_proba(X[:50])
    np.testing.assert_allclose(pd.DataFrame(single)[model.classes_], table, atol=1e-12)
    assert model.set_params(recency=True).predict_proba_one({"x": X.x[0]})[y[-1]] > 0.8
    assert (model.predict_proba(X[:50]) == table).all()


@pytest.mark.parametrize("kind", [PHTClassifier, ForestClassifier, ForestRegressor])
def test_recency_changes_the_answers_and_not_the_model(kind):
    X, y = runs()
    plain, recent = kind(), kind(recency=True)
    errors = [abs(model.test_then_train(X, y)[1:] - y[1:]).mean() for model in (plain, recent)]
    assert errors[1] < 0.15 < 0.3 < errors[0]
    assert plain.fingerprint_ == recent.fingerprint_


@pytest.mark.parametrize("learner", ["pht", "forest"])
def test_evaluate_sets_apart_the_rows_before_any_label(learner, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n" + "1,same\n" * 300)
    scores = in_process_json("evaluate", path, "--learner", learner, "--delay", 100)
    assert (scores["rows"], scores["rows_before_first_label"], scores["accuracy"]) == (300, 101, 1)
    assert scores["repeat_last_label"] == 1


def test_junk_labels_keep_no_later_class_from_being_scored(tmp_path):
    X, _ = runs(30_000)
    y = np.where(X.x > 0.5, "yes", "no").astype(object)
    y[2_000:4_000] = [f"junk{number}" for number in range(2_000)]
    y[10_000:][X.x[10_000:] > 0.8] = "new"
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    scores = in_process_json("evaluate", tmp_path / "rows.csv")
    assert scores["classes"]["new"]["recall"] > 0.8
    assert scores["classes"]["new"]["pr_auc"] > 0.9
    assert len(scores["classes"]) <= 32
    assert scores["pr_auc_class"] == "new"
