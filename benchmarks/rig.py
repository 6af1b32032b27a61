"""A five-node cluster of the benchmarks' own, and timed runs of the topologies on it."""

import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pytest
from pyarrow import csv

from benchmarks import streams
from benchmarks.cache import CACHE
from stormtree import cluster
from stormtree.redis import activity
from stormtree.redis.models import TRAINING, StoredModel, open_model
from stormtree.storm.status import status_of

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from isolated_cluster import IsolatedCluster, isolate
from support import wait_until

# Tasks report their load this often.
_REPORT_SECONDS = 2.5


class Run(NamedTuple):
    seconds: float
    # Each task's last report, with `cpu_seconds` counted from the start of the run
    tasks: list[dict[str, Any]]
    record: dict[str, Any]


class Rig:
    def __init__(self, servers: IsolatedCluster) -> None:
        self.servers, self.kafka = servers, servers.kafka

    def create(self, table: pa.Table, *options: str) -> StoredModel:
        like = self.servers.project / "like.csv"
        csv.write_csv(table.slice(0, 2_000), like)
        types = [f"--type={column}=categorical" for column in streams.nominal_columns(table.schema)]
        return self.create_like(like, *types, *options)

    def create_like(self, file: Path, *options: str) -> StoredModel:
        name = f"m{uuid.uuid4().hex[:8]}"
        self.servers.stormtree("create", name, "--like", file, *options)
        return open_model(name, self.servers.environment)

    @contextmanager
    def running(self, topology: str, model: StoredModel, tasks: int = 4) -> Iterator[None]:
        """A submitted topology, once all its tasks are up."""
        with self.servers.submitted(topology, model.name, env={"STORMTREE_TASKS": str(tasks)}):
            wait_until(lambda: _has_started(model), timeout=180, interval=1)
            yield

    @contextmanager
    def held(self, model: StoredModel, topologies: dict[str, str], tasks: int) -> Iterator[Any]:
        """Each job's topology, up but kept waiting by a lease.

        Yields a function that lets one job go, and returns the seconds until a condition holds.
        """
        for job in topologies:
            model.client.hset(model.key(job), mapping={"owner": "the benchmark", "expiry": 2**53})

        def release(job: str, is_done: Callable[[], bool]) -> float:
            model.client.hset(model.key(job), "expiry", 0)
            start = time.perf_counter()
            wait_until(is_done, 900, 0.05)
            return time.perf_counter() - start

        with ExitStack() as stack:
            for topology in topologies.values():
                variables = {"STORMTREE_TASKS": str(tasks)}
                stack.enter_context(self.servers.submitted(topology, model.name, env=variables))
            wait_until(lambda: _has_started(model), timeout=180, interval=1)
            time.sleep(_REPORT_SECONDS)
            yield release

    def train(self, model: StoredModel, rows: int, tasks: int = 4) -> Run:
        """Time from letting a trainer at its full topic until Redis has the last checkpoint."""
        with self.held(model, {TRAINING: model.settings.family}, tasks) as release:
            before = loads(model)
            seconds = release(TRAINING, lambda: model.record(TRAINING).get("rows_learned") == rows)
            time.sleep(_REPORT_SECONDS)
            return Run(seconds, loads_since(model, before), model.record(TRAINING))

    def processes(self) -> list[psutil.Process]:
        """The daemons, the workers and their Python tasks."""
        daemons = [psutil.Process(daemon["pid"]) for daemon in cluster.status()["daemons"].values()]
        return [process for top in daemons for process in (top, *top.children(recursive=True))]


def _has_started(model: StoredModel) -> bool:
    return {"pid" in task for task in status_of(model)["tasks"]} == {True}


def loads(model: StoredModel) -> dict[tuple[str, int], dict[str, Any]]:
    reported = activity.read_loads(model)
    return {(name, task): load for name in reported for task, load in reported[name].items()}


def loads_since(model: StoredModel, before: dict[tuple[str, int], dict[str, Any]]) -> list[dict]:
    counters = ("cpu_seconds", "busy_seconds", "time")
    return [
        load | {name: load[name] - before[task][name] for name in counters}
        for task, load in sorted(loads(model).items())
    ]


@contextmanager
def open_rig() -> Iterator[Rig]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, pytest.MonkeyPatch.context() as patch:
        isolate(patch, Path(folder, "data"))
        Path(folder, "project").mkdir()
        try:
            cluster.up(lambda message: None)
            yield Rig(IsolatedCluster(Path(folder, "project")))
        finally:
            cluster.down(lambda message: None)
