"""The story of docs/production.md, on a real Storm with real Kafka and Redis."""

from contextlib import closing

import numpy as np
import pandas as pd
from kafka import KafkaConsumer, TopicPartition

from browsing import dashboard, metrics_of, opened
from isolated_cluster import ONE_TASK, TWO_TASKS
from kafka_clients import receive, send
from stormtree import PHTClassifier, load
from support import mixed_table

ROUND = 6_000
X, y = mixed_table(4 * ROUND + 100)
FLIPPED = np.where(y == "yes", "no", "yes")


def feed(model, role, table):
    table.rename_axis("id").to_csv(path := model.folder / f"{role}.csv")
    model.cluster.stormtree("feed", model.name, path, "--to", role)


def classify(model, rows):
    feed(model, "classify", X[rows])
    return model.wait_for(lambda status: status["classify"]["rows_classified"] == rows.stop)


def label(model, rows, labels):
    feed(model, "labels", pd.DataFrame({"target": labels})[rows].sample(frac=1, random_state=0))
    return model.wait_for(lambda status: status["labels"]["rows_joined"] == rows.stop)


def serves(model, version):
    def all_have_it(status):
        tasks = [task for task in status["tasks"] if task["component"] == "classify"]
        return {task.get("version") for task in tasks} == {version}

    model.wait_for(all_have_it)


def first_message(cluster, topic):
    with closing(KafkaConsumer(bootstrap_servers=cluster.kafka)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        return next(consumer).value


def messages(cluster, name):
    with closing(KafkaConsumer(bootstrap_servers=cluster.kafka)) as consumer:
        return sum(consumer.end_offsets([TopicPartition(f"{name}.classify", 0)]).values())


def test_late_labels_a_drift_and_a_rollback(cluster, imported_model, tmp_path):
    first, second, third, fourth = (slice(n * ROUND, (n + 1) * ROUND) for n in range(4))
    model = imported_model("late", PHTClassifier().partial_fit(X[-20:], y[-20:]))
    with cluster.submitted("pht", "late", env=ONE_TASK):
        with cluster.submitted("classify", "late", env=TWO_TASKS):
            # Labels come shuffled and late; one comes early, one twice, and one has no id.
            send(cluster, "late.labels", [{"id": 5, "target": y[5]}, {"target": "yes"}])
            classify(model, first)
            untaught = label(model, first, y)["classify"]["recent_accuracy"]
            serves(model, model.learned(20 + ROUND)["version"])
            classify(model, second)
            status = label(model, second, y)
            assert status["classify"]["recent_accuracy"] > max(0.9, untaught + 0.1)
            assert status["classify"]["rows_scored"] == 2 * ROUND
            assert [status["labels"][n] for n in ("labels_repeated", "labels_rejected")] == [1, 1]
            assert "no id" in receive(cluster, "late.rejected", 1)[0]["reason"]

            # The trainer drops joined rows that come again, and sees flipped labels as a drift.
            good = model.learned(20 + 2 * ROUND)["version"]
            cluster.stormtree("models", "export", "late", tmp_path / "good.model")
            send(cluster, "late.train", [first_message(cluster, "late.train")])
            classify(model, third)
            label(model, third, FLIPPED)
            serves(model, bad := model.learned(20 + 3 * ROUND)["version"])
            drift = cluster.stormtree_json("events", "late", "--kind", "drift")["events"][0]
            assert 2 * ROUND < drift["row"] < 3 * ROUND
            classify(model, fourth)
            cluster.stormtree("models", "rollback", "late", good)
            serves(model, good)

            with dashboard("late") as address, opened(address) as page:
                assert page.locator("#accuracy line.drift").count() >= 1
                assert page.locator("#accuracy polyline").count() == 2
                assert f"version {good} is served" in page.inner_text("#warnings")
                assert "is down" not in page.inner_text("#warnings")
                assert "no id" in page.inner_text("#rejected")
                assert page.locator("#tasks meter").count() == len(model.status()["tasks"])
                figures = metrics_of(address)
            assert figures['stormtree_late_rows_waiting{model="late"}'] == ROUND
            assert figures['stormtree_topology_up{model="late",role="serving"}'] == 1

        # The rollback and the waiting rows outlast a restart.
        with cluster.submitted("classify", "late", "-o", "stormtree.explain=on", env=ONE_TASK):
            classify(model, slice(4 * ROUND, len(X)))
            answers, asked = receive(cluster, "late.predictions", messages(cluster, "late")), -100
            assert {answer["version"] for answer in answers[3 * ROUND : asked]} == {bad}
            assert {answer["version"] for answer in answers[asked:]} == {good}
            expected = load(tmp_path / "good.model").predict(X[-100:])
            assert [answer["prediction"] for answer in answers[asked:]] == expected.tolist()
            assert np.mean(expected == y[-100:]) > 0.85
            assert all(answer["rule"].startswith("if ") for answer in answers[asked:])
            label(model, fourth, y)
            cluster.stormtree("models", "resume", "late")
            serves(model, model.learned(20 + 4 * ROUND)["version"])
    kinds = {event["kind"] for event in cluster.stormtree_json("events", "late")["events"]}
    assert kinds >= {"import", "drift", "window", "rollback", "resume", "retuning"}


def test_one_topic_feeds_both_jobs_and_labels_alone_can_start_a_model(cluster, new_model):
    model = new_model("both", 3_000, "--topic", "train=events", "--topic", "classify=events")
    rows = [{"id": number} | row for number, row in enumerate(model.X.to_dict("records"))]
    labels = [{"id": number, "label": label} for number, label in enumerate(model.y[:1_000])]
    send(cluster, "events", rows[:1_000])
    send(cluster, "both.labels", labels)
    with (
        cluster.submitted("pht", "both", env=ONE_TASK),
        cluster.submitted("classify", "both", env=ONE_TASK),
    ):
        status = model.learned(1_000)
        assert status["fingerprint"] == model.local_fingerprint(1_000)
        assert (status["rows_without_label"], status["rows_rejected"]) == (1_000, 0)
        assert status["classify"]["rows_scored"] == 0
        serves(model, status["version"])
        send(cluster, "events", rows[1_000:1_001])
        *blind, answer = receive(cluster, "both.predictions", 1_001)
    assert {(answer["prediction"], answer["version"]) for answer in blind} == {(None, 0)}
    assert answer["prediction"] in ("yes", "no")
