"""Training and classifying from a backlog of one-row messages, beside a bare kafka-python consumer.

It also learns a drifting stream that is keyed over 16 partitions, through a crash.
"""

import argparse
import io
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import chain, count, cycle, repeat
from typing import Any, NamedTuple

import fastavro
import psutil
import pyarrow as pa
from pyarrow import csv

from benchmarks import kafka_load, report
from benchmarks.local_cluster import BenchmarkCluster, loads, start_cluster, wait_until
from benchmarks.report import COUNT, RATIO, Table
from schema_registry import SchemaRegistry
from stormtree.data.messages import parse
from stormtree.jobs.codecs import decoder_of
from stormtree.redis.models import SERVING, TRAINING, StoredModel

# The sample has three concepts, and is repeated. Each drift slows learning down for a while.
SAMPLE_ROWS, BARE_MESSAGES = 1_000_000, 400_000
DRIFTING_ROWS, DRIFT_EVERY, NEW_ROWS = 600_000, 285_000, 20_000
# How many partitions each case has
CASES = {"JSON": 1, "JSON, 16 partitions": 16, "Avro": 1}
_AVRO_TYPES = {pa.int64(): "long", pa.float64(): "double", pa.string(): "string"}


class Timing(NamedTuple):
    rate: float
    cpu: Counter[str]  # µs a row, by the kind of process


def generated(cluster: BenchmarkCluster, *options: Any) -> pa.Table:
    path = cluster.servers.project / "generated.csv"
    path.write_text(cluster.servers.stormtree("generate", "agrawal", *options).stdout)
    return csv.read_csv(path)


def messages(
    table: pa.Table, rows: int, job: str, topic: str, registry: SchemaRegistry | None
) -> Iterator[bytes]:
    """Each row to classify has an id, and so is kept for its late label."""
    table = table if job == TRAINING else table.drop_columns("class")
    if registry is None:
        lines = kafka_load.json_lines(table, rows)
        named = (b'{"id":"row-%d",%b' % (number, line[1:]) for number, line in enumerate(lines))
        return lines if job == TRAINING else named
    fields = [{"name": field.name, "type": _AVRO_TYPES[field.type]} for field in table.schema]
    schema, bodies = {"type": "record", "name": "Loan", "fields": fields}, []
    parsed = fastavro.parse_schema(schema)
    for row in table.to_pylist():
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, row)
        bodies.append(body.getvalue())
    named = [{"name": "id", "type": "string"}] * (job == SERVING)
    header = registry.register(f"{topic}-value", schema | {"fields": named + fields})
    # Avro writes a short string as twice its length, and its text.
    ids = (bytes([2 * len(text := b"row-%d" % number)]) + text for number in range(rows))
    starts = ids if named else repeat(b"", rows)
    return (header + start + body for start, body in zip(starts, cycle(bodies)))


def cpu_seconds(cluster: BenchmarkCluster, model: StoredModel) -> Counter[str]:
    components = {load["pid"]: load["component"] for load in loads(model).values()}
    found: Counter[str] = Counter()
    for process in cluster.processes():
        with suppress(psutil.Error):
            is_kafka = "kafka.Kafka" in process.cmdline()
            kind = "Kafka" if is_kafka else "Storm" if process.name() == "java" else "Redis"
            kind = {"source": "spout"}.get(name := components.get(process.pid, kind), name)
            found[kind if kind in ("Kafka", "Storm", "Redis", "spout") else "bolts"] += sum(
                process.cpu_times()[:2]
            )
    return found


def timed(cluster: BenchmarkCluster, model: StoredModel, job: str, rows: int) -> Timing:
    """From the moment that a started topology may read, until Redis has its last commit."""

    def is_done() -> bool:
        record = model.record(job)
        return record.get("rows_learned", record.get("totals", {}).get("rows_classified")) == rows

    with cluster.paused(model, {job: "pht" if job == TRAINING else "classify"}, 4) as release:
        before = cpu_seconds(cluster, model)
        seconds = release(job, is_done)
        spent = cpu_seconds(cluster, model) - before
    return Timing(rows / seconds, Counter({kind: 1e6 * s / rows for kind, s in spent.items()}))


def rates(cluster: BenchmarkCluster, cases: list[str], rows: int) -> Iterator[Table]:
    table = generated(cluster, "--rows", SAMPLE_ROWS)
    columns = {"rows a second": COUNT, "bare consumer": COUNT, "/ bare": RATIO, "/ JSON": RATIO}
    speeds = Table("From a backlog to the commit", {"job": "", "messages": "", **columns})
    kinds = ("spout", "bolts", "Storm", "Kafka", "Redis")
    costs = Table("CPU µs a row", {"job": "", "messages": "", **dict.fromkeys(kinds, RATIO)})
    found: dict[tuple[str, str], Timing] = {}
    bare: dict[tuple[str, str], float] = {}
    # The bare consumer is timed before each run, since a machine's speed can change.
    reference = cluster.create(table).topics["train"]
    kafka_load.fill(cluster.kafka, reference, kafka_load.json_lines(table, BARE_MESSAGES))
    for case in cases:
        with SchemaRegistry() if case == "Avro" else nullcontext() as registry:
            options = [f"--registry={registry.url}"] if registry else []
            model = cluster.create(table, f"--partitions={CASES[case]}", *options)
            for job, role in (TRAINING, "train"), (SERVING, "classify"):
                topic = model.topics[role]
                keys = cycle(b"%d" % key for key in range(1_009)) if CASES[case] > 1 else None
                values = messages(table, rows, job, topic, registry)
                if registry:  # The first Avro message on a host compiles a kernel.
                    values = chain([first := next(values)], values)
                    parse([first], model.schema, "json", True, decoder=decoder_of(model))
                kafka_load.fill(cluster.kafka, topic, values, keys=keys)
                bare[job, case] = kafka_load.consuming_rate(cluster.kafka, reference, BARE_MESSAGES)
                found[job, case] = timed(cluster, model, job, rows)
        cluster.remove(model)
    for (job, case), (rate, cpu) in sorted(found.items(), key=lambda item: item[0][0] != TRAINING):
        speeds.add(
            job,
            case,
            rate,
            bare[job, case],
            rate / bare[job, case],
            rate / found[job, cases[0]].rate,
        )
        costs.add(job, case, *(cpu[kind] for kind in kinds))
    yield from (speeds, costs)


def drifting(cluster: BenchmarkCluster) -> Iterator[Table]:
    """Each row's timestamp is a millisecond after the last one's, so the file has their order."""
    servers = cluster.servers
    whole = generated(cluster, "--rows", DRIFTING_ROWS + NEW_ROWS, "--drift-every", DRIFT_EVERY)
    table, file = whole.slice(0, DRIFTING_ROWS), servers.project / "drifting.csv"
    csv.write_csv(table, file)
    csv.write_csv(whole.slice(DRIFTING_ROWS), new := servers.project / "new.csv")
    local = servers.stormtree_json(
        "train", file, "--save", saved := servers.project / "local.model"
    )
    model = cluster.create_like(file, "--partitions=16")
    keys = (b"%d" % age for age in table["age"].to_pylist())
    times = count(int(time.time() * 1_000) - len(table))
    lines = kafka_load.json_lines(table, len(table))
    kafka_load.fill(cluster.kafka, model.topics["train"], lines, keys=keys, times=times)
    with cluster.paused(model, {TRAINING: "pht"}, 4) as release:
        release(TRAINING, lambda: model.record(TRAINING).get("rows_learned", 0) > 0)
        (spout,) = (load for load in loads(model).values() if load["component"] == "source")
        psutil.Process(spout["pid"]).kill()
        wait_until(lambda: model.record(TRAINING)["rows_learned"] == len(table), timeout=180)
    record, truth = model.record(TRAINING), whole["class"][DRIFTING_ROWS:].to_pylist()
    columns = {
        "learned from": "",
        "drifts": COUNT,
        "accuracy on new rows": RATIO,
        "fingerprint": "",
    }
    found = Table("A drifting stream, keyed by age", columns)
    for name, source, figures in (
        ("a file", saved, local),
        ("16 partitions", model.name, record | record["summary"]),
    ):
        answers = servers.stormtree("predict", source, new).stdout.encode()
        predicted = csv.read_csv(pa.BufferReader(answers))["prediction"].to_pylist()
        right = sum(a == b for a, b in zip(predicted, truth, strict=True))
        found.add(name, figures["drifts"], right / len(truth), figures["fingerprint"][:16])
    yield found


def main() -> None:
    sections = {
        "rates": lambda: rates(cluster, arguments.cases, arguments.rows),
        "drifting": lambda: drifting(cluster),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    report.add_arguments(parser, sections)
    arguments = parser.parse_args()
    with start_cluster() as cluster:
        tables = (table for section in arguments.only for table in sections[section]())
        report.publish(tables, report.environment(["stormtree", "kafka-python"]), arguments.page)


if __name__ == "__main__":
    main()
