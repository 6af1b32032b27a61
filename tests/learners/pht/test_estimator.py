import doctest
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from contract import StreamContract
from stormtree import PHTClassifier
from stormtree.base.errors import StormtreeError
from stormtree.estimators import pht
from support import mixed_table


class TestPHT(StreamContract):
    new = PHTClassifier
    forgetful = MappingProxyType({"windowsize": 500, "forgetting": "always", "alternates": "off"})
    busy = MappingProxyType({"checkinterval": 100})
    short_memory = MappingProxyType({"windowsize": 8_000})

    def plain(self, **settings):
        return PHTClassifier(leaves="majority", **settings)


def test_the_docstring_example_runs():
    assert tuple(doctest.testmod(pht)) == (0, 3)


def test_scikit_learn_can_search_its_settings():
    search = GridSearchCV(PHTClassifier(), {"nmin": [100, 10**6], "leaves": ["majority"]}, cv=2)
    assert search.fit(*mixed_table(6_000)).best_params_["nmin"] == 100


def test_labels_keep_their_type_and_declared_classes_get_a_column():
    model = PHTClassifier().partial_fit([[0.0], [1.0]], [7, 3], classes=[3, 5, 7])
    assert model.classes_.tolist() == [3, 5, 7]
    assert model.predict_proba([[0.0]])[0, 1] == 0
    assert model.predict([[0.0]]).dtype.kind == "i"


def test_set_params_retunes_a_fitted_model():
    X, y = mixed_table(40_000)
    model = PHTClassifier().fit(X[:20_000], y[:20_000]).set_params(windowsize=1_000)
    assert len(model.partial_fit(X[20_000:], y[20_000:])._model.state.window) <= 1_250


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"tau": -1}, "tau must be a number from 0"), ({"learner": "c4.5"}, "unknown learner")],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(StormtreeError, match=cause):
        PHTClassifier(**settings).fit([[1]], [1])


def test_pandas_own_missing_value_is_missing_in_an_array_too():
    X, y = mixed_table(500)
    tables = X, X.convert_dtypes().to_numpy()
    assert len({PHTClassifier().fit(table, y).fingerprint_ for table in tables}) == 1


def test_a_target_with_too_many_classes_is_refused():
    with pytest.raises(StormtreeError, match="more than 1,000 classes"):
        PHTClassifier().fit(np.zeros((2_000, 1)), np.arange(2_000))


def test_the_estimators_load_no_server_code():
    code = "import sys; from stormtree import PHTClassifier; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"kafka", "redis", "streamparse", "pystorm"} & set(loaded)


def test_each_drift_swap_window_change_and_retuning_is_an_event():
    X = np.random.default_rng(0).random((40_000, 2))
    y = np.r_[X[:20_000, 0] ** 2 * 12 % 1 > 0.5, X[20_000:, 1] > 0.5]
    model = PHTClassifier(windowsize=15_000).fit(X[:30_000], y[:30_000]).set_params(windowsize=900)
    events, summary = model.partial_fit(X[30_000:], y[30_000:]).events(), model._model.summary()
    texts = {
        kind: [event["text"] for event in events if event["kind"] == kind]
        for kind in ("drift", "swap", "window", "retuning")
    }
    assert texts["drift"] == ["errors have risen since about row 20,000"] * summary["drifts"]
    assert len(texts["swap"]) == summary["swaps"] > 0 < summary["drifts"]
    assert texts["retuning"] == ["windowsize is now 900"]
    assert [text.split()[-2] for text in texts["window"]] == ["15,000", "1,000", "900"]
