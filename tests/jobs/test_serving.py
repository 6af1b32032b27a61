"""Answers, late labels and versions against a real Redis, with a failure at each step."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest

from stored import Epoch, store, store_snapshot
from stormtree import ForestRegressor, PHTClassifier
from stormtree.base.errors import StormtreeError
from stormtree.redis import versions
from stormtree.redis.journal import events_of, thinned
from stormtree.redis.lifecycle import import_learner
from stormtree.storm.status import status_of
from support import mixed_table

X, y = mixed_table(4_000)
FLIPPED = np.where(y == "yes", "no", "yes")
ROWS = [{"id": number} | row for number, row in enumerate(X[:300].to_dict("records"))]
LABELS = [{"id": str(number), "target": label} for number, label in enumerate(y[:300].tolist())]


@pytest.fixture(scope="module")
def tree():
    return PHTClassifier().partial_fit(X, y)


def publish(model, labels):
    return import_learner(
        model, PHTClassifier().partial_fit(X, labels)._model, "a file", overwrite=True
    )


def ids_in(messages):
    return [json.loads(line)["id"] for message in messages for line in message.splitlines()[1:]]


def test_a_late_label_is_scored_against_the_answer_that_was_served(cluster, tree):
    epoch = Epoch(model := store(cluster, tree))
    answers = epoch.take("classify", ROWS)
    epoch.commit()
    publish(model, FLIPPED)
    epoch = Epoch(model)
    epoch.take("labels", LABELS[:200][::-1])
    epoch.commit()
    status = status_of(model)
    right = [a["prediction"] == label["target"] for a, label in zip(answers, LABELS, strict=True)]
    assert status["classify"]["accuracy"] == np.mean(right[:200]) > 0.9
    assert status["classify"]["pr_auc"] > 0.9
    assert (status["labels"]["rows_joined"], status["labels"]["rows_waiting"]) == (200, 100)
    assert ids_in(epoch.sent) == list(range(200))[::-1]


def test_a_failure_at_any_step_joins_each_row_once(cluster, tree):
    epoch = Epoch(model := store(cluster, tree))
    epoch.take("classify", ROWS)
    epoch.commit()
    epoch.take("labels", LABELS[:50])
    assert epoch.checkpoint()  # written, but never committed
    assert epoch.checkpoint() is None
    assert epoch.evaluation.uncommitted_since

    epoch = Epoch(model)
    assert epoch.sent == []
    epoch.take("labels", LABELS[:100])
    epoch.commit()
    again = Epoch(model)  # committed, but perhaps never sent
    assert again.sent == epoch.sent
    again.take("labels", LABELS[90:110])
    again.commit()
    assert ids_in(again.sent) == list(range(110))
    assert len({message.splitlines()[0] for message in again.sent}) == 2
    again.commit()
    assert (again.checkpoint(), again.evaluation.uncommitted_since) == (None, None)
    assert Epoch(model).sent == []
    status = status_of(model)
    assert (status["classify"]["rows_scored"], status["labels"]["labels_repeated"]) == (110, 10)


def test_a_row_that_came_with_its_label_is_scored_once_and_one_with_no_id_is_not_kept(
    cluster, tree
):
    epoch = Epoch(model := store(cluster, tree))
    epoch.take("classify", [ROWS[0] | {"target": "yes"}, {"amount": 1}])
    epoch.take("labels", LABELS[:1])
    epoch.commit()
    status = status_of(model)
    assert (status["classify"]["rows_scored"], status["labels"]["rows_waiting"]) == (1, 0)
    assert ids_in(epoch.sent) == [0]


def test_a_key_is_the_id_of_a_row_or_a_label_that_has_none(cluster, tree):
    model = store(cluster, tree)
    epoch = Epoch(model := replace(model, schema=replace(model.schema, id="txn")))
    keys = [b"a", b'"b"', b'{"txn": 7}', (8).to_bytes(8), b"\xff\xfe", b"unused", None, b"gone"]
    rows = [{"amount": 1}] * 5 + [{"txn": "own"}, {"amount": 1}, None]
    answers, topic = epoch.take("classify", rows, keys), model.topics["classify"]
    assert [answer["txn"] for answer in answers] == [
        "a",
        "b",
        7,
        8,
        "fffe",
        "own",
        f"{topic}:0:6:1",
    ]
    origins = [f"{topic}:0:{offset}:1" for offset in range(5)]
    assert [answer.get("origin") for answer in answers] == [*origins, None, None]
    labels = [{"target": "yes"}, {"txn": "8", "target": "no"}, {"target": "no"}, None, None]
    epoch.take("labels", labels, [b"b", None, b"own", b"a", b"a"])
    epoch.commit()
    status = status_of(model)
    assert (status["labels"]["rows_joined"], status["labels"]["tombstones"]) == (3, 2)
    assert (status["classify"]["tombstones"], status["classify"]["rows_rejected"]) == (1, 0)
    model.client.set(model.key("keyid"), "off")
    epoch.answering.refresh()
    assert epoch.take("classify", rows[:1], keys[:1])[0]["txn"] == origins[0]


def test_what_waits_is_bounded_by_number_and_by_age(cluster, tree):
    epoch = Epoch(model := store(cluster, tree, labelrows=100))
    epoch.take("classify", ROWS)
    epoch.take("labels", [{"id": "nobody", "target": "yes"}])
    epoch.commit()
    counts = status_of(model)["labels"]
    assert [counts[n] for n in ("rows_waiting", "labels_waiting", "rows_expired")] == [99, 1, 201]
    model.client.set(model.key("labelwait"), 1)
    time.sleep(1)
    Epoch(model).commit()
    counts = status_of(model)["labels"]
    assert [counts[n] for n in ("waiting_bytes", "labels_expired", "rows_expired")] == [0, 1, 300]
    assert model.client.hlen(model.key("serving:chunks")) == 2  # the scores and the journal


def test_keys_retune_the_threshold_and_explanations(cluster, tree):
    epoch = Epoch(model := store(cluster, tree))
    epoch.commit()
    settings = {"threshold": 0.97, "positive": "no", "explain": "on"}
    model.client.mset({model.key(name): value for name, value in settings.items()})
    epoch.answering.refresh()
    model.client.set(model.key("threshold"), 7)
    epoch.answering.refresh()
    answers = epoch.take("classify", ROWS)
    shares = tree.predict_proba(X[:300])[:, 0]
    assert [a["prediction"] for a in answers] == np.where(shares >= 0.97, "no", "yes").tolist()
    assert 0 < np.sum(shares >= 0.97) < np.sum(shares >= 0.5)
    assert all(a["rule"].startswith("if ") and "amount" in a["rule"] for a in answers)
    epoch.commit()
    assert "threshold must be a number from 0 to 1" in status_of(model)["problems"][0]
    assert events_of(model)[-1]["text"] == f"explain is now on, from the key {model.key('explain')}"
    model.client.set(model.key("positive"), "maybe")
    epoch.answering.refresh()
    assert "no such class" in epoch.answering.details["problem"]


def test_a_rollback_outlasts_restarts_and_the_snapshots_that_training_keeps(cluster, tree):
    model = store(cluster, tree)
    with pytest.raises(StormtreeError, match="no earlier version"):
        versions.roll_back(model)
    publish(model, y), publish(model, FLIPPED)
    assert versions.roll_back(model) == 2
    flipped = PHTClassifier().partial_fit(X[:500], FLIPPED[:500])._model
    for _ in range(50):
        import_learner(model, flipped, "a file", overwrite=True)
    answers = Epoch(model).take("classify", ROWS)
    assert [a["prediction"] for a in answers] == tree.predict(X[:300]).tolist()
    listed = versions.versions_of(model)
    assert [v["version"] for v in listed if v["serving"]] == [answers[0]["version"]] == [2]
    assert 40 <= len(listed) <= 41
    with pytest.raises(StormtreeError, match="no version 99; it keeps 1, 2, "):
        versions.roll_back(model, 99)
    assert versions.resume(model) == Epoch(model).take("classify", ROWS)[0]["version"] == 53


def test_snapshots_of_every_age_are_kept():
    kept, day = [], 86_400
    for second in range(0, day, 4):
        kept = thinned([*kept, {"time": second}], 40, newest=20)
    ages = [kept[-1]["time"] - item["time"] for item in reversed(kept)]
    assert ages[:20] == list(range(0, 80, 4))
    assert all(any(age <= found < 3 * age for found in ages) for age in (60, 600, 3_600, day / 3))


def test_no_row_is_scored_by_a_snapshot_that_has_learned_it(cluster, tree):
    model = store(cluster, tree)
    model.topics["classify"] = topic = model.topics["train"]
    record = model.record("training") | {"offsets": {f"{topic}:0": 200}}
    model.client.hset(model.key("training"), "record", json.dumps(record))
    epoch = Epoch(model)
    epoch.take("classify", [row | label for row, label in zip(ROWS, LABELS, strict=True)])
    epoch.commit()
    status = status_of(model)
    assert (status["classify"]["rows_scored"], status["labels"]["rows_waiting"]) == (100, 0)


def test_a_regression_is_served_and_scored(cluster):
    amounts = X["amount"].fillna(0).to_numpy() * 100
    epoch = Epoch(
        model := store_snapshot(
            cluster, forest := ForestRegressor().partial_fit(X, amounts), explain="on"
        )
    )
    labels = [{"id": number, "target": amount} for number, amount in enumerate(amounts[:300])]
    answers = epoch.take("classify", [ROWS[0] | labels[0], *ROWS[1:]])
    epoch.take("labels", [*labels, {"id": 1, "target": "much"}])
    epoch.commit()
    assert [answer["prediction"] for answer in answers] == forest.predict(X[:300]).tolist()
    assert answers[0].keys() == {"id", "prediction", "version", "rule"}
    status, errors = status_of(model), forest.predict(X[:300]) - amounts[:300]
    assert status["classify"]["mae"] == pytest.approx(np.abs(errors).mean())
    assert status["classify"]["rmse"] == pytest.approx(np.square(errors).mean() ** 0.5)
    assert (status["labels"]["labels_rejected"], ids_in(epoch.sent)) == (1, list(range(300)))
