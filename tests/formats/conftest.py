import json
import socket
import subprocess

import msgpack
import pytest
import redis

from formats.write_samples import restore_redis
from stormtree.base import folders
from stormtree.cluster.install import TOOLS, install
from stormtree.cluster.ports import is_listening
from stormtree.redis.models import open_model
from support import wait_until


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """The address of an empty Redis, from the local cluster's installation. Nothing else runs."""
    install([TOOLS], print)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [folders.tools() / "bin" / "redis-server", "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("redis")) as server:
        try:
            wait_until(lambda: is_listening(port), interval=0.02, what="Redis to start")
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def refusing_address():
    """An address that refuses connections. The port is kept, so no other program can take it."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture(scope="session")
def project_with(redis_server, refusing_address, tmp_path_factory):
    """Puts a sample alone in a database of Redis. Returns a project that calls it `stored`."""

    def project_with(sample, database=0):
        url, project = f"{redis_server}/{database}", tmp_path_factory.mktemp("project")
        with redis.Redis.from_url(url) as client:
            client.flushdb()
            restore_redis(client, msgpack.unpackb(sample.file(".redis").read_bytes()))
            for job in ("training", "serving"):  # The release's topologies have ended.
                client.hset(f"stormtree:{sample.name}:{job}", "expiry", 0)
        options = {"environment": "stored", "redis": url, "kafka": refusing_address}
        environment = {
            "nimbus": refusing_address,
            "use_ssh_for_nimbus": False,
            "options": {f"stormtree.{name}": value for name, value in options.items()},
        }
        (project / "config.json").write_text(json.dumps({"envs": {"stored": environment}}))
        return project

    return project_with


@pytest.fixture
def model(sample, project_with, monkeypatch):
    """The test's sample, in Redis. Commands find it with `--env stored`."""
    monkeypatch.chdir(project_with(sample))
    model = open_model(sample.name, "stored")
    # By default, the rows that wait for labels would expire a week after the sample was written.
    model.client.set(model.key("labelwait"), 1_000_000_000)
    return model
