"""The two topologies on a real Storm, with real Kafka and Redis."""

import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import psutil
import pytest
from kafka import KafkaProducer

from fault_suite.answers import whole_topic
from isolated_cluster import ONE_TASK, TWO_TASKS, listening_hosts
from kafka_clients import receive, send
from stormtree import PHTClassifier
from stormtree.cluster import processes
from stormtree.redis.models import open_model
from stormtree.storm.nimbus import running_topologies
from support import wait_until


def tasks_of(status, component):
    return [task for task in status["tasks"] if task["component"] == component]


def assignment(status):
    return [task.get("attributes") for task in tasks_of(status, "parallel")]


def test_submitted_topologies_learn_retune_and_answer(cluster, new_model):
    model = new_model("shop", 40_000)
    assert "sparse submit -n pht -N pht-shop -o stormtree.model=shop" in model.created
    questions = [{"id": number} | row for number, row in enumerate(model.records[-1_000:])]
    with (
        cluster.submitted("pht", "shop", workers=4),
        cluster.submitted("classify", "shop"),
    ):
        send(cluster, "shop.train", model.records[:15_000])
        status = model.learned(15_000)
        assert status["fingerprint"] == model.local_fingerprint(15_000)
        tasks = [task for task in status["tasks"] if task["topology"] == "pht-shop"]
        assert len({task["supervisor"] for task in tasks}) == 4
        model.wait_for(
            lambda s: assignment(s) == [["amount", "flag"], ["colour"], ["noise"], ["extra"]]
        )

        model.redis.mset({"windowsize": 9_000, "stormtree:shop:windowsize": 5_000, "Pnum": 2})
        model.redis.set("stormtree:shop:tau", "soon")
        settings = model.wait_for(lambda s: "error" in s["settings"]["tau"])["settings"]
        assert settings["windowsize"] == {"value": 5_000, "key": "stormtree:shop:windowsize"}
        assert settings["Pnum"] == {"value": 2, "key": "Pnum", "in_use": 2}
        assert settings["tau"]["value"] == 0.25
        model.wait_for(
            lambda s: assignment(s) == [["amount", "noise", "flag"], ["colour", "extra"], [], []]
        )

        bad = [b"{bad", b"\xff\xfe", b"[]", b"", {"amount": "much", "label": "yes"}, None]
        send(cluster, "shop.train", [*model.records[15_000:15_001], *bad, *model.records[15_001:]])
        model.learned(40_000)
        status = cluster.stormtree_json("status", "shop")
        local = PHTClassifier().fit(model.X[:15_000], model.y[:15_000]).set_params(windowsize=5_000)
        local.partial_fit(model.X[15_000:], model.y[15_000:])
        assert status["fingerprint"] == local.fingerprint_
        assert (status["rows_rejected"], status["tombstones"], status["lag"]) == (5, 1, 0)
        assert status["window"] <= 6_250
        assert {(change["row"], change["setting"]) for change in status["retunings"]} == {
            (15_000, "windowsize"),
            (15_000, "Pnum"),
        }
        rejections = receive(cluster, "shop.rejected", 5)
        assert [(r["topic"], r["partition"], r["offset"], r["line"]) for r in rejections] == [
            ("shop.train", 0, offset, 1) for offset in range(15_001, 15_006)
        ]
        assert "'much' is not a number" in rejections[-1]["reason"]
        assert json.loads(rejections[-1]["row"]) == bad[4]

        version = status["version"]
        model.wait_for(lambda s: {t.get("version") for t in tasks_of(s, "classify")} == {version})
        send(cluster, "shop.classify", [*questions, b'{"amount": 0.9}\n{bad\n{"amount": 0.1}'])
        *answers, first, third = receive(cluster, "shop.predictions", 1_001)
        expected = local.predict(model.X[-1_000:])
        assert [(a["id"], a["prediction"], a["version"]) for a in answers] == [
            (number, prediction, version) for number, prediction in enumerate(expected)
        ]
        shares = [[answer["probabilities"][name] for name in local.classes_] for answer in answers]
        assert (shares == local.predict_proba(model.X[-1_000:])).all()
        assert (first["id"], third["id"]) == ("shop.classify:0:1000:1", "shop.classify:0:1000:3")
        served = model.wait_for(lambda s: s["classify"]["rows_classified"] == 1_002)["classify"]
        assert served["accuracy"] == np.mean(expected == model.y[-1_000:]) > 0.9
        assert (served["rows_scored"], served["rows_rejected"]) == (1_000, 1)
        traced = {"key": b"order-1", "headers": [("traceparent", b"00-ab-01"), ("retry", b"")]}
        with closing(KafkaProducer(bootstrap_servers=cluster.kafka)) as producer:
            producer.send("shop.classify", b'{"amount": 0.9}', **traced).get()
        assert receive(cluster, "shop.predictions", 1_002)[-1]["id"] == "order-1"
        last = whole_topic(open_model("shop", cluster.environment), "predictions")[-1]
        assert {"key": last.key, "headers": last.headers} == traced
        assert "running" in cluster.stormtree("status", "shop").stdout

    printed = cluster.stormtree("predict", "shop", model.write(slice(-1_000, None))).stdout
    assert (pd.read_csv(io.StringIO(printed))["prediction"] == expected).all()
    assert cluster.stormtree("show", "shop").stdout.splitlines() == local.rules()


def test_sparse_run_learns_and_answers_in_local_mode(cluster, new_model, tmp_path):
    model = new_model("near", 6_000, "--learner", "cvfdt", "--format", "csv", "--partitions", "5")
    output = tmp_path / "answers.jsonl"
    model.feed(0, 6_000, "--rate", 5_000)  # That makes 24 messages, on any of the partitions.
    model.feed(0, 100, "--to", "classify")
    with cluster.running("pht", "near", env=TWO_TASKS) as sparse:
        status = model.learned(6_000)
        family = processes.with_descendants([psutil.Process(sparse.pid)])
        assert listening_hosts(family) == {"127.0.0.1"}
        assert running_topologies(cluster.environment, "near") == []
    wait_until(lambda: not any(map(processes.is_alive, family)), timeout=15)
    assert status["fingerprint"] == model.local_fingerprint(6_000, "--learner", "cvfdt")
    with cluster.running("classify", "near", "-o", f"stormtree.output={output}", env=ONE_TASK):
        model.wait_for(lambda status: status["classify"]["rows_classified"] == 100)
    answers = {
        line["id"]: line["prediction"] for line in map(json.loads, output.read_text().splitlines())
    }
    local = PHTClassifier("cvfdt").fit(model.X, model.y)
    assert list(answers.values()) == local.predict(model.X[:100]).tolist()


def test_a_file_can_replace_kafka_and_answers_can_go_to_sql(cluster, new_model, tmp_path):
    model, database = new_model("batch", 20_000), tmp_path / "answers.db"
    variables = {"STORMTREE_FILE": str(model.file)} | ONE_TASK
    output = f"stormtree.output=sqlite:///{database}"
    awkward = "x'); DROP TABLE batch_predictions; --"
    # These wait in Kafka until there is a tree.
    send(cluster, "batch.classify", [{"id": awkward, "amount": 0.99}], compression_type="gzip")
    with (
        cluster.submitted("classify", "batch", "-o", output, env=variables),
        cluster.submitted("pht", "batch", env=variables),
    ):
        assert model.learned(20_000)["fingerprint"] == model.local_fingerprint(20_000)
        model.wait_for(lambda status: status["classify"]["rows_classified"] == 1)
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute(
            "SELECT id, source_offset, prediction FROM batch_predictions"
        ).fetchall()
    assert [row[:2] for row in rows] == [(awkward, 0)]
    assert rows[0][2] in ("yes", "no")


def test_the_demo_ends_with_accuracy_rules_and_how_to_stop(cluster):
    try:
        output = cluster.stormtree("demo", "--rows", 60_000, env=ONE_TASK).stdout
    finally:
        for name in ("pht-demo", "classify-demo"):
            cluster.sparse("kill", "-n", name, "--wait", "0", check=False)
    accuracy = cluster.stormtree_json("status", "demo")["accuracy"]
    assert accuracy > 0.85
    assert f"Accuracy on the cluster: {accuracy:.1%} over 60,000 rows" in output
    assert "  if " in output
    assert "stormtree cluster down" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status", "nobody"], "no model named nobody"),
        (["create", "a:b", "--like", "rows.csv"], "cannot name a model"),
        (["create", "taken", "--like", "rows.csv"], "already a model named taken"),
        (["feed", "taken", "bad.csv"], "bad.csv, line 3: column 'x'"),
        (["predict", "taken", "rows.csv"], "has not learned any row yet"),
    ],
)
def test_an_error_names_its_cause(cluster, arguments, cause):
    (cluster.project / "rows.csv").write_text("x,y\n1,a\n")
    (cluster.project / "bad.csv").write_text("x,y\n1,a\nb,a\n")
    cluster.stormtree("create", "taken", "--like", "rows.csv", check=False)
    result = cluster.stormtree(*arguments, check=False)
    assert result.returncode == 1
    assert cause in result.stderr
    assert cluster.stormtree_json("status", "taken")["lag"] == 0


def test_an_output_that_would_leak_or_vanish_is_refused(cluster):
    for output, cause in [("postgresql://me:secret@db/x", "password"), ("out.jsonl", "absolute")]:
        options = ["-o", "stormtree.model=any", "-o", f"stormtree.output={output}"]
        result = cluster.sparse("submit", "-n", "classify", *options, check=False)
        assert result.returncode
        assert cause in result.stderr
