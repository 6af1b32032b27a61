"""The estimators among scikit-learn's, River's, Polars's and Arrow's own tools."""

import inspect
import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from river import checks, ensemble, evaluate, feature_extraction, metrics, multiclass, preprocessing
from sklearn import ensemble as sklearn_ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier, SprintClassifier
from support import mixed_table

ESTIMATORS = [PHTClassifier, SprintClassifier, ForestClassifier, ForestRegressor]
STREAM_ESTIMATORS = [PHTClassifier, ForestClassifier, ForestRegressor]


def table_for(estimator, rows):
    X, y = mixed_table(rows)
    return X, (y == "yes") * 10.5 if estimator is ForestRegressor else y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks_pass_except_that_a_weight_is_no_repetition(estimator, monkeypatch):
    """This is the claim in docs/usage.md. No check is excused or skipped."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    results = check_estimator(estimator(), on_fail=None)
    not_passed = {r["check_name"]: r["status"] for r in results if r["status"] != "passed"}
    forms = "dense", "sparse"
    equivalence = {f"check_sample_weight_equivalence_on_{form}_data": "failed" for form in forms}
    assert not_passed == equivalence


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


@pytest.mark.parametrize("estimator", STREAM_ESTIMATORS)
@pytest.mark.parametrize("delay", [None, 10])
def test_river_scores_the_stream_learners(estimator, delay):
    X, y = table_for(estimator, 2_000)
    metric = metrics.R2() if estimator is ForestRegressor else metrics.Accuracy()
    stream = zip(X.to_dict("records"), y.tolist(), strict=True)
    assert evaluate.progressive_val_score(stream, estimator(), metric, delay=delay).get() > 0.6


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_columns_are_named_as_scikit_learn_names_them(estimator):
    X, y = table_for(estimator, 200)
    assert not hasattr(estimator(), "feature_names_in_")
    assert not hasattr(estimator().fit(X.to_numpy(), y), "feature_names_in_")
    model = estimator().fit(pl.from_pandas(X), y)
    assert model.feature_names_in_.tolist() == list(X)
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- sum\n.*now missing:\n- amount\n"):
        model.predict(X.rename(columns={"amount": "sum"}))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_ensembles_take_them(estimator):
    X, y = table_for(estimator, 600)
    X = X.assign(colour=X["colour"].isin(["red", "blue"])).fillna(0.5)
    kind = "Regressor" if estimator is ForestRegressor else "Classifier"
    members = [("a", estimator()), ("b", estimator())]
    wrappers = [
        getattr(sklearn_ensemble, f"Bagging{kind}")(estimator(), n_estimators=2, random_state=0),
        getattr(sklearn_ensemble, f"AdaBoost{kind}")(estimator(), n_estimators=2, random_state=0),
        getattr(sklearn_ensemble, f"Voting{kind}")(members),
        getattr(sklearn_ensemble, f"Stacking{kind}")(members[:1], cv=2),
    ]
    wrappers += [CalibratedClassifierCV(estimator(), cv=2)] if kind == "Classifier" else []
    for wrapper in wrappers:
        score = wrapper.fit(X[:400], y[:400]).score(X[400:], y[400:])
        assert score > (0.5 if kind == "Regressor" else 0.85), wrapper
    encoded = make_pipeline(OneHotEncoder(), estimator())
    assert encoded.fit(X.round(1)[["amount", "colour"]], y).score(X.round(1).iloc[:, :2], y) > 0.5


@pytest.mark.parametrize("estimator", STREAM_ESTIMATORS)
def test_rivers_checks_pass(estimator):
    checks.check_estimator(estimator())


@pytest.mark.parametrize("estimator", STREAM_ESTIMATORS)
def test_rivers_ensembles_and_pipelines_take_them(estimator):
    X, y = table_for(estimator, 500)
    X = X.assign(colour=X["colour"].isin(["red", "blue"]) * 1.0).fillna(0.5)
    models = [(preprocessing.StandardScaler() | estimator()).clone()]
    if estimator is ForestRegressor:
        models += [ensemble.BaggingRegressor(estimator(), 2, seed=1)]
        models += [ensemble.EWARegressor([estimator(), estimator(seed=1)], learning_rate=0.01)]
    else:
        kinds = ensemble.BaggingClassifier, ensemble.AdaBoostClassifier, ensemble.SRPClassifier
        models += [kind(estimator(), n_models=2, seed=1) for kind in kinds[:2]]
        models += [kinds[2](estimator(), n_models=2, subspace_size=3, lam=1, seed=1)]
        models += [ensemble.VotingClassifier([estimator(), estimator()])]
        models += [ensemble.StackingClassifier([estimator(), estimator()], estimator(), False)]
        models += [multiclass.OneVsRestClassifier(estimator())]
    for model in models:
        metric = metrics.R2() if estimator is ForestRegressor else metrics.Accuracy()
        stream = zip(X.to_dict("records"), y.tolist(), strict=True)
        least = 0.3 if estimator is ForestRegressor else 0.7
        assert evaluate.progressive_val_score(stream, model, metric).get() > least, model


def test_a_bag_of_words_may_have_only_new_words():
    model = feature_extraction.BagOfWords() | PHTClassifier()
    stream = [("fine", 1), ("awful film", 0), ("lovely", 1), ("dull", 0)] * 100
    assert evaluate.progressive_val_score(stream, model, metrics.Accuracy()).get() > 0.5


def test_river_retunes_only_live_settings():
    model = PHTClassifier().fit(*mixed_table(100))
    model.mutate({"nmin": 50})
    assert (model._model.settings.nmin, model.clone().nmin) == (50, 50)
    with pytest.raises(ValueError, match="'leaves' is not a setting that can be retuned"):
        model.mutate({"leaves": "majority"})


@pytest.mark.parametrize("estimator", STREAM_ESTIMATORS)
def test_river_measures_the_model_and_not_the_interpreter(estimator):
    model = estimator()
    for number in range(50):
        model.learn_one({"x": float(number)}, number % 2)
        model.predict_one({"x": 1.0})
    assert model._raw_memory_usage < 2 << 20
