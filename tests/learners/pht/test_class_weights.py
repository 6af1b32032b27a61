"""Class weights, mostly on a class that is 0.2% of the rows, as fraud may be."""

import numpy as np
import pytest

from stormtree import PHTClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.data.class_weights import named_weights
from stormtree.jobs.serving.thresholds import positive_class
from support import mixed_table

FRAUD = {"fraud": 100}


def payments(rows, shift=2.0):
    rng = np.random.default_rng(1)
    X, fraud = rng.normal(size=(rows, 6)), rng.random(rows) < 0.002
    X[fraud, :2] += shift
    return X, np.where(fraud, "fraud", "ok")


def recall(predictions, y):
    return np.mean(predictions[y == "fraud"] == "fraud")


@pytest.mark.parametrize("delay", [0, 500])
@pytest.mark.parametrize("leaves", ["adaptive", "majority"])
def test_weights_raise_recall_without_flagging_everything(leaves, delay):
    X, y = payments(300_000)
    plain, weighted = (
        PHTClassifier(leaves=leaves, classweights=weights).test_then_train(X, y, delay)[150_000:]
        for weights in (None, FRAUD)
    )
    assert recall(weighted, y[150_000:]) > max(0.65, 2 * recall(plain, y[150_000:]))
    assert np.mean(weighted == "fraud") < 0.05


def test_a_drift_in_the_rare_class_alone_is_detected_and_learned():
    rng = np.random.default_rng(0)
    X, late = rng.random((500_000, 3)), np.arange(500_000) >= 300_000
    risky = np.where(late, X[:, 1] > 0.9, X[:, 0] * 5 % 1 > 0.9)
    y = np.where(risky & (rng.random(len(X)) < 0.02), "fraud", "ok")
    model = PHTClassifier(leaves="majority", classweights={"fraud": 200})
    predictions = model.test_then_train(X, y)
    rows = {
        kind: [event["row"] for event in model.events() if event["kind"] == kind]
        for kind in ("drift", "swap")
    }
    assert 300_000 < rows["drift"][0] < 330_000
    assert any(rows["drift"][0] < row < 400_000 for row in rows["swap"])
    assert recall(predictions[400_000:], y[400_000:]) > 0.9


def test_a_few_heavy_rows_do_not_pass_for_a_pattern():
    model = PHTClassifier(classweights={"fraud": 500}).fit(*payments(400_000, shift=0))
    assert len(model.rules()) <= 2


def test_batches_single_rows_saving_and_threads_give_one_model(tmp_path):
    X, y = mixed_table(12_000, drift_at=6_000)
    y[5_000::40], settings = "odd", {"classweights": "odd:30.3,no:0.5", "windowsize": 3_000}
    whole = PHTClassifier(n_jobs=2, **settings).fit(X, y)
    PHTClassifier(**settings).fit(X[:4_321], y[:4_321]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for row, label in zip(X[4_321:5_500].to_dict("records"), y[4_321:5_500], strict=True):
        model.learn_one(row, label)
    model.partial_fit(X[5_500:], y[5_500:])
    assert (model.fingerprint_, model.events()) == (whole.fingerprint_, whole.events())


def test_weights_are_read_as_classes_are():
    assert named_weights("1.0:5, True:2,a,b:c:0.5") == {"1": 5, "true": 2, "a,b:c": 0.5}
    for bad in ("fraud", "fraud:0", "fraud:nan", ":3", "fraud:5,ok"):
        with pytest.raises(StormtreeError, match="classweights must be like"):
            PHTClassifier(classweights=bad).fit([[1]], [1])


def test_a_misspelled_class_is_pointed_out():
    model = PHTClassifier(classweights="Yes:9").fit(*mixed_table(100))
    assert model._model.summary()["weighted_but_unseen"] == "Yes"


def test_the_positive_class_is_the_named_the_heaviest_the_usual_or_the_rarest():
    def positive(labels, *settings):
        predictor = PHTClassifier().fit(np.zeros((len(labels), 1)), labels)._model.predictor()
        return predictor.codebook.classes[positive_class(predictor, *settings)]

    assert positive(list("aabbc"), "b", "a:9") == "b"
    assert positive(list("aabbc"), None, "a:9") == "a"
    assert positive([0, 1, 1], None) == 1
    assert positive(list("aacbb"), None) == "c"
    with pytest.raises(StormtreeError, match="no such class"):
        positive([0, 1], "2")
