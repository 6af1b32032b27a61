"""Times the topologies on a five-node cluster, beside kafka-python, River and MOA."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from benchmarks import arff, kafka_load, moa, report, streams
from benchmarks.cache import CACHE
from benchmarks.local_cluster import BenchmarkCluster, Run, loads, loads_since, start_cluster
from benchmarks.report import COUNT, RATIO, Table
from stormtree.redis.models import StoredModel

STREAMS = ("elec2", "flights-nyc-2013", "agrawal")
RIVER_ROWS, BARE_MESSAGES = 50_000, 500_000
CLASSIFY_RATE, CLASSIFY_SECONDS = 20_000, 20
WIDE_ATTRIBUTES, WIDE_ROWS = 500, 200_000


def table_of(name: str) -> pa.Table:
    """Both sides get the types that `stormtree train` would infer."""
    return streams.for_peers(name, streams.load_table(name))


def filled(
    cluster: BenchmarkCluster, table: pa.Table, rows: int, per_message: int, *options: str
) -> StoredModel:
    """Create a model, and fill its training topic with the table's rows, repeated."""
    model = cluster.create(table, *options)
    lines = kafka_load.json_lines(table, rows)
    kafka_load.fill(cluster.kafka, model.topics["train"], lines, per_message)
    return model


def one_row(cluster: BenchmarkCluster, names: list[str], rows: int) -> Iterator[Table]:
    rates = {"P-HT": COUNT, "River loop": COUNT, "bare consumer": COUNT}
    table = Table(
        "Rows a second, one row a message",
        {"stream": "", **rates, "P-HT / River": RATIO, "P-HT / bare": RATIO},
    )
    runs = {}
    for name in names:
        data = table_of(name)
        model = filled(cluster, data, rows, 1)
        topic = model.topics["train"]
        river = kafka_load.river_loop_rate(cluster.kafka, topic, data.schema, min(RIVER_ROWS, rows))
        bare = kafka_load.consuming_rate(cluster.kafka, topic, min(BARE_MESSAGES, rows))
        runs[name] = cluster.train(model, rows)
        ours = rows / runs[name].seconds
        table.add(name, ours, river, bare, ours / river, ours / bare)
    yield table
    yield _stage_limits("one row a message", runs, rows)


def many_rows(cluster: BenchmarkCluster, names: list[str], rows: int) -> Iterator[Table]:
    columns = {"stream": "", "P-HT": COUNT, "MOA from a file": COUNT, "P-HT / MOA": RATIO}
    table, runs = Table("Rows a second, 1,000 rows a message", columns), {}
    for name in names:
        data = table_of(name)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            path = Path(scratch, "rows.arff")
            arff.write(pa.concat_tables([data] * -(-rows // len(data))).slice(0, rows), path)
            start = time.perf_counter()
            moa.evaluate_file(path)
            theirs = rows / (time.perf_counter() - start)
        runs[name] = cluster.train(filled(cluster, data, rows, 1_000), rows)
        table.add(name, rows / runs[name].seconds, theirs, rows / runs[name].seconds / theirs)
    yield table
    yield _stage_limits("1,000 rows a message", runs, rows)


def serve(
    cluster: BenchmarkCluster, data: pa.Table, tasks: int
) -> tuple[np.ndarray, dict[str, float]]:
    """Each row's delay at a steady rate, and the busy share of each component's busiest task."""
    model = filled(cluster, data, 200_000, 1_000)
    cluster.train(model, 200_000, tasks=1)
    with cluster.running("classify", model, tasks):
        kafka_load.answer_delays(cluster.kafka, model.topics, data, CLASSIFY_RATE, 5)  # warm-up
        time.sleep(2.5)
        before = loads(model)
        delays = kafka_load.answer_delays(
            cluster.kafka, model.topics, data, CLASSIFY_RATE, CLASSIFY_SECONDS
        )
        time.sleep(2.5)
        busy = _busiest(loads_since(model, before), "busy_seconds")
    return delays, {component: seconds / CLASSIFY_SECONDS for component, seconds in busy.items()}


def classify(cluster: BenchmarkCluster, names: list[str]) -> Iterator[Table]:
    columns = {
        "median ms": COUNT,
        "99% ms": COUNT,
        "busiest ClassifyBolt": RATIO,
        "OutputBolt": RATIO,
    }
    table = Table(
        f"Classifying {CLASSIFY_RATE:,} one-row messages a second", {"stream": "", **columns}
    )
    for name in names:
        delays, busy = serve(cluster, table_of(name), tasks=4)
        table.add(
            name,
            *np.quantile(delays, [0.5, 0.99], method="higher") * 1e3,
            busy["classify"],
            busy["output"],
        )
    yield table


def wide(cluster: BenchmarkCluster) -> Iterator[Table]:
    random = np.random.default_rng(0)
    values = random.random((WIDE_ATTRIBUTES, 50_000)).round(3)
    truth = (np.sin(6 * values[:8]).sum(axis=0) > 0) ^ (random.random(values.shape[1]) < 0.05)
    data = pa.table({f"a{n}": column for n, column in enumerate(values)} | {"y": truth.astype(str)})
    figures = {"rows a second": COUNT, "CPU seconds": RATIO, "count MiB": RATIO}
    title = f"The busiest ParallelBolt, with {WIDE_ATTRIBUTES} attributes"
    table, runs = Table(title, {"Pnum": "", **figures}), {}
    for pnum in (1, 4):
        run = runs[f"Pnum {pnum}"] = cluster.train(
            filled(cluster, data, WIDE_ROWS, 100, f"--set=Pnum={pnum}"), WIDE_ROWS
        )
        cpu, counts = (
            _busiest(run.tasks, name)["parallel"] for name in ("cpu_seconds", "count_bytes")
        )
        table.add(str(pnum), WIDE_ROWS / run.seconds, cpu, counts / 2**20)
    table.summarise("4 / 1", lambda pair: pair[1] / pair[0], "CPU seconds", "count MiB")
    yield table
    yield _stage_limits(f"{WIDE_ATTRIBUTES} attributes", runs, WIDE_ROWS)


def idle(cluster: BenchmarkCluster) -> Iterator[Table]:
    model = filled(cluster, table_of("agrawal"), 300_000, 1_000)
    with cluster.running("pht", model), cluster.running("classify", model):
        time.sleep(45)  # The JVMs finish compiling.
        processes, seconds = cluster.processes(), 30
        before = _cpu_seconds(processes)
        time.sleep(seconds)
        cores = (_cpu_seconds(processes) - before) / seconds
        memory = sum(
            getattr(info := process.memory_full_info(), "pss", info.rss) for process in processes
        )
    table = Table(
        "An idle cluster with both topologies", {"processes": COUNT, "cores": RATIO, "GiB": RATIO}
    )
    table.add(len(processes), cores, memory / 2**30)
    yield table


def fingerprints(cluster: BenchmarkCluster, data: Path) -> Iterator[Table]:
    table = Table("Fingerprints", {"file": "", "stormtree train": "", "Pnum 1": "", "Pnum 4": ""})
    for name in STREAMS[:2]:
        file = (data / f"{name}.csv.gz").absolute()
        local, digests = cluster.servers.stormtree_json("train", file), []
        for pnum in (1, 4):
            model = cluster.create_like(file, f"--set=Pnum={pnum}")
            cluster.servers.stormtree("feed", model.name, file)
            digests.append(cluster.train(model, local["rows"]).record["fingerprint"])
        table.add(file.name, *(digest[:16] for digest in (local["fingerprint"], *digests)))
    yield table


def _busiest(tasks: list[dict[str, Any]], figure: str) -> dict[str, float]:
    found: dict[str, float] = {}
    for task in tasks:
        found[task["component"]] = max(found.get(task["component"], 0), task.get(figure, 0))
    return found


def _stage_limits(case: str, runs: dict[str, Run], rows: int) -> Table:
    """The last three stages wait for each other at each block, so their times add up."""
    stages = ("source", "transform", "pht", "parallel", "check_split")
    columns = {"run": "", **dict.fromkeys(stages, RATIO), "limit": "", "at rows a second": COUNT}
    table = Table(f"CPU µs a row in each stage's busiest task, {case}", columns)
    for name, run in runs.items():
        cpu = _busiest(run.tasks, "cpu_seconds")
        paths = {stage: cpu[stage] for stage in stages[:2]} | {
            "the loop": sum(map(cpu.get, stages[2:]))
        }
        limit = max(paths, key=paths.get)
        table.add(name, *(1e6 * cpu[stage] / rows for stage in stages), limit, rows / paths[limit])
    return table


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main() -> None:
    sections = {
        "fingerprints": lambda: fingerprints(cluster, arguments.data),
        "one-row": lambda: one_row(cluster, arguments.streams, arguments.rows or 2_000_000),
        "many-rows": lambda: many_rows(cluster, arguments.streams, arguments.rows or 6_000_000),
        "classify": lambda: classify(cluster, arguments.streams),
        "wide": lambda: wide(cluster),
        "idle": lambda: idle(cluster),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with NAME.csv.gz files")
    parser.add_argument(
        "--streams", nargs="+", choices=streams.ALL, default=STREAMS, metavar="NAME"
    )
    parser.add_argument("--rows", type=int, help="default: 2 million, or 6 in many-rows")
    report.add_arguments(parser, sections)
    arguments = parser.parse_args()

    for name in {*arguments.streams, "agrawal"}:
        streams.prepare(name, arguments.data)
    setting = report.environment(["stormtree", "kafka-python", "river"]) | moa.versions()
    with start_cluster() as cluster:
        tables = (table for section in arguments.only for table in sections[section]())
        report.publish(tables, setting, arguments.page)


if __name__ == "__main__":
    main()
