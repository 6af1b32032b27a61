"""The sprint topology on a real Storm, with real Kafka and Redis."""

import os
import signal

import numpy as np
import pandas as pd

from kafka_clients import receive, send
from stormtree import SprintClassifier, load
from support import in_process_json

SPRINT = ("--learner", "sprint")


def test_one_topology_takes_job_after_job_and_survives_a_killed_worker(cluster, new_model):
    settings = ("--set", "prune=false", "--set", "memory=1")
    model = new_model("exact", 200_000, *settings)
    bad = model.folder / "bad.csv"
    bad.write_text(model.write(slice(0, 2)).read_text() + "much,red,1,1,1,yes\n")
    cluster.stormtree("build", "exact", bad)
    assert model.status()["build"]["state"] == "waiting"
    with cluster.submitted("sprint", "exact", workers=4):
        build = model.wait_for(lambda status: status["build"]["state"] == "failed")["build"]
        assert "bad.csv, line 4: column 'amount': 'much' is not a number" in build["error"]

        model.feed(0, 20_000)
        send(cluster, "exact.train", [b"{bad"])
        built = cluster.stormtree_json("build", "exact", "--wait")
        assert built["fingerprint"] == model.local_fingerprint(20_000, *SPRINT, *settings)
        assert "invalid JSON" in receive(cluster, "exact.rejected", 1)[0]["reason"]
        status = model.wait_for(lambda s: all("pid" in task for task in s["tasks"]))
        assert (status["rows_learned"], status["rows_rejected"], status["lag"]) == (20_000, 1, 0)
        lists = [task for task in status["tasks"] if task["component"] == "lists"]
        assert len({task["supervisor"] for task in lists}) == 4

        os.kill(lists[0]["pid"], signal.SIGSTOP)  # so that the job cannot end before the kill
        cluster.stormtree("build", "exact", model.file)
        model.wait_for(lambda status: status["build"]["state"] == "reading")
        os.kill(lists[0]["pid"], signal.SIGKILL)
        status = model.wait_for(lambda status: status["build"]["state"] == "done")
    assert status["fingerprint"] == model.local_fingerprint(200_000, *SPRINT, "--set=prune=false")
    assert (status["version"], status["build"]["job"]) == (2, 3)
    assert status["build"]["attempt"] > 1
    assert "job 1: " in status["build"]["last_failure"]


def test_one_and_two_tasks_build_the_same_tree_and_classify_serves_it(cluster, new_model):
    model, one = new_model("plain", 10_000, "--partitions", "2"), {"STORMTREE_TASKS": "1"}
    local = SprintClassifier().fit(model.X, model.y)
    questions = [{"id": number} | row for number, row in enumerate(model.records[:100])]
    with cluster.submitted("sprint", "plain", env={"STORMTREE_TASKS": "2"}):
        first = cluster.stormtree_json("build", "plain", model.file, "--wait")
        model.feed(0, 10_000)
        assert cluster.stormtree_json("build", "plain", "--wait")["rows_learned"] == 10_000
    with (
        cluster.running("sprint", "plain", env=one),
        cluster.submitted("classify", "plain", env=one),
    ):
        last = cluster.stormtree_json("build", "plain", model.file, "--wait")
        model.wait_for(lambda s: any(task.get("version") == 3 for task in s["tasks"]))
        send(cluster, "plain.classify", questions)
        answers = sorted(receive(cluster, "plain.predictions", 100), key=lambda a: a["id"])
    assert first["fingerprint"] == last["fingerprint"] == local.fingerprint_
    assert [answer["prediction"] for answer in answers] == local.predict(model.X[:100]).tolist()
    cluster.stormtree("models", "export", "plain", model.folder / "plain.model")
    assert load(model.folder / "plain.model").fingerprint_ == local.fingerprint_


def test_a_dirty_table_with_an_interaction_gives_the_tree_of_one_process(cluster, tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "dirty.csv"
    shop, x, kind = rng.integers(0, 5_000, 15_000), rng.random(15_000), rng.integers(0, 4, 15_000)
    label = np.char.add("class", (2 * (shop % 2) + ((x > 0.5) ^ (kind > 1))).astype(str))
    label[5::12] = [f"junk{number}" for number in range(1_250)]
    columns = {"shop": np.char.add("s", shop.astype(str)), "kind": np.array(list("abcd"))[kind]}
    pd.DataFrame(columns | {"x": x, "label": label}).to_csv(file, index=False)
    local = in_process_json("train", file, *SPRINT)
    cluster.stormtree("create", "dirty", "--like", file, *SPRINT)
    with cluster.submitted("sprint", "dirty", env={"STORMTREE_TASKS": "2"}):
        cluster.stormtree("build", "dirty", file, "--wait")
    built = cluster.stormtree_json("status", "dirty")
    assert built["fingerprint"] == local["fingerprint"]
    assert (built["rows_learned"], built["rows_with_stray_label"]) == (13_750, 1_250)
    assert built["training_accuracy"] > 0.9


def test_a_model_of_another_learner_is_not_built(cluster, new_model):
    model = new_model("other", 100, "--learner", "cvfdt")
    refusal = cluster.stormtree("build", "other", model.file, check=False).stderr
    assert "model other is a pht model" in refusal
