"""What a release kept in Redis must open whole."""

import json
from pathlib import Path

import msgpack

from stored import Epoch
from stormtree import PHTClassifier
from stormtree.redis import lifecycle
from stormtree.redis.models import connect, open_model
from stormtree.storm.status import status_of
from support import mixed_table

X, y = mixed_table(3_000, drift_at=1_500)


def test_a_released_checkpoint_opens_whole(cluster):
    client = connect(cluster.environment)
    sample = msgpack.unpackb(Path(__file__).with_name("1.redis").read_bytes())
    for key, value in sample.items():
        client.hset(key, mapping=value) if isinstance(value, dict) else client.set(key, value)
    model, tree = open_model("released", cluster.environment), PHTClassifier(windowsize=400)
    stored = json.loads(sample["stormtree:released:training"]["record"])["fingerprint"]
    assert lifecycle.export_learner(model).fingerprint() == tree.fit(X, y).fingerprint_ == stored
    epoch = Epoch(model)
    (answer,) = epoch.take("classify", [{"id": 1, "amount": 0.9, "target": "no"}])
    assert answer["prediction"] == "no"
    epoch.commit()
    served = status_of(model)["classify"]
    assert (served["rows_classified"], served["accuracy"]) == (11, 7 / 9)
