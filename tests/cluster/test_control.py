import os
import socket
import subprocess

import psutil
import pytest
import redis

from isolated_cluster import isolate
from stormtree.base.environment import load_environment
from stormtree.base.errors import StormtreeError
from stormtree.cluster import down, processes, status, up
from stormtree.cluster.ports import Ports
from stormtree.storm.nimbus import running_topologies
from support import wait_until


def pids(state):
    return {name: daemon["pid"] for name, daemon in state["daemons"].items()}


def test_up_restarts_only_what_is_dead(cluster):
    before = pids(status())
    assert pids(up()) == before

    subprocess.run(["redis-cli", "set", "survivor", "yes"], check=True)
    psutil.Process(before["redis"]).terminate()
    wait_until(lambda: not status()["running"])
    after = pids(up())
    assert [name for name in before if before[name] != after[name]] == ["redis"]
    assert redis.Redis.from_url(cluster.redis).getdel("survivor") == b"yes"


def test_status_as_json(cluster):
    state = cluster.stormtree_json("cluster", "status")
    assert (state["kafka"], state["redis"]) == (cluster.kafka, cluster.redis)
    assert state["supervisors"] == 4


def test_daemons_listen_on_loopback_only(cluster):
    for pid in pids(status()).values():
        addresses = processes.listening_addresses([psutil.Process(pid)])
        assert {host for host, _ in addresses} == {"127.0.0.1"}


def test_a_taken_port_is_named_before_anything_starts(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    port = Ports.chosen().kafka
    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(StormtreeError, match=f"Port {port}, which kafka needs, is taken"),
    ):
        up()
    assert not any(pids(status()).values())


def test_down_spares_a_process_that_was_given_a_recorded_id(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=os.sep) as bystander:
        (tmp_path / "nimbus").mkdir()
        (tmp_path / "nimbus" / "pid").write_text(str(bystander.pid))
        down()
        assert bystander.poll() is None


def test_an_absent_nimbus_is_named(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    environment = load_environment()
    with pytest.raises(StormtreeError, match=f"Nimbus at {environment.nimbus} does not answer"):
        running_topologies(environment, "any")
