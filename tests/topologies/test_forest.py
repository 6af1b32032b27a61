"""The forest's topology on a real Storm, with real Kafka and Redis."""

import os
import signal

import numpy as np
import pandas as pd

from kafka_clients import receive, send
from stormtree import ForestClassifier, ForestRegressor, load
from stormtree.data.generators import generate

RETUNED = {"trees": 12, "period": 700, "prune": 0.25, "margin": 0.2, "selection": "margin"}


def tasks_of(status, component):
    return [task for task in status["tasks"] if task["component"] == component]


def test_any_number_of_tasks_learns_the_same_forest_through_a_retuning_and_a_crash(
    cluster, new_model
):
    model = new_model("sales", 60_000, "--learner", "forest")
    assert "sparse submit -n forest" in model.created
    local = ForestClassifier().fit(model.X[:10_500], model.y[:10_500])
    with cluster.submitted("forest", "sales", workers=2):
        model.feed(0, 10_500)  # Candidates are growing at this row.
        assert model.learned(10_500)["fingerprint"] == local.fingerprint_

        def is_spread(status):
            tasks = tasks_of(status, "trees")
            spread = len(tasks) == 4 and all(task.get("trees_grown") for task in tasks)
            return spread and sum(task["trees"] for task in tasks) == 32

        model.wait_for(is_spread)
        model.redis.mset({f"stormtree:sales:{name}": value for name, value in RETUNED.items()})
        status = model.wait_for(lambda status: len(status["retunings"]) == len(RETUNED))
        model.feed(10_500, 40_000)
        os.kill(tasks_of(status, "trees")[0]["pid"], signal.SIGKILL)
        model.feed(40_000, 45_000)
        model.learned(45_000)
    model.feed(45_000, 60_000)
    with cluster.submitted("forest", "sales", env={"STORMTREE_TASKS": "2"}):
        status = model.learned(60_000)
    local.set_params(**RETUNED).partial_fit(model.X[10_500:], model.y[10_500:])
    assert (status["fingerprint"], status["trees"]) == (local.fingerprint_, 12)
    assert status["drifts"] > 0
    cluster.stormtree("models", "export", "sales", model.folder / "sales.model")
    assert load(model.folder / "sales.model").fingerprint_ == local.fingerprint_


def test_one_task_learns_a_number_and_classify_serves_it(cluster, imported_model, tmp_path):
    X = pd.DataFrame(next(generate("friedman", 6_000)))
    X[1_000:].to_csv(tmp_path / "rows.csv", index=False)
    y = X.pop("y")
    local = ForestRegressor(lag=0).fit(X[:1_000], y[:1_000])
    model = imported_model("price", local)
    cluster.stormtree("feed", "price", tmp_path / "rows.csv")
    local.partial_fit(X[1_000:], y[1_000:])
    one = {"STORMTREE_TASKS": "1"}
    with (
        cluster.submitted("forest", "price", env=one),
        cluster.submitted("classify", "price", env=one),
    ):
        status = model.learned(6_000)
        assert status["fingerprint"] == local.fingerprint_
        model.wait_for(
            lambda s: (
                [task.get("version") for task in tasks_of(s, "classify")] == [status["version"]]
            )
        )
        send(cluster, "price.classify", X[-50:].to_dict("records"))
        answers = [answer["prediction"] for answer in receive(cluster, "price.predictions", 50)]
    np.testing.assert_array_equal(answers, local.predict(X[-50:]))
