"""What class weights do for a class of 0.2%, before and after a drift that touches only it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.report import COUNT, RATIO, Table
from stormtree import PHTClassifier

SHARE, WEIGHT = 0.002, 100
COLUMNS, SHIFT = 8, 2.0
DRIFT_AT, ROWS, DELAY = 500_000, 1_000_000, 1_000
PERIODS = {
    "the last 200,000 before the drift": slice(DRIFT_AT - 200_000, DRIFT_AT),
    "the first 20,000 after it": slice(DRIFT_AT, DRIFT_AT + 20_000),
    "20,000 to 50,000 after": slice(DRIFT_AT + 20_000, DRIFT_AT + 50_000),
    "50,000 to 100,000 after": slice(DRIFT_AT + 50_000, DRIFT_AT + 100_000),
    "the last 200,000": slice(ROWS - 200_000, ROWS),
}


def payments(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fraud is shifted in the first two columns, and after the drift in the next two."""
    rng = np.random.default_rng(seed)
    X, fraud = rng.normal(size=(ROWS, COLUMNS)), rng.random(ROWS) < SHARE
    late = np.arange(ROWS) >= DRIFT_AT
    X[fraud & ~late, 0:2] += SHIFT
    X[fraud & late, 2:4] += SHIFT
    return X, fraud


def tables(seeds: int, leaves: str) -> Iterator[Table]:
    truths, flagged, delays = [], {"plain": [], "weighted": []}, {"plain": [], "weighted": []}
    for seed in range(seeds):
        X, fraud = payments(seed)
        truths.append(fraud)
        for name, weights in (("plain", None), ("weighted", {True: WEIGHT})):
            model = PHTClassifier(classweights=weights, leaves=leaves)
            flagged[name].append(model.test_then_train(X, fraud, DELAY).astype(bool))
            drifts = [event["row"] for event in model.events() if event["kind"] == "drift"]
            delays[name].append([row - DRIFT_AT for row in drifts])
    columns = {f"{name} {figure}": RATIO for name in flagged for figure in ("recall", "precision")}
    table = Table(f"A class of {SHARE:.1%}, plain and weighted {WEIGHT}", {"rows": "", **columns})
    for period, rows in PERIODS.items():
        truth, figures = np.array(truths)[:, rows], []
        for predictions in flagged.values():
            guessed = np.array(predictions)[:, rows]
            caught = (guessed & truth).sum()
            figures += [caught / truth.sum(), caught / max(guessed.sum(), 1)]
        table.add(period, *figures)
    yield table
    columns = {"runs that saw it": COUNT, "median rows to the alarm": "", "other alarms": COUNT}
    table = Table(f"The drift, in {seeds} runs", {"model": "", **columns})
    for name, runs in delays.items():
        seen = [min(late) for run in runs if (late := [row for row in run if row > 0])]
        median = f"{np.median(seen):,.0f}" if seen else "-"
        table.add(name, len(seen), median, sum(map(len, runs)) - len(seen))
    yield table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--leaves", choices=["adaptive", "majority"], default="adaptive")
    parser.add_argument("--page", type=Path, help="a docs page whose tables to renew")
    arguments = parser.parse_args()
    setting = report.environment(["stormtree"])
    report.publish(tables(arguments.seeds, arguments.leaves), setting, arguments.page)


if __name__ == "__main__":
    main()
