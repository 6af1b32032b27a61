"""SPRINT beside scikit-learn and J48, with no server and on a five-node cluster."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import compute_sample_weight

from benchmarks import paper, report, stormtree_command, streams
from benchmarks.cache import CACHE
from benchmarks.local_cluster import BenchmarkCluster, loads, loads_since, start_cluster
from benchmarks.report import COUNT, PERCENT, RATIO, SECONDS, Table
from benchmarks.timing import best_seconds, in_turns
from stormtree import SprintClassifier
from stormtree.data.files import DataFile
from stormtree.data.inference import infer_schema

STREAMS = ("agrawal", "hyperplane", "covertype")
STATIC_SETS = (*paper.SETS, "adult", "credit-g", "letter", "hypothyroid")
SMALL_ROWS = 1_000


def as_numbers(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """What scikit-learn learns fastest from: one matrix, with a code for each category."""
    columns = [
        column.combine_chunks().dictionary_encode().indices if column.type == "string" else column
        for column in table.columns
    ]
    return np.column_stack(columns[:-1]).astype(float), np.asarray(columns[-1])


def speed() -> Iterator[Table]:
    grown = Table(
        "Seconds to grow a full tree",
        {"data": "", "SPRINT": SECONDS, "scikit-learn": SECONDS, "times as fast": RATIO}
        | {"two threads": SECONDS, "gain": RATIO, "leaves": COUNT, "its leaves": COUNT},
    )
    cases = [f"fit {SMALL_ROWS:,}", f"predict {SMALL_ROWS:,}", "predict all"]
    quick = Table(
        "Milliseconds for small inputs and for predictions",
        {"data": ""}
        | {f"{case}{side}": RATIO for case in cases for side in ("", ", scikit-learn")},
    )
    for name in STREAMS:
        X, y = as_numbers(streams.load_table(name))
        ours, theirs = SprintClassifier(prune=False), DecisionTreeClassifier(random_state=0)
        small = X[:SMALL_ROWS], y[:SMALL_ROWS]
        times = [_milliseconds(partial(tree.fit, *small)) for tree in (ours, theirs)]
        threaded = SprintClassifier(prune=False, n_jobs=2)
        one, two = in_turns(partial(ours.fit, X, y), partial(threaded.fit, X, y))
        peer = best_seconds(partial(theirs.fit, X, y))
        leaves = len(np.unique(ours.apply(X))), theirs.get_n_leaves()
        grown.add(name, one, peer, peer / one, two, one / two, *leaves)
        times += [_milliseconds(partial(tree.predict, small[0])) for tree in (ours, theirs)]
        times += [1e3 * t for t in in_turns(*(partial(tree.predict, X) for tree in (ours, theirs)))]
        quick.add(name, *times)
    grown.summarise("geometric mean", geometric_mean, "times as fast")
    yield from (grown, quick)


def _milliseconds(run: Callable[[], object]) -> float:
    return 1e3 * median(best_seconds(run) for _ in range(15))


def typed_set(data: Path, name: str) -> pa.Table:
    """A static set with the column types that `stormtree train` would infer."""
    table, schema = paper.read_set(data, name), infer_schema(DataFile(data / f"{name}.csv.gz"))
    numeric = schema.numeric_names
    return table.cast(
        pa.schema((n, pa.float64() if n in numeric else pa.string()) for n in table.column_names)
    )


def cross_predict(model: Any, table: pa.Table, folds: list) -> np.ndarray:
    X, y = table.to_pandas().iloc[:, :-1], table.columns[-1].to_numpy()
    if isinstance(model, DecisionTreeClassifier):
        X = pd.get_dummies(X, dtype=float)
    return cross_val_predict(model, X, y, cv=folds)


def folds_of(table: pa.Table) -> list:
    y = table.columns[-1].to_numpy()
    with warnings.catch_warnings(action="ignore"):  # Some classes have fewer rows than folds.
        return list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))


def accuracy(data: Path) -> Iterator[Table]:
    models = {"SPRINT": SprintClassifier(), "unpruned": SprintClassifier(prune=False)}
    models["scikit-learn"] = DecisionTreeClassifier(random_state=0)
    columns = dict.fromkeys([*models, "J48"], PERCENT)
    table = Table("Five-fold accuracy in percent", {"set": "", **columns})
    for name in STATIC_SETS:
        rows = typed_set(data, name)
        folds, y = folds_of(rows), rows.columns[-1].to_numpy()
        scores = [100 * np.mean(cross_predict(tree, rows, folds) == y) for tree in models.values()]
        table.add(name, *scores, paper.weka_score(rows, folds, paper.WEKA["J48"]))
    table.summarise("mean", fmean, *columns)
    yield table

    rows = typed_set(data, "car-insurance-au")
    folds, y = folds_of(rows), rows.columns[-1].to_numpy()
    predictions = {name: cross_predict(tree, rows, folds) for name, tree in models.items()}
    predictions["SPRINT, classes weighted equally"] = cross_val_predict(
        SprintClassifier(),
        rows.to_pandas().iloc[:, :-1],
        y,
        cv=folds,
        params={"sample_weight": compute_sample_weight("balanced", y)},
    )
    figures = dict.fromkeys(["accuracy", "recall, no claim", "recall, claim"], PERCENT)
    table = Table("Car insurance, five folds, in percent", {"learner": "", **figures})
    for name, guess in predictions.items():
        table.add(name, 100 * np.mean(guess == y), *100 * recall_score(y, guess, average=None))
    yield table


@contextmanager
def agrawal_file(rows: int) -> Iterator[Path]:
    # The file can reach a gigabyte, and the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        stormtree_command.generate("agrawal", rows, path := Path(scratch, "agrawal.csv"))
        yield path


def scale(rows: int) -> Iterator[Table]:
    columns = {"rows": COUNT, "seconds": SECONDS, "times the first": RATIO, "peak MB": COUNT}
    table = Table("stormtree train on an Agrawal CSV file, one thread", columns)
    for size in (rows // 10, rows):
        with agrawal_file(size) as path:
            seconds, peak = stormtree_command.seconds_and_peak_bytes(
                "train", path, "--learner=sprint"
            )
        first = table.rows[0]["seconds"] if table.rows else seconds
        table.add(size, seconds, seconds / first, peak / 1e6)
    yield table


def on_cluster(rows: int) -> Iterator[Table]:
    columns = {"run": "", "seconds": SECONDS, "busiest task": "", "its CPU seconds": SECONDS}
    table = Table("The same build on the cluster", columns | {"fingerprint": ""})
    with agrawal_file(rows) as path:
        with start_cluster() as cluster:
            for tasks in (1, 2, 3):
                table.add(f"{tasks} of AttributeListBolt", *_build_on(cluster, path, tasks))
        X, y = as_numbers(csv.read_csv(path))
    start = time.perf_counter()
    DecisionTreeClassifier(random_state=0).fit(X, y)
    seconds = time.perf_counter() - start
    table.add("scikit-learn, from memory", seconds, "", seconds, "")
    yield table


def _build_on(cluster: BenchmarkCluster, path: Path, tasks: int) -> tuple[float, str, float, str]:
    model = cluster.create_like(path, "--learner=sprint")
    with cluster.running("sprint", model, tasks):
        before, start = loads(model), time.perf_counter()
        built = cluster.servers.stormtree_json("build", model.name, path, "--wait", timeout=3_600)
        seconds = time.perf_counter() - start
        time.sleep(2.5)  # Tasks report their load this often.
        busiest = max(loads_since(model, before), key=lambda task: task["cpu_seconds"])
    return seconds, busiest["component"], busiest["cpu_seconds"], built["fingerprint"][:16]


def main() -> None:
    sections = {
        "speed": speed,
        "accuracy": lambda: accuracy(arguments.data),
        "scale": lambda: scale(arguments.rows),
        "cluster": lambda: on_cluster(arguments.rows),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with NAME.csv.gz files")
    parser.add_argument("--rows", type=int, default=10_000_000, help="for scale and cluster")
    report.add_arguments(parser, sections)
    arguments = parser.parse_args()
    for name in STREAMS:
        streams.prepare(name, arguments.data)
    tables = (table for section in arguments.only for table in sections[section]())
    report.publish(tables, report.environment(["numba", "numpy", "scikit-learn"]), arguments.page)


if __name__ == "__main__":
    main()
