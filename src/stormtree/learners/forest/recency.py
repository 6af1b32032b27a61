"""What the labels just seen say about the next one, for users whose labels come at once.

Classes are adjusted by P-HT's model. A number is shifted by a linear model over the forest's
latest errors. On independent rows, both learn to leave the answer alone.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.leaves import REAL, TILT, TILTED_BLEND
from stormtree.trees.recency import adjust, read_tilt

from .state import NUMBER_CUES

_LAST_ERROR, _ERROR_BEFORE, _FAST_MEAN, _SLOW_MEAN, _LAST_LABEL = range(NUMBER_CUES)


@inline
def adjust_shares(memory: Any, shares: np.ndarray, named: int, scratch: np.ndarray) -> None:
    """Fill the TILTED_BLEND and ADJUSTED lines."""
    read_tilt(memory, scratch)
    whole = 0.0
    for label in range(len(shares)):
        whole += shares[label] * scratch[TILT, label]
    for label in range(len(shares)):
        scratch[TILTED_BLEND, label] = shares[label] * scratch[TILT, label] / whole
        scratch[REAL, label] = 1
    adjust(memory, named, len(shares), scratch)


@inline
def _cue(clock: Any, cue: int, answer: float) -> float:
    return clock["cues"][cue] - (answer if cue == _LAST_LABEL else 0.0)


@inline
def adjusted_number(clock: Any, answer: float) -> float:
    shift = 0.0
    for cue in range(NUMBER_CUES):
        shift += clock["trust"][cue] * _cue(clock, cue, answer)
    return answer + shift


@inline
def remember_number(clock: Any, answer: float, target: float) -> None:
    """One step of normalised least mean squares."""
    cues, miss = clock["cues"], target - adjusted_number(clock, answer)
    # With the miss in the size, a wild label moves the trust no further than a plain one.
    size = 20 * clock["recent_score"] ** 2 + miss**2
    for cue in range(NUMBER_CUES):
        size += _cue(clock, cue, answer) ** 2
    if size > 1e-300:
        step = max(0.3 / np.sqrt(1 + clock["rows"] / 20), 0.01) * miss / size
        for cue in range(NUMBER_CUES):
            clock["trust"][cue] += step * _cue(clock, cue, answer)
    error = target - answer if clock["rows"] else 0.0
    cues[_ERROR_BEFORE], cues[_LAST_ERROR], cues[_LAST_LABEL] = cues[_LAST_ERROR], error, target
    cues[_FAST_MEAN] += 0.2 * (error - cues[_FAST_MEAN])
    cues[_SLOW_MEAN] += 0.02 * (error - cues[_SLOW_MEAN])
