"""Sample streams whose concept drifts, a chunk of columns at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow.csv

from stormtree.base.errors import StormtreeError

Columns = dict[str, np.ndarray]
# Given the seed of what stays fixed, a source of chance, and each row's age in concepts
Stream = Callable[[int, np.random.Generator, np.ndarray], Columns]

_CHUNK_ROWS = 50_000


def _noisy(chance: np.random.Generator, truth: np.ndarray, share: float) -> np.ndarray:
    return truth ^ (chance.random(len(truth)) < share)


def _numbered(points: np.ndarray) -> Columns:
    return {f"x{place + 1}": column.round(5) for place, column in enumerate(points.T)}


def _agrawal(seed: int, chance: np.random.Generator, age: np.ndarray) -> Columns:
    """Loan applicants, after Agrawal, Imielinski and Swami (1993). The rule changes abruptly."""
    rows = len(age)
    salary = chance.uniform(20_000, 150_000, rows).round()
    commission = np.where(salary >= 75_000, 0, chance.uniform(10_000, 75_000, rows)).round()
    years, level = chance.integers(20, 81, rows), chance.integers(0, 5, rows)
    zone, loan = chance.integers(0, 9, rows), chance.uniform(0, 500_000, rows).round()
    band = (years >= 40).astype(int) + (years >= 60)
    least_salary = np.array([50_000, 75_000, 25_000])[band]
    rules = [
        (least_salary <= salary) & (salary <= least_salary + 50_000),
        (band <= level) & (level <= np.array([1, 3, 4])[band]),
        2 * (salary + commission) / 3 - loan / 5 > 20_000,
    ]
    approved = _noisy(chance, np.choose(age.astype(int) % len(rules), rules), 0.03)
    return {
        "salary": salary,
        "commission": commission,
        "age": years,
        "education": np.array(["none", "school", "college", "bachelor", "master"])[level],
        "car": np.char.add("make", np.arange(1, 21).astype(str))[chance.integers(0, 20, rows)],
        "zipcode": np.char.add("zone", np.arange(9).astype(str))[zone],
        "house_value": ((9 - zone) * chance.uniform(50_000, 150_000, rows)).round(),
        "house_years": chance.integers(1, 31, rows),
        "loan": loan,
        "class": np.where(approved, "approve", "refuse"),
    }


def _sea(seed: int, chance: np.random.Generator, age: np.ndarray) -> Columns:
    """After Street and Kim (2001): a threshold on x1 + x2 that jumps."""
    points = chance.uniform(0, 10, (len(age), 3))
    below = points[:, 0] + points[:, 1] <= np.array([8, 9, 7, 9.5])[age.astype(int) % 4]
    return _numbered(points) | {"class": np.where(_noisy(chance, below, 0.1), "low", "high")}


def _hyperplane(seed: int, chance: np.random.Generator, age: np.ndarray) -> Columns:
    """After Hulten, Spencer and Domingos (2001): a plane that turns steadily."""
    first, second = np.random.default_rng(seed).normal(size=(2, 10))
    weights = np.outer(np.cos(age), first) + np.outer(np.sin(age), second)
    points = chance.random((len(age), 10))
    above = ((points - 0.5) * weights).sum(axis=1) > 0
    return _numbered(points) | {"class": np.where(_noisy(chance, above, 0.05), "above", "below")}


def _rbf(seed: int, chance: np.random.Generator, age: np.ndarray) -> Columns:
    """Five classes in fifty round clouds that wander."""
    centres, paths = np.random.default_rng(seed).random((2, 50, 10))
    cloud = chance.integers(0, 50, len(age))
    points = centres[cloud] + (paths[cloud] - 0.5) * np.sin(age / 2)[:, None]
    points += chance.normal(0, 0.15, points.shape)
    return _numbered(points) | {"class": np.array(list("abcde"))[cloud % 5]}


def _friedman(seed: int, chance: np.random.Generator, age: np.ndarray) -> Columns:
    """A number to predict, after Friedman (1991). With each concept, other columns decide."""
    points = chance.random((len(age), 10))
    roles = (np.arange(5) + 3 * age.astype(int)[:, None]) % 10
    a, b, c, d, e = np.take_along_axis(points, roles, axis=1).T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return _numbered(points) | {"y": (y + chance.normal(size=len(age))).round(4)}


STREAMS: dict[str, Stream] = {
    "agrawal": _agrawal,
    "friedman": _friedman,
    "hyperplane": _hyperplane,
    "rbf": _rbf,
    "sea": _sea,
}


def generate(
    name: str, rows: int, seed: int = 0, drift_every: int | None = None
) -> Iterator[Columns]:
    """By default the stream has three concepts. With `drift_every` 0 it has one."""
    if name not in STREAMS:
        raise StormtreeError(f"unknown stream {name!r}; choose from {', '.join(STREAMS)}")
    period = rows / 3 if drift_every is None else drift_every or np.inf
    chance = np.random.default_rng([seed, 1])
    ages = (
        np.arange(at, min(at + _CHUNK_ROWS, rows)) / period for at in range(0, rows, _CHUNK_ROWS)
    )
    return (STREAMS[name](seed, chance, age) for age in ages)


def write_csv(chunks: Iterable[Columns], output: BinaryIO) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    for number, chunk in enumerate(chunks):
        if not number:
            output.write(f"{','.join(chunk)}\n".encode())
        pyarrow.csv.write_csv(pyarrow.table(chunk), output, options)
