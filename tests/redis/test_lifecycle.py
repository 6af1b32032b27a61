"""`stormtree models`, and the checkpoints that it moves."""

import pytest

from stored import store
from stormtree import PHTClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.redis import lifecycle
from stormtree.redis.commit import Lease
from stormtree.redis.models import TRAINING
from stormtree.redis.versions import roll_back
from stormtree.storm.status import status_of
from support import mixed_table

X, y = mixed_table(3_000, drift_at=1_500)


def test_a_model_moves_between_a_file_and_redis_unchanged(cluster, tmp_path):
    first, second = tmp_path / "first.model", tmp_path / "second.model"
    tree = PHTClassifier(windowsize=700, classweights="no:2").partial_fit(X, y)
    tree.save(first)
    assert "sparse submit -n pht" in cluster.stormtree("models", "import", "moved", first).stdout
    assert "--replace" in cluster.stormtree("models", "import", "moved", first, check=False).stderr
    cluster.stormtree("models", "export", "moved", second)
    assert load(second).partial_fit(X, y).fingerprint_ == tree.partial_fit(X, y).fingerprint_
    (snapshot,) = cluster.stormtree_json("models", "list", "moved")["snapshots"]
    assert (snapshot["version"], snapshot["rows"], snapshot["serving"]) == (1, 3_000, True)
    assert 0.5 < snapshot["accuracy"] < 1
    assert "moved\nversion  time" in cluster.stormtree("models", "list").stdout


@pytest.mark.parametrize("rows", [1, 40])
def test_a_young_model_moves_too(cluster, rows):
    tree = PHTClassifier(n_jobs=2).partial_fit(X[:rows], y[:rows])
    assert lifecycle.export_learner(store(cluster, tree)).fingerprint() == tree.fingerprint_


def test_a_model_with_other_columns_is_refused(cluster):
    model, other = (
        store(cluster, PHTClassifier().partial_fit(X, y)),
        PHTClassifier().fit(X[["noise"]], y),
    )
    with pytest.raises(StormtreeError, match="differ in their features"):
        lifecycle.import_learner(model, other._model, "a file", overwrite=True)


def test_nothing_is_replaced_reset_or_deleted_while_training_runs(cluster, monkeypatch):
    model = store(cluster, tree := PHTClassifier().partial_fit(X, y))
    Lease(model, TRAINING, "pht-shop", "writer").join()
    monkeypatch.setattr(lifecycle, "LEASE_MS", -900)
    for change in (
        lambda: lifecycle.import_learner(model, tree._model, "a file", overwrite=True),
        lambda: lifecycle.reset(model, keep_offsets=False),
        lambda: lifecycle.delete(model),
    ):
        with pytest.raises(StormtreeError, match="pht-shop is training model"):
            change()
    assert model.record(TRAINING)["version"] == 1


def test_reset_and_delete_ask_first(cluster):
    tree = PHTClassifier().partial_fit(X, y)
    model, neighbour = store(cluster, tree), store(cluster, tree)
    roll_back(model, 1)
    for command in ("reset", "delete"):
        assert "--yes" in cluster.stormtree("models", command, model.name, check=False).stderr
    before = status_of(model)
    assert before["rows_learned"] == 3_000
    cluster.stormtree("models", "reset", model.name, "--yes")
    status = status_of(model)
    assert (status["rows_learned"], status["serving_version"], status["pinned"]) == (0, 0, False)
    assert not model.client.exists(model.key("training:chunks"))
    assert status["redis_bytes"] < 10_000 < before["redis_bytes"]
    assert lifecycle.import_learner(model, tree._model, "a file", overwrite=False) == 2
    cluster.stormtree("models", "delete", model.name, "--yes")
    assert not model.client.keys(f"*{model.name}*")
    assert status_of(neighbour)["rows_learned"] == 3_000
