"""However a dirty stream is cut up, it gives one model and the same answers."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from dirt import dirty_stream
from stormtree import ForestClassifier, ForestRegressor, PHTClassifier
from stormtree.data.samples import Samples
from stormtree.learners.prequential import Prequential

ROWS = 135_000
LEARNERS = {
    "pht": lambda **more: PHTClassifier(windowsize=20_000, **more),
    "cvfdt": lambda **more: PHTClassifier("cvfdt", windowsize=20_000, **more),
    "forest": lambda **more: ForestClassifier(trees=3, buffer=500, **more),
    "regressor": lambda **more: ForestRegressor(trees=3, buffer=500, **more),
}
for_each_learner = pytest.mark.parametrize("name", LEARNERS)


@cache
def stream(name):
    return dirty_stream(ROWS, regression=name == "regressor")


@for_each_learner
def test_batches_single_rows_threads_and_reloading_give_one_fingerprint(name):
    X, y, weights = stream(name)
    whole, model = (
        LEARNERS[name]().partial_fit(X, y, sample_weight=weights),
        LEARNERS[name](n_jobs=2),
    )
    # Single rows cover the first long tail, the burst of junk, and both kinds of review.
    single = {20: 700, 1_990: 2_150, 4_090: 4_100, 65_530: 65_540, 131_070: 131_075}
    cuts = {
        0,
        *single,
        *single.values(),
        *np.random.default_rng(0).integers(5_000, 60_000, 5),
        ROWS,
    }
    for start, stop in pairwise(sorted(cuts)):
        part = slice(start, stop)
        if start in single:
            for row, label, weight in zip(
                X[part].to_dict("records"), y[part], weights[part], strict=True
            ):
                model.learn_one(row, label, weight)
        else:
            model.partial_fit(X[part], y[part], sample_weight=weights[part])
        model = pickle.loads(pickle.dumps(model))
    assert model.fingerprint_ == whole.fingerprint_
    assert "m0" not in model._model.codebook.categories[0] or "forest" not in name
    if name != "regressor":
        assert not any(label.startswith("junk20") for label in model.classes_)


@for_each_learner
@pytest.mark.parametrize("delay", [0, 300])
def test_each_prediction_is_what_the_model_of_that_moment_answers(name, delay):
    X, y, _ = (part[:9_000] for part in stream(name))
    predictions, model, learned = LEARNERS[name]().test_then_train(X, y, delay), LEARNERS[name](), 0
    for known in (100, 500, 1_234, 1_235, 2_050, 4_096, 8_500):
        model.partial_fit(X[learned:known], y[learned:known])
        learned, row = known, X[known + delay :][:1]
        [record] = row.to_dict("records")
        answers = [predictions[known + delay], model.predict_one(record)]
        assert answers == pytest.approx([model.predict(row)[0]] * 2)


@for_each_learner
def test_late_predictions_do_not_depend_on_the_batches(name):
    X, y, _ = (part[:12_000] for part in stream(name))
    whole = LEARNERS[name]()
    expected = whole.test_then_train(X, y, delay=700)
    schema = whole._model.codebook.schema
    learner = type(whole._model).new(schema, whole._model.settings)
    run, found = Prequential(learner, 700), []
    for start, stop in pairwise([0, 1, 300, 701, 702, 2_010, 4_796, 12_000]):
        for classes, predictions, _ in run.step(Samples(X[start:stop]).rows(schema, y[start:stop])):
            found += [classes[int(p)] if classes and p == p else p for p in predictions]
    run.finish()
    assert found[701:] == expected[701:].tolist()
    assert learner.fingerprint() == whole.fingerprint_


@for_each_learner
@pytest.mark.parametrize("factor", [1e-30, 0.3, 10, 1e30])
def test_the_scale_of_the_weights_changes_nothing(name, factor):
    X, y, weights = (part[:3_000] for part in stream(name))

    def learned(sample_weight):
        return LEARNERS[name]().partial_fit(X, y, sample_weight=sample_weight).fingerprint_

    assert learned(weights * factor) == learned(weights) != learned(None)
    assert learned(np.full(len(y), factor)) == learned(None)
