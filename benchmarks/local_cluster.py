"""A five-node cluster of the benchmarks' own, and timed runs of the topologies on it."""

import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pytest
from pyarrow import csv

from benchmarks import streams
from benchmarks.cache import CACHE
from stormtree.cluster import down, status, up
from stormtree.kafka import clients
from stormtree.redis import activity
from stormtree.redis.models import TRAINING, StoredModel, open_model
from stormtree.storm.status import status_of

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from isolated_cluster import IsolatedCluster, isolate
from support import wait_until

# Tasks report their load this often.
_REPORT_SECONDS = 2.5


class Run(NamedTuple):
    """A timed training run.

    `tasks` has each task's last report of its load, counted from the start of the run, and
    `record` is the model's last commit.
    """

    seconds: float
    tasks: list[dict[str, Any]]
    record: dict[str, Any]


class BenchmarkCluster:
    """Creates models and runs topologies on a cluster whose daemons are up."""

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

    def remove(self, model: StoredModel) -> None:
        """Give back the memory and the disk that a model and its topics take."""
        model.client.unlink(*model.client.scan_iter(model.key("*")))
        with closing(clients.admin(model.environment)) as admin:
            admin.delete_topics(list(model.topics.values()))

    @contextmanager
    def running(self, topology: str, model: StoredModel, tasks: int = 4) -> Iterator[None]:
        """Submit a topology, wait until all its tasks are up, and kill it afterwards."""
        with self.servers.submitted(
            topology, model.name, env={"STORMTREE_TASKS": str(tasks)}, workers=4
        ):
            wait_until(lambda: _has_started(model), timeout=180, interval=1)
            yield

    @contextmanager
    def paused(self, model: StoredModel, topologies: dict[str, str], tasks: int) -> Iterator[Any]:
        """Start each job's topology, but hold the job's lease, so that start-up is not timed.

        Yields a function that releases one job, and returns the seconds until a condition holds.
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
                stack.enter_context(
                    self.servers.submitted(topology, model.name, env=variables, workers=4)
                )
            wait_until(lambda: _has_started(model), timeout=180, interval=1)
            time.sleep(_REPORT_SECONDS)
            yield release

    def train(self, model: StoredModel, rows: int, tasks: int = 4) -> Run:
        """Time a trainer on a full topic, from its release until Redis has the last checkpoint."""
        with self.paused(model, {TRAINING: model.settings.family}, tasks) as release:
            before = loads(model)
            seconds = release(TRAINING, lambda: model.record(TRAINING).get("rows_learned") == rows)
            time.sleep(_REPORT_SECONDS)
            return Run(seconds, loads_since(model, before), model.record(TRAINING))

    def processes(self) -> list[psutil.Process]:
        """The daemons, the workers and their Python tasks."""
        daemons = [psutil.Process(daemon["pid"]) for daemon in status()["daemons"].values()]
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
def start_cluster() -> Iterator[BenchmarkCluster]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, pytest.MonkeyPatch.context() as patch:
        isolate(patch, Path(folder, "data"))
        Path(folder, "project").mkdir()
        try:
            up()
            yield BenchmarkCluster(IsolatedCluster(Path(folder, "project")))
        finally:
            down()
