"""The forest paper's experiment. Fills in the table and the plots of docs/forest-paper.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from benchmarks import report
from benchmarks.report import COUNT, PERCENT, Table
from stormtree import ForestClassifier

DOCS = Path(__file__).parent.parent / "docs"
PERIODS, ROWS, FEATURES, NOISE = 20, 10_000, 16, 0.02
ROW_BYTES = 8 * (FEATURES + 1)
PAPER = {"rule": "paper", "trees": 100, "period": ROWS, "lag": 0, "candidates": 2, "n_jobs": -1}
STREAMING = {
    "fixed forest": PAPER | {"prune": 0, "margin": -1, "selection": "buffer"},
    "chosen by accuracy on S′": PAPER | {"selection": "buffer"},
    "chosen by accuracy on S": PAPER | {"selection": "period"},
    "chosen by margin on S′": PAPER | {"selection": "margin"},
    "our default": {"n_jobs": -1},
}
# A period's accuracy in percent, and the most rows that were stored during it
Figures = Iterator[tuple[float, int]]


def stream(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two classes in twelve Gaussian clusters, each of which moves along a line of its own."""
    rng, rows = np.random.default_rng(seed), PERIODS * ROWS
    centres, headings = rng.normal(size=(2, 12, FEATURES))
    cluster, progress = rng.integers(0, 12, rows), np.arange(rows)[:, None] / rows
    points = centres[cluster] + progress * headings[cluster] + rng.normal(0, 1.2, (rows, FEATURES))
    return points, (cluster % 2 == 0) ^ (rng.random(rows) < NOISE)


def streaming(X: np.ndarray, y: np.ndarray, settings: dict) -> Figures:
    model = ForestClassifier(**settings).partial_fit(X[:ROWS], y[:ROWS])
    for start in range(ROWS, len(y), ROWS):
        period, last = slice(start, start + ROWS), start + ROWS - 1
        accuracy = 100 * model.score(X[period], y[period])
        model.partial_fit(X[start:last], y[start:last])  # The last row would empty S′.
        stored = model._model.summary()["stored_rows"]
        model.partial_fit(X[last : last + 1], y[last : last + 1])
        yield accuracy, stored if settings.get("prune") != 0 else 0


def retrained(X: np.ndarray, y: np.ndarray, history: bool) -> Figures:
    for start in range(ROWS, len(y), ROWS):
        past, period = slice(0 if history else start - ROWS, start), slice(start, start + ROWS)
        model = standard_forest(X[past], y[past])
        yield 100 * model.score(X[period], y[period]), start + ROWS if history else ROWS


def standard_forest(X: np.ndarray, y: np.ndarray) -> ForestClassifier:
    """Keep one tree until the last row, so that no time is spent on the early renewals."""
    model = ForestClassifier(**PAPER | {"trees": 1, "period": len(y), "memory": 4_096})
    return (
        model.partial_fit(X[:-1], y[:-1])
        .set_params(trees=PAPER["trees"])
        .partial_fit(X[-1:], y[-1:])
    )


def plot(name: str, curves: dict[str, np.ndarray], **labels: object) -> None:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for (label, curve), marker in zip(curves.items(), "x^vso+D", strict=True):
        axes.plot(range(2, PERIODS + 1), curve, marker=marker, label=label, linewidth=1, ms=3)
    axes.set(xlabel="period", xticks=range(2, PERIODS + 1, 2), **labels)
    figure.legend(loc="outside right center", fontsize="small")
    figure.savefig(DOCS / "plots" / f"{name}.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    X, y = stream(parser.parse_args().seed)
    runs = {name: streaming(X, y, settings) for name, settings in STREAMING.items()}
    runs["retrained on all history"] = retrained(X, y, history=True)
    runs["retrained on the last period"] = retrained(X, y, history=False)
    figures = {name: np.array(list(run)).T for name, run in runs.items()}
    accuracies = dict.fromkeys(("period 2", "period 20", "mean", "lowest"), PERCENT)
    sizes = dict.fromkeys(("mean KB stored", "most KB stored"), COUNT)
    table = Table("Accuracy in percent, and stored rows", {"forest": "", **accuracies, **sizes})
    for name, (accuracy, rows) in figures.items():
        stored = rows * ROW_BYTES / 1e3
        table.add(
            name, *accuracy[[0, -1]], fmean(accuracy), min(accuracy), fmean(stored), max(stored)
        )
    plot("forest-accuracy", {name: own[0] for name, own in figures.items()}, ylabel="accuracy, %")
    stored_bytes = {
        name: np.where(own[1], own[1] * ROW_BYTES, np.nan) for name, own in figures.items()
    }
    plot("forest-storage", stored_bytes, ylabel="bytes of stored rows", yscale="log")
    report.publish([table], report.environment(["stormtree"]), DOCS / "forest-paper.md")


if __name__ == "__main__":
    main()
