"""Runs the forest beside MOA's and River's adaptive random forests. Fills in docs/forest.md."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import (
    moa,
    moa_peer,
    on_cluster,
    peak_memory,
    report,
    river_peer,
    scoring,
    stormtree_command,
    streams,
)
from benchmarks.cache import CACHE
from benchmarks.local_cluster import start_cluster
from benchmarks.moa_peer import FOREST_ROWS
from benchmarks.report import COUNT, PERCENT, POINTS, RATIO, Table
from benchmarks.timing import best_seconds, in_turns
from stormtree import ForestClassifier, ForestRegressor
from stormtree.data.generators import generate
from stormtree.learners.forest.warm_up import warm_up

PAGE = Path(__file__).parent.parent / "docs" / "forest.md"
TUNED_ON = (*streams.REAL, "agrawal", "hyperplane", "rbf")
HELD_OUT, HELD_OUT_ROWS = ("waveform", "tree-switch", "sea"), 15_000
ON_CLUSTER = ("elec2", "agrawal", "hyperplane")
MEMORY_ROWS = (1_000_000, 10_000_000)
FRIEDMAN_ROWS = 15_000  # River slows down as its trees grow.


def head(name: str, rows: int = FOREST_ROWS) -> pa.Table:
    return streams.load_table(name).slice(0, rows)


def our_rate(table: pa.Table) -> float:
    X, y = streams.split_target(table)
    warm_up()
    return len(y) / best_seconds(partial(_test_then_train, X, y))


def accuracy(names: list[str]) -> Iterator[Table]:
    """Both forests are told the classes, in the order in which MOA's file lists them."""
    for delay in moa_peer.DELAYS:
        figures = {"forest": PERCENT, "MOA": PERCENT, "gap": POINTS}
        figures |= {"gap if not told the classes": POINTS} if delay else {}
        when = f"{delay:,} rows late" if delay else "at once, with recency=on"
        table = Table(f"Accuracy in percent, labels {when}", {"stream": "", **figures})
        for name in names:
            X, y = streams.split_target(head(name))
            runs = (
                ForestClassifier(recency=not delay).test_then_train(X, y, delay, classes)
                for classes in [_declared_classes(name), None][: 1 + (delay > 0)]
            )
            ours, *untold = (scoring.score(y.to_pylist(), run.tolist()).accuracy for run in runs)
            theirs = moa_peer.forest_score(name, delay).accuracy
            table.add(name, ours, theirs, ours - theirs, *(score - theirs for score in untold))
        table.summarise("mean", fmean, *figures)
        yield table


def held_out() -> Iterator[Table]:
    table = Table(
        "Streams that were not tuned on",
        {"stream": "", "forest": PERCENT, "MOA": PERCENT, "gap": POINTS},
    )
    for name in HELD_OUT:
        X, y = streams.split_target(head(name, HELD_OUT_ROWS))
        predictions = ForestClassifier(recency=True).test_then_train(X, y)
        ours = scoring.score(y.to_pylist(), predictions.tolist()).accuracy
        theirs = moa_peer.forest_score(name, 0, HELD_OUT_ROWS).accuracy
        table.add(name, ours, theirs, ours - theirs)
    yield table


def regression(data: Path) -> Iterator[Table]:
    figures = ("MAE", "River's MAE", "RMSE", "River's RMSE", "MAE with recency=on")
    table = Table("Error of a regression", {"stream": ""} | dict.fromkeys(figures, RATIO))
    # River takes no dates, so neither side gets that column.
    bikes = csv.read_csv(data / "bike-hourly.csv.gz").drop_columns("dteday")
    for name, rows in {
        "bike-hourly": bikes,
        "friedman": pa.table(next(generate("friedman", FRIEDMAN_ROWS))),
    }.items():
        X, y = streams.split_target(rows := rows.combine_chunks())
        predictions = (
            ForestRegressor().test_then_train(X, y),
            river_peer.predictions(river_peer.forest(rows.schema, regression=True), rows),
            ForestRegressor(recency=True).test_then_train(X, y),
        )
        errors = np.nan_to_num(np.array(predictions, float)) - y.to_numpy()
        mae, rmse = np.abs(errors).mean(axis=1), np.sqrt(np.square(errors).mean(axis=1))
        table.add(name, *mae[:2], *rmse[:2], mae[2])
    yield table


def speed(names: list[str], rows: int) -> Iterator[Table]:
    rates = dict.fromkeys(("forest", "MOA", "River"), COUNT)
    ratios = dict.fromkeys(("forest / MOA", "forest / River"), ".1f")
    table = Table("Rows a second from memory, one thread", {"stream": "", **rates, **ratios})
    for name in names:
        ours, theirs = our_rate(head(name, rows)), moa_peer.forest_rate(name, rows)
        for_river = streams.for_peers(name, head(name, rows))
        river = river_peer.row_by_row(partial(river_peer.forest, for_river.schema), for_river).rate
        table.add(name, ours, theirs, river, ours / theirs, ours / river)
    table.summarise("geometric mean", geometric_mean, *rates, *ratios)
    yield table


def threads(names: list[str]) -> Iterator[Table]:
    figures = {"one thread": COUNT, "two threads": COUNT, "two / one": RATIO}
    table = Table("Rows a second with a second thread", {"stream": "", **figures})
    for name in names:
        X, y = streams.split_target(head(name))
        runs = (partial(_test_then_train, X, y, count) for count in (1, 2))
        one, two = (len(y) / seconds for seconds in in_turns(*runs))
        table.add(name, one, two, two / one)
    table.summarise("geometric mean", geometric_mean, *figures)
    yield table


def on_storm(rows: int, tasks: int) -> Iterator[Table]:
    figures = {"on Storm": COUNT, "one thread": COUNT, "Storm / one thread": RATIO}
    table = Table("Rows a second from Kafka, 1,000 rows a message", {"stream": "", **figures})
    with start_cluster() as cluster:
        for name in ON_CLUSTER:
            data = on_cluster.table_of(name).slice(0, rows)
            data = pa.concat_tables([data] * -(-rows // len(data))).slice(0, rows).combine_chunks()
            alone = our_rate(data)
            model = on_cluster.filled(cluster, data, rows, 1_000, "--learner=forest")
            ours = rows / cluster.train(model, rows, tasks).seconds
            table.add(name, ours, alone, ours / alone)
    yield table


def memory() -> Iterator[Table]:
    columns = {"rows": COUNT, "peak MiB": COUNT}
    table = Table("stormtree train --learner forest on a growing agrawal file", columns)
    warm_up()  # Compiling would add to the first peak.
    for rows in MEMORY_ROWS:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            stormtree_command.generate("agrawal", rows, path := Path(scratch, "agrawal.csv"))
            command = [stormtree_command.SCRIPT, "train", path, "--learner=forest"]
            printed = subprocess.check_output([sys.executable, peak_memory.__file__, *command])
        table.add(rows, float(printed.split()[1]) / 2**20)
    yield table


def _test_then_train(X: pa.Table, y: pa.Array, threads: int = 1) -> np.ndarray:
    return ForestClassifier(n_jobs=threads).test_then_train(X, y)


def _declared_classes(name: str) -> list[str]:
    with streams.path(name, "arff").open() as lines:
        header = list(takewhile(lambda line: not line.startswith("@data"), lines))
    target = [line for line in header if line.startswith("@attribute")][-1]
    return re.findall(r"[{,]\s*([^,}]+)", target)


def main() -> None:
    sections = {
        "accuracy": lambda: accuracy(arguments.streams),
        "held-out": held_out,
        "regression": lambda: regression(arguments.data),
        "speed": lambda: speed(arguments.streams, arguments.speed_rows),
        "threads": lambda: threads(arguments.streams),
        "cluster": lambda: on_storm(arguments.cluster_rows, arguments.tasks),
        "memory": memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with NAME.csv.gz files")
    parser.add_argument(
        "--streams", nargs="+", choices=streams.ALL, default=TUNED_ON, metavar="NAME"
    )
    parser.add_argument("--speed-rows", type=int, default=10_000)
    parser.add_argument("--cluster-rows", type=int, default=1_000_000)
    parser.add_argument("--tasks", type=int, default=4)
    report.add_arguments(parser, sections, PAGE)
    arguments = parser.parse_args()

    for name in {*arguments.streams, *ON_CLUSTER}:
        streams.prepare(name, arguments.data)
    pa.set_cpu_count(1)
    setting = report.environment(["stormtree", "numba", "river"]) | moa.versions()
    tables = (table for section in arguments.only for table in sections[section]())
    report.publish(tables, setting, arguments.page)


if __name__ == "__main__":
    main()
