"""Adding and ignoring columns of a model that has learned."""

import numpy as np
import pytest

from stored import Epoch, store
from stormtree import ForestClassifier, PHTClassifier, SprintClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.redis import lifecycle
from stormtree.redis.commit import Lease
from stormtree.redis.journal import events_of
from stormtree.redis.models import SERVING, open_model
from stormtree.redis.versions import roll_back
from support import mixed_table

X, y = mixed_table(6_000)
NEW = {"shop": "categorical", "at": "date"}
ROW = {"id": 1, "amount": 0.9, "colour": "red", "shop": "north", "at": "2027-01-04T09:00"}


def exported(cluster, model, folder):
    cluster.stormtree("models", "export", model.name, folder / "exported.model")
    return load(folder / "exported.model")


@pytest.mark.parametrize("estimator", [PHTClassifier, ForestClassifier])
def test_added_columns_keep_the_answers_and_are_learned_from(cluster, tmp_path, estimator):
    model = store(cluster, before := estimator().fit(X, y))
    shown = cluster.stormtree("models", "columns", model.name, "--add", "shop=categorical").stdout
    assert "categorical  colour, shop" in shown
    model = open_model(model.name, cluster.environment)
    assert events_of(model)[-1]["text"] == "added shop"
    after = exported(cluster, model, tmp_path)
    np.testing.assert_allclose(after.predict_proba(X.assign(shop=None)), before.predict_proba(X))
    shops = X.assign(shop=np.random.default_rng(0).choice(["no", "yes"], len(X)))
    for _ in range(3):
        after.partial_fit(shops, shops["shop"])
    assert after.score(shops, shops["shop"]) > 0.99


@pytest.mark.parametrize("estimator", [PHTClassifier, ForestClassifier, SprintClassifier])
def test_versions_from_before_a_column_are_still_served(cluster, estimator):
    model = lifecycle.alter_columns(store(cluster, estimator().fit(X, y)), NEW, [])
    newest = Epoch(model).take("classify", [ROW])[0]
    roll_back(model, 1)
    oldest = Epoch(model).take("classify", [ROW])[0]
    assert (oldest["version"], oldest["prediction"]) == (1, "yes")
    assert oldest["probabilities"] == pytest.approx(newest["probabilities"])


def test_an_ignored_column_is_missing_whatever_it_holds(cluster, tmp_path):
    model = store(cluster, before := PHTClassifier().fit(X, y))
    model = lifecycle.alter_columns(model, {}, ["amount"])
    after, expected = exported(cluster, model, tmp_path), before.predict(X.assign(amount=np.nan))
    for table in (X, X.drop(columns="amount"), X.assign(amount="much")):
        np.testing.assert_array_equal(after.predict(table), expected)
    assert after.predict_proba_one(ROW) == after.predict_proba_one(ROW | {"amount": "much"})
    answers = Epoch(model).take("classify", [ROW, ROW | {"amount": "much"}, ROW | {"amount": 0}])
    assert [answer["probabilities"] for answer in answers] == [answers[0]["probabilities"]] * 3
    assert model.schema.altered({"amount": "numeric"}, []) == before._model.codebook.schema


@pytest.mark.parametrize(
    ("add", "ignore", "cause"),
    [
        ({"amount": "numeric"}, [], "already a column"),
        ({"shop": "text"}, [], "numeric, categorical or date"),
        ({}, ["amuont"], "no column 'amuont'"),
        ({}, ["target"], "target or id"),
        ({}, ["amount", "colour", "noise"], "no column to learn from"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(cluster, add, ignore, cause):
    with pytest.raises(StormtreeError, match=cause):
        lifecycle.alter_columns(store(cluster, PHTClassifier().fit(X[:50], y[:50])), add, ignore)


def test_no_task_goes_on_with_the_old_columns(cluster, monkeypatch):
    old = store(cluster, PHTClassifier().fit(X, y))
    new = lifecycle.alter_columns(old, NEW, [])
    with pytest.raises(StormtreeError, match="submit it again"):
        Epoch(old)
    Lease(new, SERVING, "topology", "writer").join()
    monkeypatch.setattr(lifecycle, "LEASE_MS", -900)
    with pytest.raises(StormtreeError, match="topology is serving model"):
        lifecycle.alter_columns(new, {}, ["noise"])
