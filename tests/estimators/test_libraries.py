"""The estimators among scikit-learn's, River's, Polars's and Arrow's own tools."""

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
def test_scikit_learns_checks_pass(estimator):
    in_order = {"check_sample_weight_equivalence_on_dense_data": "it depends on the rows' order"}
    check_estimator(
        estimator(), expected_failed_checks={} if estimator is SprintClassifier else in_order
    )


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
