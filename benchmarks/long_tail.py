"""Compares the learners with LightGBM on a column of 100,000 categories with a long tail."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from benchmarks import report
from benchmarks.report import PERCENT, Table
from stormtree import ForestClassifier, PHTClassifier, SprintClassifier

CATEGORIES, HELD_OUT = 100_000, 50_000
# The log odds of a row's class, from two effects of its category and from its numbers
CONCEPTS = {
    "the category decides": lambda effect, slope, x: 2.2 * np.sign(effect),
    "it adds to the numbers": lambda effect, slope, x: 1.5 * effect + x[0] + x[1] / 2,
    "it adds little": lambda effect, slope, x: effect / 2 + 2 * x[0] + x[1] * x[2],
    "it sets a number's slope": lambda effect, slope, x: effect + 1.5 * slope * x[0] + x[1],
}


def table_of(concept: str, rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A category's share of the rows is in inverse proportion to its rank."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, CATEGORIES + 1)
    codes, x = rng.choice(CATEGORIES, rows, p=shares / shares.sum()), rng.normal(size=(4, rows))
    odds = CONCEPTS[concept](*rng.normal(size=(2, CATEGORIES))[:, codes], x)
    X = pd.DataFrame(x.T).add_prefix("x")
    X["merchant"] = pd.Categorical.from_codes(codes, [f"m{code}" for code in range(CATEGORIES)])
    return X, rng.logistic(size=rows) < odds


def accuracy(rows: int, seed: int) -> Iterator[Table]:
    learners = {
        "LightGBM": lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit,
        "P-HT": lambda X, y: PHTClassifier().partial_fit(X, y),
        "forest": lambda X, y: ForestClassifier().partial_fit(X, y),
        "SPRINT": SprintClassifier().fit,
    }
    table = Table("Accuracy on a long tail", {"concept": "", **dict.fromkeys(learners, PERCENT)})
    for concept in CONCEPTS:
        X, y = table_of(concept, rows + HELD_OUT, seed)
        models = (learn(X[:rows], y[:rows]) for learn in learners.values())
        table.add(concept, *(100 * model.score(X[rows:], y[rows:]) for model in models))
    yield table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--page", type=Path, default=Path("docs/dirty-data.md"))
    arguments = parser.parse_args()
    setting = report.environment(["stormtree", "lightgbm"])
    report.publish(accuracy(arguments.rows, arguments.seed), setting, arguments.page)


if __name__ == "__main__":
    main()
