"""Adjusting an answer by the labels just seen, for users whose labels come at once.

Probabilities are adjusted by `trees.recency`. A number is shifted by a linear model over the
forest's latest errors. On independent rows, both learn to leave the answer alone.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.leaves import REAL, TILT, TILTED_BLEND
from stormtree.trees.recency import adjust, read_tilt

INPUTS = 5
_LAST_ERROR, _ERROR_BEFORE, _FAST_MEAN, _SLOW_MEAN, _LAST_LABEL = range(INPUTS)


@inline
def adjust_shares(history: Any, shares: np.ndarray, prediction: int, scratch: np.ndarray) -> None:
    """Fill the TILTED_BLEND and ADJUSTED lines of `scratch`."""
    read_tilt(history, scratch)
    whole = 0.0
    for label in range(len(shares)):
        whole += shares[label] * scratch[TILT, label]
    for label in range(len(shares)):
        scratch[TILTED_BLEND, label] = shares[label] * scratch[TILT, label] / whole
        scratch[REAL, label] = 1
    adjust(history, prediction, len(shares), scratch)


@inline
def _input(clock: Any, at: int, prediction: float) -> float:
    return clock["cues"][at] - (prediction if at == _LAST_LABEL else 0.0)


@inline
def adjusted_number(clock: Any, prediction: float) -> float:
    shift = 0.0
    for at in range(INPUTS):
        shift += clock["trust"][at] * _input(clock, at, prediction)
    return prediction + shift


@inline
def remember_number(clock: Any, prediction: float, target: float) -> None:
    """Take one step of normalised least mean squares."""
    past, residual = clock["cues"], target - adjusted_number(clock, prediction)
    # The norm includes the residual, so that an outlier cannot cause a large step.
    norm = 20 * clock["recent_score"] ** 2 + residual**2
    for at in range(INPUTS):
        norm += _input(clock, at, prediction) ** 2
    if norm > 1e-300:
        step = max(0.3 / np.sqrt(1 + clock["rows"] / 20), 0.01) * residual / norm
        for at in range(INPUTS):
            clock["trust"][at] += step * _input(clock, at, prediction)
    error = target - prediction if clock["rows"] else 0.0
    past[_ERROR_BEFORE], past[_LAST_ERROR], past[_LAST_LABEL] = past[_LAST_ERROR], error, target
    past[_FAST_MEAN] += 0.2 * (error - past[_FAST_MEAN])
    past[_SLOW_MEAN] += 0.02 * (error - past[_SLOW_MEAN])
