"""Scores and speeds of MOA's learners at their defaults. As a command, fills the score cache."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import moa, moa_jvm, streams
from benchmarks.cache import CACHE, staged
from benchmarks.scoring import Score

TREES = ("HoeffdingTree", "HoeffdingAdaptiveTree", "EFDT", "PLASTIC")
DELAYS = (0, 1000)
FOREST_ROWS = 50_000


def scores(stream: str, delay: int) -> dict[str, Score]:
    """Each tree's test-then-train score. They are deterministic, so they are cached."""
    paths = {tree: _score_path(stream, tree, delay) for tree in TREES}
    if not all(path.exists() for path in paths.values()):
        _in_new_process(_cache_scores, stream, (delay,))
    return {tree: Score(**json.loads(path.read_text())) for tree, path in paths.items()}


def rate(stream: str, tree: str, delay: int = 0) -> float:
    """Rows a second from memory, in a JVM whose compiler has seen only this tree."""
    return _in_new_process(moa_jvm.rate, streams.path(stream, "arff"), tree, delay)


def forest_score(stream: str, delay: int, rows: int = FOREST_ROWS) -> Score:
    """AdaptiveRandomForest's score on the first rows. It takes minutes unless it is cached."""
    if not (path := _score_path(stream, moa_jvm.FOREST, delay)).exists():
        _in_new_process(_cache_scores, stream, (delay,), (moa_jvm.FOREST,), rows)
    return Score(**json.loads(path.read_text()))


def forest_rate(stream: str, rows: int) -> float:
    return _in_new_process(moa_jvm.forest_rate, streams.path(stream, "arff"), rows)


def _cache_scores(
    stream: str,
    delays: tuple[int, ...],
    learners: tuple[str, ...] = TREES,
    first: int = moa_jvm.ALL_ROWS,
) -> None:
    runs = [(tree, delay) for delay in delays for tree in learners]
    missing = [run for run in runs if not _score_path(stream, *run).exists()]
    if not missing:
        return
    rows = moa_jvm.load_rows(streams.path(stream, "arff"), first)
    for tree, delay in missing:
        score = moa_jvm.score(rows, tree, delay)
        with staged(_score_path(stream, tree, delay)) as draft:
            draft.write_text(json.dumps(score._asdict()))
        print(f"{stream}, {tree}, delay {delay}: {score.accuracy:.2f}%", file=sys.stderr)


def _score_path(stream: str, tree: str, delay: int) -> Path:
    return CACHE / f"scores-{moa.CAPYMOA_VERSION}" / f"{stream}.{tree}.{delay}.json"


def _in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """A JVM cannot be unloaded, and its threads would disturb the caller's later timings."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    streams.add_arguments(parser)
    for name in streams.prepare_selected(parser.parse_args()):
        _cache_scores(name, DELAYS)
