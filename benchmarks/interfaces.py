"""Times each learner through Python, the command line and Storm, beside its kernels alone."""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import report, stormtree_command, streams
from benchmarks.cache import CACHE
from benchmarks.local_cluster import BenchmarkCluster, start_cluster
from benchmarks.report import COUNT, Table
from stormtree import ForestClassifier, PHTClassifier, SprintClassifier, load
from stormtree.data.samples import Samples
from stormtree.learners.registry import learner_class, preset, warm_up
from stormtree.redis.models import SERVING, TRAINING

ESTIMATORS = {"pht": PHTClassifier, "sprint": SprintClassifier, "forest": ForestClassifier}
TASKS = 2
# Seconds by action and interface, as in ("learn", "Python"), and the model's ("size", "MB").
Timings = dict[tuple[str, str], float]


class Shape(NamedTuple):
    rows: int
    columns: int = 10
    classes: int = 2
    categories: int = 5


SHAPES = {
    "1,000 rows": Shape(1_000),
    "5 million rows": Shape(5_000_000),
    "500 columns": Shape(50_000, columns=500),
    "100 classes": Shape(200_000, classes=100),
    "100,000 categories": Shape(500_000, categories=100_000),
}
INTERFACES = ("kernel", "Python", "command", "Storm")
STORAGE = ("pickle", "Python", "Redis")


def table_of(shape: Shape, scale: float) -> pa.Table:
    """The class depends on two numbers and the category. One label in twenty is random."""
    random, rows = np.random.default_rng(1), max(int(shape.rows * scale), 1_000)
    numbers = random.random((shape.columns - 1, rows)).round(4)
    codes = random.integers(0, shape.categories, rows)
    level = (numbers[0] + (numbers[1] > 0.5) / 3 + (codes % 2) / 5) % 1
    level = np.where(random.random(rows) < 0.05, random.random(rows), level)
    names = pa.array(f"c{code}" for code in range(max(shape.categories, shape.classes)))
    texts = {"shop": names.take(codes), "class": names.take((level * shape.classes).astype(int))}
    return pa.table({f"x{index}": column for index, column in enumerate(numbers)} | texts)


def seconds(run: Callable[[], object]) -> float:
    """The best of as many passes as fit in a second, and of at most five."""
    times: list[float] = []
    while sum(times) < 1 and len(times) < 5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments: object) -> None:
    line = [stormtree_command.SCRIPT, *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def in_one_process(learner: str, table: pa.Table, file: Path) -> Timings:
    X, y = streams.split_target(table)
    saved, estimator = file.with_suffix(".model"), ESTIMATORS[learner]()
    samples, kind = Samples(X), learner_class(learner)
    schema = samples.schema(y, None)

    def kernel_seconds() -> float:
        rows = samples.rows(schema, y)
        start = time.perf_counter()
        if learner == "sprint":
            kind.build(schema, preset(learner), [rows])
        else:
            kind.new(schema, preset(learner)).learn(rows)
        return time.perf_counter() - start

    def learn() -> None:
        nonlocal estimator
        estimator = ESTIMATORS[learner]()
        # `fit` would shuffle a stream, or repeat a short one.
        getattr(estimator, "partial_fit", estimator.fit)(X, y)

    figures = {("learn", "Python"): seconds(learn)}
    figures["learn", "kernel"] = min(kernel_seconds() for _ in range(1 + 2 * (len(y) < 10_000)))
    figures["learn", "command"] = seconds(partial(command, "train", file, f"--learner={learner}"))
    model, values = estimator._model, estimator._values(X)
    figures["predict", "kernel"] = seconds(partial(model.predictor().answer_values, values))
    figures["predict", "Python"] = seconds(partial(estimator.predict_proba, X))
    figures["save", "pickle"] = seconds(lambda: saved.write_bytes(pickle.dumps(model.to_parts())))
    figures["load", "pickle"] = seconds(lambda: pickle.loads(saved.read_bytes()))
    figures["save", "Python"] = seconds(partial(estimator.save, saved))
    figures["load", "Python"] = seconds(partial(load, saved))
    figures["predict", "command"] = seconds(partial(command, "predict", saved, file))
    return figures | {("size", "MB"): saved.stat().st_size / 1e6}


def on_storm(cluster: BenchmarkCluster, learner: str, file: Path, rows: int, topic: str) -> Timings:
    """The rows are in `topic` already. Both topologies start together, and work in turn."""
    topics = (f"--topic={role}={topic}" for role in ("train", "classify"))
    model = cluster.create_like(file, f"--learner={learner}", *topics)
    if learner == "sprint":
        cluster.servers.stormtree("build", model.name, file)

    def answered() -> int:
        return model.record(SERVING).get("totals", {}).get("rows_classified", 0)

    with cluster.paused(model, {TRAINING: learner, SERVING: "classify"}, TASKS) as release:
        figures = {
            ("learn", "Storm"): release(
                TRAINING, lambda: model.record(TRAINING).get("rows_learned") == rows
            ),
            ("predict", "Storm"): release(SERVING, lambda: answered() == rows),
        }
    saved = file.with_suffix(".model")
    figures["save", "Redis"] = seconds(partial(command, "models", "export", model.name, saved))
    again = "models", "import", f"{model.name}-copy", saved, "--replace"
    command(*again)  # The first time makes the topics.
    return figures | {("load", "Redis"): seconds(partial(command, *again))}


def measure(
    cluster: BenchmarkCluster | None, shapes: list[str], scale: float, folder: Path
) -> Iterator[Table]:
    key, interfaces = {"input": "", "learner": ""}, INTERFACES if cluster else INTERFACES[:-1]
    rates = {
        action: Table(f"Rows a second to {action}", key | dict.fromkeys(interfaces, COUNT))
        for action in ("learn", "predict")
    }
    ways = [(action, way) for action in ("save", "load") for way in STORAGE[: 2 + bool(cluster)]]
    columns = {f"{action}, {way}": COUNT for action, way in ways}
    stored = Table("Milliseconds to save and load", key | {"MB": ".2f"} | columns)
    feeding = Table("stormtree feed", {"input": "", "rows a second": COUNT, "MB a second": COUNT})
    for name in shapes:
        table, file = table_of(SHAPES[name], scale), folder / "rows.csv"
        csv.write_csv(table, file, csv.WriteOptions(quoting_style="none"))
        if cluster:
            source, start = cluster.create_like(file), time.perf_counter()
            command("feed", source.name, file)
            taken = time.perf_counter() - start
            feeding.add(name, len(table) / taken, file.stat().st_size / 1e6 / taken)
        for learner in ESTIMATORS:
            found = in_one_process(learner, table, file)
            if cluster:
                found |= on_storm(cluster, learner, file, len(table), source.topics["train"])
            print(f"{name}, {learner}: {found}", file=sys.stderr, flush=True)
            for action, rate in rates.items():
                rate.add(
                    name,
                    learner,
                    *(len(table) / found[action, interface] for interface in interfaces),
                )
            stored.add(name, learner, found["size", "MB"], *(1e3 * found[way] for way in ways))
    yield from (*rates.values(), stored, *([feeding] if cluster else []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="take this share of the rows")
    parser.add_argument("--no-storm", action="store_true")
    report.add_arguments(parser, SHAPES)
    arguments = parser.parse_args()
    for learner in ESTIMATORS:
        warm_up(learner)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE)))
        cluster: Any = None if arguments.no_storm else stack.enter_context(start_cluster())
        tables = measure(cluster, arguments.only, arguments.scale, folder)
        report.publish(tables, report.environment(["stormtree", "numba"]), arguments.page)


if __name__ == "__main__":
    main()
