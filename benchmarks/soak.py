"""Ages each stream learner on dirty rows, and then compares it with a fresh one."""

import argparse
import gc
import sys
import time
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pyarrow as pa

from benchmarks import report
from benchmarks.report import COUNT, PERCENT, RATIO, Table
from stormtree import ForestClassifier, ForestRegressor, PHTClassifier

LEARNERS = {"pht": PHTClassifier, "forest": ForestClassifier, "regressor": ForestRegressor}
MILLION = 1_000_000
# The last million rows are answered this many at a time, and then learned.
STEP = 2_000
USERS = 100_000


def effect(seed: int, categories: np.ndarray) -> np.ndarray:
    """Each category's lasting effect, from -1 to 1."""
    return np.random.default_rng(seed).uniform(-1, 1, categories.max() + 1)[categories]


def named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pa.array(np.char.add(prefix, numbers.astype(str)))


def dirty_million(number: int, seed: int, regression: bool) -> tuple:
    """The features, the labels, the labels without junk, and the weights."""
    rng, row = np.random.default_rng([seed, number]), number * MILLION + np.arange(MILLION)
    merchant = row // 100 + rng.integers(0, 300, MILLION)
    campaign = row // 10_000 + rng.integers(0, 20, MILLION)
    user = (USERS ** rng.random(MILLION)).astype(int)  # A user's share falls with its rank.
    plan, typo = rng.integers(0, 5, MILLION), rng.random(MILLION) < 0.002
    amount, left, right, noise = rng.random((4, MILLION)).round(3)
    columns = {"merchant": merchant, "campaign": campaign, "user": user}
    columns["plan"] = np.where(typo, row + 5, plan)
    X = pa.table(
        {name: named(name[0], numbers) for name, numbers in columns.items()}
        | {"amount": amount, "left": left, "right": right, "noise": noise}
    )
    score = sum(effect(seed + at, codes) for at, codes in enumerate((merchant, campaign, user)))
    score += (plan % 2 - 0.5) + 2 * (amount - 0.5) + 1.5 * ((left > 0.5) ^ (right > 0.5)) - 0.75
    score += rng.normal(0, 0.4, MILLION)
    junk = (rng.random(MILLION) < 1e-4) | ((row - 300_000) % (5 * MILLION) < 998)
    if regression:
        clean, y = score, pa.array(np.where(junk, 1e12, score))
    else:
        clean = np.where(score > 0, "yes", "no")
        y = pa.array(np.where(junk, np.char.add("junk", row.astype(str)), clean))
    return X, y, clean, 1_000 * np.where(rng.random(MILLION) < 1e-5, 1e12, 1)


def held_bytes(model: object) -> int:
    """The size of all that the model keeps alive, spare capacity included."""
    seen, stack, total = set(), [model], 0
    while stack:
        item = stack.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen.add(id(item))
        total += sys.getsizeof(item)
        stack += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total


def soak(name: str, millions: int, seed: int) -> Table:
    regression, old, fresh = name == "regressor", LEARNERS[name](), LEARNERS[name]()
    for number in range(millions - 1):
        X, y, _, weights = dirty_million(number, seed, regression)
        old.partial_fit(X, y, sample_weight=weights)
        print(f"{name}: {number + 1} million rows", file=sys.stderr, flush=True)
    X, y, clean, weights = dirty_million(millions - 1, seed, regression)
    seconds, sizes, scores = np.zeros(2), [[], []], [[], []]
    for start in range(0, MILLION, STEP):
        part, rows = slice(start, start + STEP), X.slice(start, STEP)
        for at, model in enumerate((old, fresh)):  # In turns, so that a busy machine slows both.
            began = time.process_time()
            answers = model.predict(rows) if start else None
            model.partial_fit(rows, y[part], sample_weight=weights[part])
            seconds[at] += time.process_time() - began
            if start:
                own = abs(answers - clean[part]) if regression else 100 * (answers == clean[part])
                scores[at].append(own.mean())
            if start >= MILLION * 0.9:
                sizes[at].append(held_bytes(model) / 2**20)
    score = {"MAE" if regression else "accuracy": ".3f" if regression else PERCENT}
    score |= {f"{figure}, last tenth": spec for figure, spec in score.items()}
    columns = {"model": "", **score, "rows a second": COUNT, "MiB": RATIO}
    table = Table(f"{LEARNERS[name].__name__} after {millions} million dirty rows", columns)
    for age, own, spent, size in zip(("old", "fresh"), scores, seconds, sizes, strict=True):
        table.add(age, np.mean(own), np.mean(own[-len(size) :]), MILLION / spent, np.mean(size))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    report.add_arguments(parser, LEARNERS, Path("docs/dirty-data.md"))
    parser.add_argument("--millions", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tables = (soak(name, arguments.millions, arguments.seed) for name in arguments.only)
    report.publish(tables, report.environment(["stormtree", "numba"]), arguments.page)


if __name__ == "__main__":
    main()
