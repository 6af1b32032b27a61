"""The estimators among scikit-learn's, River's, Polars's and Arrow's own tools."""

import inspect
import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from river import evaluate, metrics
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier, SprintClassifier
from support import mixed_table

ESTIMATORS = [PHTClassifier, SprintClassifier, ForestClassifier, ForestRegressor]


def table_for(estimator, rows):
    X, y = mixed_table(rows)
    return X, (y == "yes") * 10.5 if estimator is ForestRegressor else y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks_pass_except_that_a_stream_has_an_order(estimator, monkeypatch):
    """This is the claim in docs/usage.md. No check is excused or skipped."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    results = check_estimator(estimator(), on_fail=None)
    not_passed = {r["check_name"]: r["status"] for r in results if r["status"] != "passed"}
    equivalence = {"check_sample_weight_equivalence_on_dense_data": "failed"}
    assert not_passed == ({} if estimator is SprintClassifier else equivalence)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_weight_of_zero_leaves_a_row_out(estimator):
    X, y = table_for(estimator, 2_000)
    kept = np.arange(len(X)) % 3 > 0
    weighted = estimator().fit(X, y, sample_weight=kept)
    assert weighted.fingerprint_ == estimator().fit(X[kept], y[kept]).fingerprint_


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_docstring_names_every_parameter(estimator):
    documented = ForestClassifier if estimator is ForestRegressor else estimator
    names = re.findall(r"^ +([\w, ]+):", inspect.getdoc(documented), re.MULTILINE)
    assert set(", ".join(names).split(", ")) == estimator().get_params().keys()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_pipelines_searches_and_folds_take_every_kind_of_table(estimator):
    X, y = table_for(estimator, 2_000)
    pipeline = make_pipeline(FunctionTransformer(), estimator())
    tables = X, pl.from_pandas(X), pa.Table.from_pandas(X)
    scores = [cross_val_score(pipeline, table, y, cv=2, error_score="raise") for table in tables]
    assert (np.array(scores) == scores[0]).all()
    assert scores[0].min() > 0.6
    search = GridSearchCV(estimator(), {"n_jobs": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(tables[1], y).best_score_ == scores[0].mean()


@pytest.mark.parametrize("estimator", [PHTClassifier, ForestClassifier, ForestRegressor])
@pytest.mark.parametrize("delay", [None, 10])
def test_river_scores_the_stream_learners(estimator, delay):
    X, y = table_for(estimator, 2_000)
    metric = metrics.R2() if estimator is ForestRegressor else metrics.Accuracy()
    stream = zip(X.to_dict("records"), y.tolist(), strict=True)
    assert evaluate.progressive_val_score(stream, estimator(), metric, delay=delay).get() > 0.6
