"""Throughput under bad input, and memory under a backlog and in a soak."""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice

import confluent_kafka
import pyarrow as pa
from pyarrow import csv

from benchmarks import kafka_load, report, stormtree_command
from benchmarks.local_cluster import BenchmarkCluster, loads, start_cluster
from benchmarks.report import COUNT, RATIO, Table
from stormtree.base.environment import MAX_MESSAGE_BYTES
from stormtree.cluster import status
from stormtree.cluster.daemons import all_daemons
from stormtree.redis.models import SERVING, TRAINING, StoredModel

# For each number of rows a message: the good rows in all, and the bytes of a huge message.
BAD_INPUT = {1: (1_500_000, 100_000), 1_000: (6_000_000, MAX_MESSAGE_BYTES)}
SOAK_RATE, SOAK_REQUESTS = 5_000, 500
# A sample has the bytes of the largest process of each kind, by the kind's name.
Sample = dict[str, int]


def drifting_table(cluster: BenchmarkCluster) -> pa.Table:
    stormtree_command.generate("agrawal", 600_000, file := cluster.servers.project / "rows.csv")
    return csv.read_csv(file)


def create(cluster: BenchmarkCluster, *options: str) -> StoredModel:
    return cluster.create_like(cluster.servers.project / "rows.csv", *options)


def producer_for(cluster: BenchmarkCluster) -> confluent_kafka.Producer:
    options = {"enable.idempotence": True, "message.max.bytes": 2 * MAX_MESSAGE_BYTES}
    return confluent_kafka.Producer({"bootstrap.servers": cluster.kafka, **options})


def grouped(lines: Iterator[bytes], rows: int) -> Iterator[bytes]:
    while message := b"\n".join(islice(lines, rows)):
        yield message


def with_bad_input(messages: Iterable[bytes], huge: int) -> Iterator[bytes]:
    """Keep every good row, and add one of five kinds of bad input at each hundredth message."""
    kinds: list[Callable[[bytes], list[bytes]]] = [
        lambda good: [good, good.replace(b"}", b",")],
        lambda good: [good, good.replace(b'"age":', b'"age":"old","was":')],
        lambda good: [good, b'{"car":"%b","class":"refuse"}' % (b"x" * huge)],
        lambda good: [good, b'{"a":' * 2_000 + b"1" + b"}" * 2_000],
        lambda good: [b"{bad\n" + good],
    ]
    for number, message in enumerate(messages):
        yield from [message] if number % 100 else kinds[number // 100 % 5](message)


def fill(cluster: BenchmarkCluster, model: StoredModel, messages: Iterable[bytes]) -> None:
    producer, queued = producer_for(cluster), 0
    for message in messages:
        producer.produce(model.topics["train"], message)
        if (queued := queued + len(message)) > 4_000_000:
            queued = producer.flush()
    producer.flush()


def bad_input(cluster: BenchmarkCluster, data: pa.Table, sizes: list[int]) -> Iterator[Table]:
    rates = {"clean": COUNT, "spoiled": COUNT, "spoiled / clean": RATIO}
    table = Table(
        "Good rows a second, with one bad message in a hundred",
        {"rows a message": COUNT, **rates, "lines rejected": COUNT, "same model": ""},
    )
    lines = list(kafka_load.json_lines(data, len(data)))
    for size in sizes:
        (rows, huge), runs = BAD_INPUT[size], []
        for is_spoiled in (False, True):
            model, messages = create(cluster), grouped(islice(cycle(lines), rows), size)
            fill(cluster, model, with_bad_input(messages, huge) if is_spoiled else messages)
            runs.append(cluster.train(model, rows))
        clean, bad = runs
        same = "yes" if clean.record["fingerprint"] == bad.record["fingerprint"] else "no"
        speeds = rows / clean.seconds, rows / bad.seconds, clean.seconds / bad.seconds
        table.add(size, *speeds, bad.record["rows_rejected"], same)
    yield table


def sample(model: StoredModel) -> Sample:
    components = {
        load["pid"]: f"{load['job']}: {load['component']}" for load in loads(model).values()
    }
    found = Counter({"Redis's data": model.client.info("memory")["used_memory"]})
    for daemon in all_daemons():
        named = [(daemon.name.partition("-")[0], daemon.process())]
        for process in daemon.workers():
            named.append((components.get(process.pid, "worker JVM"), process))
        for name, process in named:
            if name != "worker JVM" or process.name() == "java":
                # Mapped files are left out: the system drops their pages, which would hide growth.
                memory = process.memory_info()
                found[name] = max(found[name], memory.rss - memory.shared)
    return found


def by_quarter(title: str, samples: list[tuple[float, Sample]]) -> Table:
    """Each sample comes with the share of the run that was done."""
    peaks: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
    for done, sizes in samples:
        for name, size in sizes.items():
            quarter = min(int(4 * done), 3)
            peaks[name][quarter] = max(peaks[name][quarter], size / 2**20)
    table = Table(title, {"process": "", **dict.fromkeys(["1st", "2nd", "3rd", "4th"], COUNT)})
    for name in sorted(peaks, key=lambda name: (":" in name, name.lower())):
        table.add(name, *peaks[name])
    return table


def backlog(cluster: BenchmarkCluster, data: pa.Table, rows: int) -> Iterator[Table]:
    model, samples, learned = create(cluster), [], 0
    fill(cluster, model, grouped(kafka_load.json_lines(data, rows), 1_000))
    with cluster.running("pht", model):
        while learned < rows:
            learned = model.record(TRAINING).get("rows_learned", 0)
            samples.append((learned / rows, sample(model)))
            time.sleep(0.5)
    assert learned == rows
    yield by_quarter("Peak MiB in each quarter of a backlog", samples)


def soak(cluster: BenchmarkCluster, data: pa.Table, seconds: int) -> Iterator[Table]:
    """No label comes for the rows that are classified, so they wait until they are pushed out."""
    model, producer, samples = create(cluster, "--set=labelrows=50000"), producer_for(cluster), []
    rows = cycle(grouped(kafka_load.json_lines(data, len(data)), SOAK_RATE))
    requests = kafka_load.json_lines(data.drop_columns("class"), seconds * SOAK_REQUESTS)
    with cluster.running("pht", model, tasks=2), cluster.running("classify", model, tasks=1):
        pids, start = {load["pid"] for load in loads(model).values()}, time.monotonic()
        for second in range(seconds):
            producer.produce(model.topics["train"], next(rows))
            for row, line in enumerate(islice(requests, SOAK_REQUESTS), second * SOAK_REQUESTS):
                producer.produce(model.topics["classify"], b'{"id":%d,%s' % (row, line[1:]))
            producer.flush()
            if second % 5 == 0:
                samples.append((second / seconds, sample(model)))
            time.sleep(max(start + second + 1 - time.monotonic(), 0))
        time.sleep(10)
        restarts = len(pids - {load["pid"] for load in loads(model).values()})
        assert status()["running"]
    yield by_quarter("Peak MiB in each quarter of a soak", samples)
    training, answered = model.record(TRAINING), model.record(SERVING)["totals"]["rows_classified"]
    counts = {
        "rows sent": seconds * SOAK_RATE,
        "learned": training["rows_learned"],
        "asked": seconds * SOAK_REQUESTS,
        "answered": answered,
        "drifts": training["summary"]["drifts"],
        "versions": training["version"],
        "kept": len(training["snapshots"]),
        "tasks restarted": restarts,
    }
    table = Table("Counts of the soak", dict.fromkeys(counts, COUNT))
    table.add(*counts.values())
    yield table


def main() -> None:
    sections = {
        "bad-input": lambda: bad_input(cluster, data, arguments.sizes),
        "backlog": lambda: backlog(cluster, data, arguments.rows),
        "soak": lambda: soak(cluster, data, 60 * arguments.minutes),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=BAD_INPUT, default=list(BAD_INPUT))
    parser.add_argument("--rows", type=int, default=20_000_000, help="in the backlog")
    parser.add_argument("--minutes", type=int, default=30, help="of the soak")
    report.add_arguments(parser, sections)
    arguments = parser.parse_args()
    with start_cluster() as cluster:
        data = drifting_table(cluster)
        tables = (table for section in arguments.only for table in sections[section]())
        report.publish(tables, report.environment(["stormtree"]), arguments.page)


if __name__ == "__main__":
    main()
