"""What it costs `classify` to hold a million rows for their labels, on a five-node cluster."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import orjson
import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks import kafka_load, report
from benchmarks.local_cluster import BenchmarkCluster, loads, start_cluster
from benchmarks.report import COUNT, RATIO, Table
from stormtree.kafka import clients
from stormtree.kafka.sender import Sender
from stormtree.redis.models import SERVING, StoredModel

WAITING, SAMPLE = 1_000_000, 50_000
ROWS, ROWS_A_MESSAGE = 2_000_000, (1_000, 1)
RATE, SECONDS = 20_000, 15


class Serving:
    """Sends rows and labels to a running `classify` topology, and times it."""

    def __init__(self, cluster: BenchmarkCluster, model: StoredModel, rows: pa.Table) -> None:
        self._cluster, self._model, self._rows = cluster, model, rows
        self.next_id = 0

    def keep(self, rows: int) -> None:
        """Let that many rows wait for labels. 0 turns late labels off."""
        values = {"labelwait": 86_400 * bool(rows), "labelrows": max(rows, 1)}
        self._model.client.mset({self._model.key(name): value for name, value in values.items()})
        time.sleep(2)

    def classify(self, rows: int, per_message: int) -> tuple[float, float]:
        lines = enumerate(kafka_load.json_lines(self._rows, rows), self.next_id)
        self.next_id += rows
        named = (b'{"id":"row-%d",%s' % (number, line[1:]) for number, line in lines)
        return self._timed("classify", named, rows, per_message, "totals", "rows_classified")

    def label(self, labels: list[str]) -> tuple[float, float]:
        """Label the rows that wait, in a random order."""
        ids = np.random.default_rng(0).permutation(range(self.next_id - WAITING, self.next_id))
        lines = (b'{"id":"row-%d","class":"%s"}' % (n, labels[n % SAMPLE].encode()) for n in ids)
        return self._timed("labels", lines, WAITING, 1_000, "labels", "rows_joined")

    def delays(self) -> list[float]:
        """The median and the 99th percentile, in milliseconds."""
        topics = self._model.topics
        seconds = kafka_load.answer_delays(self._cluster.kafka, topics, self._rows, RATE, SECONDS)
        time.sleep(2)
        return (np.quantile(seconds, [0.5, 0.99], method="higher") * 1e3).tolist()

    def roll_back(self) -> float:
        """Seconds from starting the command until the last answer of the newer version."""
        model = self._model
        with closing(clients.consumer(model.environment)) as consumer:
            consumer.assign(clients.partitions_of(consumer, model.topics["predictions"]))
            consumer.seek_to_end()
            consumer.poll(timeout_ms=500)
            sender, start = Sender(model.environment), time.perf_counter()
            self._cluster.servers.stormtree("models", "rollback", model.name, 1)
            newer = time.perf_counter()
            while time.perf_counter() < newer + 2:
                sender.send(model.topics["classify"], b"{}")
                answers = chain(*consumer.poll(timeout_ms=50).values())
                if any(orjson.loads(answer.value)["version"] != 1 for answer in answers):
                    newer = time.perf_counter()
        return newer - start

    def _timed(
        self, role: str, lines: Iterator[bytes], rows: int, per_message: int, part: str, name: str
    ) -> tuple[float, float]:
        """Take the topology's lease, fill a topic, and give the lease back, for a new epoch.

        Returns the rows a second after the first quarter, and the seconds until the first commit.
        """
        model, key = self._model, self._model.key(SERVING)

        def done() -> int:
            return model.record(SERVING).get(part, {}).get(name, 0)

        model.client.hset(key, mapping={"owner": "the benchmark", "expiry": 2**50, "epoch": 1})
        time.sleep(1)
        kafka_load.fill(self._cluster.kafka, model.topics[role], lines, per_message)
        before, released = done(), time.perf_counter()
        model.client.hset(key, "expiry", 0)
        _, resumed = _reached(done, before + 1)
        # While the waiting rows load, the spout reads ahead. That head start must not count.
        first, start = _reached(done, before + rows // 4)
        last, stop = _reached(done, before + rows)
        return (last - first) / (stop - start), resumed - released


def _reached(figure: Callable[[], int], goal: int) -> tuple[int, float]:
    deadline = time.perf_counter() + 300
    while (value := figure()) < goal:
        if time.perf_counter() > deadline:
            raise TimeoutError(f"{value:,} of {goal:,}")
        time.sleep(0.05)
    return value, time.perf_counter()


def measure(cluster: BenchmarkCluster) -> Iterable[Table]:
    sample, saved = cluster.servers.project / "sample.csv", cluster.servers.project / "sample.model"
    sample.write_text(cluster.servers.stormtree("generate", "agrawal", "--rows", SAMPLE).stdout)
    cluster.servers.stormtree("train", sample, "--save", saved)
    model, table = cluster.create_like(sample), csv.read_csv(sample)
    for _ in range(2):
        cluster.servers.stormtree("models", "import", model.name, saved, "--replace")
    serving = Serving(cluster, model, table.drop_columns("class"))
    with cluster.running("classify", model):
        serving.keep(WAITING)
        serving.classify(WAITING, 10)  # This untimed pass also warms the JVMs up.
        held_delays = serving.delays()
        held = {size: serving.classify(ROWS, size) for size in ROWS_A_MESSAGE}
        (task,) = (task for task in loads(model).values() if task["component"] == "evaluate")
        memory = psutil.Process(task["pid"]).memory_info().rss
        stored = model.client.memory_usage(model.key(f"{SERVING}:chunks"), samples=0)
        joining, _ = serving.label(table["class"].to_pylist())
        serving.keep(0)
        plain_delays = serving.delays()
        plain = {size: serving.classify(ROWS, size)[0] for size in ROWS_A_MESSAGE}
        rollback = serving.roll_back()

    columns = {"none kept": COUNT, "a million waiting": COUNT}
    rates = Table("Rows classified a second", {"rows a message": COUNT, **columns, "ratio": RATIO})
    for size in ROWS_A_MESSAGE:
        rates.add(size, plain[size], held[size][0], held[size][0] / plain[size])
    delays = Table(f"Milliseconds to an answer, at {RATE:,} messages a second", {"": "", **columns})
    for name, *pair in zip(("median", "99%"), plain_delays, held_delays, strict=True):
        delays.add(name, *pair)
    columns = {"EvaluateBolt MiB": COUNT, "Redis MiB": COUNT, "labels joined a second": COUNT}
    costs = Table(
        "A million waiting rows", columns | {"seconds to resume": ".1f", "to roll back": ".1f"}
    )
    costs.add(memory / 2**20, stored / 2**20, joining, held[1][1], rollback)
    return rates, delays, costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, help="a docs page whose tables to renew")
    page = parser.parse_args().page
    with start_cluster() as cluster:
        report.publish(measure(cluster), report.environment(["stormtree", "kafka-python"]), page)


if __name__ == "__main__":
    main()
