"""Makes the rows' weights relative to each other, and says how much evidence they hold."""

import numpy as np

from stormtree.data.rows import fixed_point

# A weight is a mistake if it is this many times that of the heaviest hundredth of the rows,
_NEVER_BELIEVED = 2.0**20
# or, in a class of this many rows, if it is this many times the class's fourth heaviest.
_LARGE_CLASS, _STANDS_ALONE, _COMPANY = 20, 128.0, 4


def normalise(weights: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Weights with a mean of 1, or None if all are equal; and each class's rows per unit of weight.

    Those rows are Kish's effective sample size. A weight that all rows of a class share then
    changes which class a leaf names, but is no evidence for a split.
    """
    with np.errstate(over="ignore"):
        ratios = np.clip(weights / _heaviest(weights, len(weights) // 2), 1e-100, 1e100)
    # Rounding hides the error of the division, which differs with the weights' scale.
    fractions, powers = np.frexp(ratios)
    weights = np.ldexp(np.rint(fractions * 2.0**24) / 2.0**24, powers)
    heavy = _heaviest(weights, max(len(weights) // 100, 1))
    by_class = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for rows in by_class:
        weights[rows] = _without_mistakes(weights[rows], heavy)
    if weights.min() == weights.max():
        return None, np.ones(len(by_class))
    weights = fixed_point(weights / weights.mean())
    return weights, np.array([_rows_per_weight(weights[rows]) for rows in by_class])


def _heaviest(weights: np.ndarray, skipped: int) -> float:
    """The greatest weight after that many greater ones."""
    place = max(len(weights) - 1 - skipped, 0)
    return float(np.partition(weights, place)[place])


def _without_mistakes(weights: np.ndarray, heavy: float) -> np.ndarray:
    """Give the class's usual weight to its rows whose weight is a mistake."""
    usual = _heaviest(weights, len(weights) // 2)
    if len(weights) < _COMPANY and usual > _NEVER_BELIEVED * heavy:
        usual = heavy
    limit = _NEVER_BELIEVED * max(heavy, usual)
    if len(weights) >= _LARGE_CLASS:
        believed = weights[weights <= limit]
        limit = min(limit, _STANDS_ALONE * _heaviest(believed, _COMPANY - 1))
    return np.where(weights > limit, usual, weights)


def _rows_per_weight(weights: np.ndarray) -> float:
    """The heaviest hundredth is capped, so that a few rows cannot discredit all the others."""
    capped = np.minimum(weights, _heaviest(weights, len(weights) // 100))
    return float(capped.sum() / np.square(capped).sum())
