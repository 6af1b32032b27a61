"""Stock sparse, the binary pipe and the base classes, on a topology made to strain them."""

import shutil
from pathlib import Path

import pytest
import redis

from isolated_cluster import listening_hosts
from stormtree.cluster.daemons import all_daemons
from stormtree.storm.nimbus import running_topologies
from support import wait_until

PROBE = Path(__file__).with_name("probe")


@pytest.fixture(scope="module")
def store(cluster):
    shutil.copy(PROBE / "probe.py", cluster.project / "topologies")
    shutil.copy(PROBE / "probe_components.py", cluster.project / "src")
    with redis.Redis.from_url(cluster.redis, decode_responses=True) as client:
        yield client


def check_round_trip(store, model):
    wait_until(lambda: store.hget(model, "acked") and store.hget(model, "busy"), timeout=120)
    wait_until(lambda: int(store.hget(model, "ticks") or 0) >= 3)
    found = store.hgetall(model)
    assert [value for key, value in found.items() if key.startswith("echo")] == ["True"] * 4
    assert "ndarray" in found["unencodable"]
    assert 0 <= float(found["busy"]) <= 1


def test_submitted_topology(cluster, store):
    # Both components are silent for longer than Storm would put up with.
    patience = ["-o", "topology.subprocess.timeout.secs=10", "-o", "probe.pause=14"]
    with cluster.submitted("probe", "on-cluster", *patience, name="probe", workers=4) as name:
        check_round_trip(store, "on-cluster")
        assert name in cluster.sparse("list").stdout.replace("\n", "")
        wait_until(lambda: "printed in process" in cluster.worker_log(name))
        wait_until(lambda: "printed at import" in cluster.worker_log(name))

        workers = [worker for daemon in all_daemons() for worker in daemon.workers()]
        assert listening_hosts(workers) == {"127.0.0.1"}

        def tasks():
            (topology,) = running_topologies(cluster.environment, "on-cluster")
            return topology["tasks"]

        assert sorted(task["component"] for task in tasks()) == ["echo"] * 4 + ["hub", "source"]
        wait_until(lambda: len({task["supervisor"] for task in tasks()} - {None}) == 4)
        assert [task["last_error"] for task in tasks()] == [None] * 6
        assert running_topologies(cluster.environment, "another") == []

        store.hset("on-cluster", "crash", 1)

        def hub_with_its_error():
            """Its worker dies with it, so the tasks beside it may have errors of their own."""
            (hub,) = [task for task in tasks() if task["component"] == "hub"]
            return str(hub["last_error"]).startswith("RuntimeError: asked to crash") and hub

        crashed = wait_until(hub_with_its_error)
        wait_until(lambda: "asked to crash" in Path(crashed["log"]).read_text())


def test_submit_needs_a_model(cluster, store):
    result = cluster.sparse("submit", "-n", "probe", check=False)
    assert result.returncode != 0
    assert "-o stormtree.model=NAME" in result.stderr
