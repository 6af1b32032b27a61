"""Runs stormtree, MOA and River side by side on the same rows, with no server."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, geometric_mean

import numba
import numpy as np
import pyarrow as pa

from benchmarks import moa, moa_peer, report, river_peer, scoring, stormtree_command, streams
from benchmarks.cache import CACHE
from benchmarks.report import COUNT, PERCENT, POINTS, RATIO, SECONDS, Table
from benchmarks.timing import warm_rate
from stormtree import PHTClassifier

SMALL_FILE_ROWS = 1000
FLATNESS_ROWS = (1_000_000, 10_000_000)


def accuracy(names: list[str]) -> Iterator[Table]:
    figures = {"P-HT": PERCENT, "best of MOA": PERCENT, "gap": POINTS}
    figures |= {"P-HT kappa": PERCENT, "MOA kappa": PERCENT, "last label": PERCENT}
    for delay in moa_peer.DELAYS:
        when = f"{delay:,} rows late" if delay else "at once, with recency=on"
        table = Table(
            f"Accuracy in percent, labels {when}", {"stream": "", **figures, "MOA's best": ""}
        )
        for name in names:
            X, y = streams.split_target(streams.load_table(name))
            labels = y.to_pylist()
            ours = scoring.score(labels, _test_then_train(X, y, delay, not delay).tolist())
            tree, best = max(moa_peer.scores(name, delay).items(), key=lambda item: item[1])
            gap = ours.accuracy - best.accuracy
            last = scoring.repeat_last_label(labels, delay).accuracy
            table.add(name, ours.accuracy, best.accuracy, gap, ours.kappa, best.kappa, last, tree)
        table.summarise("mean", fmean, *figures)
        table.summarise("worst", min, "gap")
        yield table


def speed(names: list[str]) -> Iterator[Table]:
    rates = {"P-HT": COUNT, "HoeffdingAdaptiveTree": COUNT, "HoeffdingTree": COUNT}
    ratios = {"P-HT / adaptive": RATIO, "P-HT / plain": RATIO}
    table = Table("Rows a second from memory, one thread", {"stream": "", **rates, **ratios})
    for name in names:
        X, y = streams.split_target(streams.load_table(name))
        ours = warm_rate(partial(_test_then_train, X, y), len(y))
        adaptive = moa_peer.rate(name, "HoeffdingAdaptiveTree")
        plain = moa_peer.rate(name, "HoeffdingTree")
        table.add(name, ours, adaptive, plain, ours / adaptive, ours / plain)
    table.summarise("geometric mean", geometric_mean, *rates, *ratios)
    table.summarise("worst", min, *ratios)
    yield table


def command_line(names: list[str]) -> Iterator[Table]:
    figures = {"stormtree evaluate": SECONDS, "MOA adaptive": SECONDS, "stormtree / MOA": RATIO}
    table = Table("Seconds to evaluate a million-row file", {"stream": "", **figures})
    for name in (name for name in names if name in streams.GENERATED):
        types = stormtree_command.type_options(name)
        ours = stormtree_command.seconds("evaluate", streams.path(name, "csv"), "--json", *types)
        theirs = moa.command_line_seconds(streams.path(name, "arff"))
        table.add(name, ours, theirs, ours / theirs)
    table.summarise("geometric mean", geometric_mean, *figures)
    if table.rows:
        yield table
    yield _small_files(names)


def row_by_row(names: list[str], rows: int) -> Iterator[Table]:
    rates = {"P-HT rows/s": COUNT, "River rows/s": COUNT, "P-HT / River": RATIO}
    table = Table(
        f"predict_one and learn_one beside River's adaptive tree, first {rows:,} rows",
        {"stream": "", **rates, "P-HT accuracy": PERCENT, "River accuracy": PERCENT},
    )
    for name in names:
        head = streams.load_table(name).slice(0, rows)
        ours = river_peer.row_by_row(partial(PHTClassifier, recency=True), head)
        river = river_peer.measure(streams.for_peers(name, head))
        ratio = ours.rate / river.rate
        table.add(name, ours.rate, river.rate, ratio, ours.accuracy, river.accuracy)
    table.summarise("geometric mean", geometric_mean, *rates)
    table.summarise("worst", min, "P-HT / River")
    yield table


def flatness() -> Iterator[Table]:
    table = Table(
        "stormtree train on a growing agrawal file",
        {"rows": COUNT, "seconds": SECONDS, "ns a row after start-up": COUNT, "peak MiB": COUNT},
    )
    # Left in, the start-up would make the longer file look cheaper per row.
    start_up, _ = _train_on_agrawal(SMALL_FILE_ROWS)
    for rows in FLATNESS_ROWS:
        seconds, peak = _train_on_agrawal(rows)
        table.add(rows, seconds, 1e9 * (seconds - start_up) / rows, peak / 2**20)
    yield table


def _test_then_train(X: pa.Table, y: pa.Array, delay: int = 0, recency: bool = False) -> np.ndarray:
    return PHTClassifier(recency=recency).test_then_train(X, y, delay=delay)


def _small_files(names: list[str]) -> Table:
    title = f"A warm stormtree train on {SMALL_FILE_ROWS:,} rows"
    table = Table(title, {"stream": "", "seconds": SECONDS})
    with tempfile.TemporaryDirectory() as scratch:
        head = Path(scratch) / "head.csv"
        for name in names:
            with streams.path(name, "csv").open() as lines:
                head.write_text("".join(islice(lines, 1 + SMALL_FILE_ROWS)))
            types = stormtree_command.type_options(name)
            table.add(name, stormtree_command.seconds("train", head, *types))
    table.summarise("worst", max, "seconds")
    return table


def _train_on_agrawal(rows: int) -> tuple[float, float]:
    # The file can reach a gigabyte, and the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        path = Path(scratch) / "agrawal.csv"
        stormtree_command.generate("agrawal", rows, path)
        return stormtree_command.seconds_and_peak_bytes("train", path, "--json")


def main() -> None:
    sections = {
        "accuracy": lambda: accuracy(names),
        "speed": lambda: speed(names),
        "command-line": lambda: command_line(names),
        "row-by-row": lambda: row_by_row(names, arguments.river_rows),
        "flatness": flatness,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    streams.add_arguments(parser)
    report.add_arguments(parser, sections)
    parser.add_argument("--river-rows", type=int, default=20_000, help="rows for row-by-row")
    arguments = parser.parse_args()

    setting = report.environment(["stormtree", "numba", "numpy", "pyarrow", "river"])
    setting |= moa.versions()
    names = [] if arguments.only == ["flatness"] else streams.prepare_selected(arguments)
    pa.set_cpu_count(1)
    numba.set_num_threads(1)
    tables = (table for section in arguments.only for table in sections[section]())
    report.publish(tables, setting, arguments.page)


if __name__ == "__main__":
    main()
