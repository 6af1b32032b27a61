"""Sample streams whose concept drifts, a chunk of columns at a time."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow.csv
from numpy.random import Generator, default_rng

from stormtree.base.errors import StormtreeError

Columns = dict[str, np.ndarray]
_CHUNK_ROWS = 50_000


def _noisy(rng: Generator, truth: np.ndarray, share: float) -> np.ndarray:
    return truth ^ (rng.random(len(truth)) < share)


def _numbered(points: np.ndarray) -> Columns:
    return {f"x{place + 1}": column.round(5) for place, column in enumerate(points.T)}


def _agrawal(seed: int, rng: Generator, time: np.ndarray) -> Columns:
    """Loan applicants, after Agrawal, Imielinski and Swami (1993). The rule changes abruptly."""
    rows = len(time)
    salary = rng.uniform(20_000, 150_000, rows).round()
    commission = np.where(salary >= 75_000, 0, rng.uniform(10_000, 75_000, rows)).round()
    years, level = rng.integers(20, 81, rows), rng.integers(0, 5, rows)
    zone, loan = rng.integers(0, 9, rows), rng.uniform(0, 500_000, rows).round()
    band = (years >= 40).astype(int) + (years >= 60)
    least_salary = np.array([50_000, 75_000, 25_000])[band]
    rules = [
        (least_salary <= salary) & (salary <= least_salary + 50_000),
        (band <= level) & (level <= np.array([1, 3, 4])[band]),
        2 * (salary + commission) / 3 - loan / 5 > 20_000,
    ]
    approved = _noisy(rng, np.choose(time.astype(int) % len(rules), rules), 0.03)
    return {
        "salary": salary,
        "commission": commission,
        "age": years,
        "education": np.array(["none", "school", "college", "bachelor", "master"])[level],
        "car": ("make" + np.arange(1, 21).astype(str))[rng.integers(0, 20, rows)],
        "zipcode": ("zone" + np.arange(9).astype(str))[zone],
        "house_value": ((9 - zone) * rng.uniform(50_000, 150_000, rows)).round(),
        "house_years": rng.integers(1, 31, rows),
        "loan": loan,
        "class": np.where(approved, "approve", "refuse"),
    }


def _sea(seed: int, rng: Generator, time: np.ndarray) -> Columns:
    """After Street and Kim (2001): a threshold on x1 + x2 that jumps."""
    points = rng.uniform(0, 10, (len(time), 3))
    below = points[:, 0] + points[:, 1] <= np.array([8, 9, 7, 9.5])[time.astype(int) % 4]
    return _numbered(points) | {"class": np.where(_noisy(rng, below, 0.1), "low", "high")}


def _hyperplane(seed: int, rng: Generator, time: np.ndarray) -> Columns:
    """After Hulten, Spencer and Domingos (2001): a plane that turns steadily."""
    first, second = default_rng(seed).normal(size=(2, 10))
    weights = np.outer(np.cos(time), first) + np.outer(np.sin(time), second)
    points = rng.random((len(time), 10))
    above = ((points - 0.5) * weights).sum(axis=1) > 0
    return _numbered(points) | {"class": np.where(_noisy(rng, above, 0.05), "above", "below")}


def _rbf(seed: int, rng: Generator, time: np.ndarray) -> Columns:
    """Five classes in fifty round clouds that wander."""
    centres, paths = default_rng(seed).random((2, 50, 10))
    cloud = rng.integers(0, 50, len(time))
    points = centres[cloud] + (paths[cloud] - 0.5) * np.sin(time / 2)[:, None]
    points += rng.normal(0, 0.15, points.shape)
    return _numbered(points) | {"class": np.array(list("abcde"))[cloud % 5]}


def _friedman(seed: int, rng: Generator, time: np.ndarray) -> Columns:
    """A number to predict, after Friedman (1991). With each concept, other columns decide."""
    points = rng.random((len(time), 10))
    roles = (np.arange(5) + 3 * time.astype(int)[:, None]) % 10
    a, b, c, d, e = np.take_along_axis(points, roles, axis=1).T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return _numbered(points) | {"y": (y + rng.normal(size=len(time))).round(4)}


# Each takes the seed of its fixed parameters, a generator, and each row's time in drift periods.
STREAMS = {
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
    rng = default_rng([seed, 1])
    chunks = (np.arange(at, min(at + _CHUNK_ROWS, rows)) for at in range(0, rows, _CHUNK_ROWS))
    return (STREAMS[name](seed, rng, numbers / period) for numbers in chunks)


def write_csv(chunks: Iterable[Columns], output: BinaryIO) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    for number, chunk in enumerate(chunks):
        if not number:
            output.write(f"{','.join(chunk)}\n".encode())
        pyarrow.csv.write_csv(pyarrow.table(chunk), output, options)
