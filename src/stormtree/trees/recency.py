"""Corrections from the latest labels, since neighbouring rows often share a label or a residual.

- The *tilt* is a fading correction of the classes' odds. A leaf's models are scored and trained
  with it, so that a brief run of one class does not become part of them.
- The *adjustment* is a small softmax model over recent labels and the leaf's answer, for users
  whose labels come at once. On independent rows it learns to leave the answer alone.

`history.trust` holds that model's weights, and `history.traces` the moving averages that it reads.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline

from .leaves import ADJUSTED, TILT, TILTED, TILTED_BLEND, VOTERS, Linear, blend, normalise, softmax
from .simd import LANES, bits_as_number, exp, load, one_hot, splat, store

RECENCY_INPUTS = 7
_TILT_FADE, _TILT_GAIN = 0.002, 0.08


@inline
def read_tilt(history: Any, scratch: np.ndarray) -> None:
    for at in range(0, history.traces.shape[2], LANES):
        store(scratch, (TILT, at), exp(load(history.traces, (0, 1, at))))


@inline
def tilt(linear: Linear, leaf: int, scratch: np.ndarray) -> None:
    """Fill the TILTED lines from the three models' last answers."""
    classes = linear.weights.shape[1]
    for voter in range(VOTERS):
        sums = splat(0)
        for at in range(0, classes, LANES):
            tilted = load(scratch, (voter, at)) * load(scratch, (TILT, at))
            store(scratch, (TILTED + voter, at), tilted)
            sums = sums + tilted
        normalise(scratch, TILTED + voter, classes, sums)
    blend(linear, leaf, scratch, TILTED, TILTED_BLEND)


@inline
def _inputs(history: Any, leaf: int, at: int, scratch: np.ndarray) -> Any:
    # A float's bits, read as an integer, are nearly its logarithm.
    bits = bits_as_number(load(scratch, (TILTED_BLEND, at)) + splat(0.01))
    last_labels = history.clock[0]["last_labels"]
    return (
        (bits - splat(0x3F000000)) * splat(0.693 / 2**23),
        one_hot(last_labels[0] - at),
        one_hot(last_labels[1] - at),
        load(history.traces, (0, 0, at)) * splat(2),  # the stream's latest residuals
        load(history.traces, (0, 1, at)) * splat(0.3),  # the tilt
        load(history.traces, (1 + leaf, 0, at)),  # the leaf's last label
        load(history.traces, (1 + leaf, 1, at)) * splat(2),  # the leaf's latest residuals
    )


@inline
def adjust(history: Any, leaf: int, classes: int, scratch: np.ndarray) -> None:
    """Fill the ADJUSTED line."""
    for at in range(0, classes, LANES):
        inputs = _inputs(history, leaf, at, scratch)
        scores = inputs[0]
        for cue in range(RECENCY_INPUTS):
            scores = scores + load(history.trust, (cue, at)) * inputs[cue]
        store(scratch, (ADJUSTED, at), scores)
    softmax(scratch, ADJUSTED, classes)


@inline
def _update_average(traces: np.ndarray, at: Any, fade: float, gain: float, residual: Any) -> None:
    # Adding 1 rounds a faded trace to 0 before it becomes a slow, denormal number.
    moved = load(traces, at) * splat(1 - fade) + residual * splat(gain) + splat(1) - splat(1)
    store(traces, at, moved)


@inline
def learn_label(history: Any, leaf: int, label: int, scratch: np.ndarray) -> None:
    clock, traces = history.clock[0], history.traces
    rate = splat(max(0.5 / np.sqrt(clock["rows"] + 100), 0.003))
    for at in range(0, traces.shape[2], LANES):
        truth = one_hot(label - at)
        step = rate * (truth - load(scratch, (ADJUSTED, at)))
        inputs = _inputs(history, leaf, at, scratch)
        for cue in range(RECENCY_INPUTS):
            store(history.trust, (cue, at), load(history.trust, (cue, at)) + step * inputs[cue])
        residual = truth - load(scratch, (TILTED_BLEND, at))
        _update_average(traces, (0, 0, at), 0.2, 0.2, residual)
        _update_average(traces, (0, 1, at), _TILT_FADE, _TILT_GAIN, residual)
        _update_average(traces, (1 + leaf, 0, at), 1.0, 1.0, truth)
        _update_average(traces, (1 + leaf, 1, at), 0.2, 0.2, residual)
    clock["last_labels"][1] = clock["last_labels"][0]
    clock["last_labels"][0] = label
