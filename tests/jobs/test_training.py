"""The jobs of the pht and forest topologies, on a real Redis and without Storm."""

import json
from types import SimpleNamespace

import pytest

from dirt import dirty_stream
from formats.training import resume_training
from stored import store
from stormtree import ForestClassifier, PHTClassifier
from stormtree.redis.checkpoints import read_learner
from stormtree.redis.models import TRAINING


@pytest.mark.parametrize(
    "estimator", [PHTClassifier(windowsize=20_000), ForestClassifier(trees=3, buffer=500)]
)
def test_a_dirty_stream_gives_the_model_of_one_process_across_restarts(cluster, estimator):
    X, y, _ = dirty_stream(150_000)
    estimator.partial_fit(X, y)
    model, rejected = store(cluster, estimator, learned=False), []
    sender = SimpleNamespace(flush=lambda: None, send=lambda _, value, key: rejected.append(value))
    lines = X.assign(target=y).to_json(orient="records", lines=True).encode().splitlines()
    # Dead classes go at row 131,072. One restart follows at once, before the block closes.
    for part in (
        slice(0, 3_000),
        slice(3_000, 120_000),
        slice(120_000, 131_080),
        slice(131_080, None),
    ):
        resume_training(model, model.topics["train"], [b"\n".join(lines[part])], sender)
    record = model.record(TRAINING)
    assert record["fingerprint"] == estimator.fingerprint_
    assert read_learner(model, record["checkpoint"]).fingerprint() == estimator.fingerprint_
    assert record["rows_learned"] + record["rows_rejected"] == len(y)
    assert len(rejected) == record["rows_rejected"] > 100
    assert "a stray label" in json.loads(rejected[0])["reason"]
    assert model.schema.target in json.loads(json.loads(rejected[0])["row"])
