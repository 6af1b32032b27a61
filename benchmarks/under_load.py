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
from benchmarks.report import COUNT, RATIO, Table
from benchmarks.rig import Rig, loads, open_rig
from stormtree import cluster
from stormtree.base.environment import MAX_MESSAGE_BYTES
from stormtree.cluster.daemons import all_daemons
from stormtree.redis.models import SERVING, TRAINING, StoredModel

# Rows a message -> good rows in all, and the bytes of a huge message
BAD_INPUT = {1: (1_500_000, 100_000), 1_000: (6_000_000, MAX_MESSAGE_BYTES)}
SOAK_RATE, SOAK_QUESTIONS = 5_000, 500
# Name -> bytes, for the largest process of each kind
Sample = dict[str, int]


def drifting_table(rig: Rig) -> pa.Table:
    stormtree_command.generate("agrawal", 600_000, file := rig.servers.project / "rows.csv")
    return csv.read_csv(file)


def create(rig: Rig, *options: str) -> StoredModel:
    return rig.create_like(rig.servers.project / "rows.csv", *options)


def producer_for(rig: Rig) -> confluent_kafka.Producer:
    options = {"enable.idempotence": True, "message.max.bytes": 2 * MAX_MESSAGE_BYTES}
    return confluent_kafka.Producer({"bootstrap.servers": rig.kafka, **options})


def grouped(lines: Iterator[bytes], rows: int) -> Iterator[bytes]:
    while message := b"\n".join(islice(lines, rows)):
        yield message


def spoiled(messages: Iterable[bytes], huge: int) -> Iterator[bytes]:
    """Every good row, and in each hundredth message one of five kinds of bad input."""
    kinds: list[Callable[[bytes], list[bytes]]] = [
        lambda good: [good, good.replace(b"}", b",")],
        lambda good: [good, good.replace(b'"age":', b'"age":"old","was":')],
        lambda good: [good, b'{"car":"%b","class":"refuse"}' % (b"x" * huge)],
        lambda good: [good, b'{"a":' * 2_000 + b"1" + b"}" * 2_000],
        lambda good: [b"{bad\n" + good],
    ]
    for number, message in enumerate(messages):
        yield from [message] if number % 100 else kinds[number // 100 % 5](message)


def fill(rig: Rig, model: StoredModel, messages: Iterable[bytes]) -> None:
    producer, queued = producer_for(rig), 0
    for message in messages:
        producer.produce(model.topics["train"], message)
        if (queued := queued + len(message)) > 4_000_000:
            queued = producer.flush()
    producer.flush()


def bad_input(rig: Rig, data: pa.Table, sizes: list[int]) -> Iterator[Table]:
    rates = {"clean": COUNT, "spoiled": COUNT, "spoiled / clean": RATIO}
    table = Table(
        "Good rows a second, with one bad message in a hundred",
        {"rows a message": COUNT, **rates, "lines rejected": COUNT, "same model": ""},
    )
    lines = list(kafka_load.json_lines(data, len(data)))
    for size in sizes:
        (rows, huge), runs = BAD_INPUT[size], []
        for is_spoiled in (False, True):
            model, messages = create(rig), grouped(islice(cycle(lines), rows), size)
            fill(rig, model, spoiled(messages, huge) if is_spoiled else messages)
            runs.append(rig.train(model, rows))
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
                # Without mapped files, whose pages the system drops and hides growth by doing so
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


def backlog(rig: Rig, data: pa.Table, rows: int) -> Iterator[Table]:
    model, samples, learned = create(rig), [], 0
    fill(rig, model, grouped(kafka_load.json_lines(data, rows), 1_000))
    with rig.running("pht", model):
        while learned < rows:
            learned = model.record(TRAINING).get("rows_learned", 0)
            samples.append((learned / rows, sample(model)))
            time.sleep(0.5)
    assert learned == rows
    yield by_quarter("Peak MiB in each quarter of a backlog", samples)


def soak(rig: Rig, data: pa.Table, seconds: int) -> Iterator[Table]:
    """No label comes for the rows that are classified, so they wait until they are pushed out."""
    model, producer, samples = create(rig, "--set=labelrows=50000"), producer_for(rig), []
    rows = cycle(grouped(kafka_load.json_lines(data, len(data)), SOAK_RATE))
    questions = kafka_load.json_lines(data.drop_columns("class"), seconds * SOAK_QUESTIONS)
    with rig.running("pht", model, tasks=2), rig.running("classify", model, tasks=1):
        pids, start = {load["pid"] for load in loads(model).values()}, time.monotonic()
        for second in range(seconds):
            producer.produce(model.topics["train"], next(rows))
            for row, line in enumerate(islice(questions, SOAK_QUESTIONS), second * SOAK_QUESTIONS):
                producer.produce(model.topics["classify"], b'{"id":%d,%s' % (row, line[1:]))
            producer.flush()
            if second % 5 == 0:
                samples.append((second / seconds, sample(model)))
            time.sleep(max(start + second + 1 - time.monotonic(), 0))
        time.sleep(10)
        restarts = len(pids - {load["pid"] for load in loads(model).values()})
        assert cluster.status()["running"]
    yield by_quarter("Peak MiB in each quarter of a soak", samples)
    training, answered = model.record(TRAINING), model.record(SERVING)["totals"]["rows_classified"]
    counts = {
        "rows sent": seconds * SOAK_RATE,
        "learned": training["rows_learned"],
        "asked": seconds * SOAK_QUESTIONS,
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
        "bad-input": lambda: bad_input(rig, data, arguments.sizes),
        "backlog": lambda: backlog(rig, data, arguments.rows),
        "soak": lambda: soak(rig, data, 60 * arguments.minutes),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=BAD_INPUT, default=list(BAD_INPUT))
    parser.add_argument("--rows", type=int, default=20_000_000, help="in the backlog")
    parser.add_argument("--minutes", type=int, default=30, help="of the soak")
    report.add_arguments(parser, sections)
    arguments = parser.parse_args()
    with open_rig() as rig:
        data = drifting_table(rig)
        tables = (table for section in arguments.only for table in sections[section]())
        report.publish(tables, report.environment(["stormtree"]), arguments.page)


if __name__ == "__main__":
    main()
