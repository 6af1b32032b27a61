"""Makes the rows' weights relative to the usual one, and caps a weight that stands alone."""

import math

import numpy as np

from stormtree.base.jit import lean_kernel

WEIGHTS = np.dtype(
    [
        ("unit", np.float64),  # the first weight, or 0 before any row
        ("log_mean", np.float64),  # the moving mean of log2(weight / unit)
        ("shift", np.int64),  # that mean, rounded. It moves seldom, so that ratios stay as given.
        ("streak", np.int64),  # the latest rows whose weights were all far from that mean
        ("peak", np.float64),  # the greatest weight that was let through, fading
    ]
)

_MEMORY_ROWS, _MOST_BITS_A_ROW = 10_000, 10.0
# A weight is believed up to this many times the usual one, or four times the last that was.
_ALWAYS_BELIEVED, _GROWTH, _PEAK_FADE = 128.0, 4.0, 1 - 1 / 100_000
# No class or sampling scheme calls for more, so beyond this a weight is a mistake.
_NEVER_BELIEVED = 2.0**20


def is_plain(state: np.ndarray) -> bool:
    """Would a weight of 1 stay 1, and leave the state as it is?"""
    return state[0].item() == (1, 0, 0, 0, 0)


@lean_kernel
def normalise(states: np.ndarray, weights: np.ndarray, rows_before: int, out: np.ndarray) -> None:
    state = states[0]
    for row in range(len(weights)):
        if not state["unit"]:
            state["unit"] = weights[row]
        # Rounding hides the error of the division, which differs with the weights' scale.
        fraction, power = math.frexp(min(max(weights[row] / state["unit"], 1e-300), 1e300))
        fraction = np.rint(fraction * 2.0**24) / 2.0**24
        weight = math.ldexp(fraction, power - state["shift"])

        cap = max(_ALWAYS_BELIEVED, _GROWTH * state["peak"])
        state["peak"] *= _PEAK_FADE if cap > _ALWAYS_BELIEVED else 0.0
        if weight > _NEVER_BELIEVED:
            weight = _ALWAYS_BELIEVED
        elif weight > _ALWAYS_BELIEVED:
            weight = min(weight, cap)
            state["peak"] = max(state["peak"], weight)
        out[row] = max(np.ceil(weight * 2.0**24), 1.0) / 2.0**24  # These add and subtract exactly.

        # This is close to log2, and unlike it is the same on every processor.
        step = power + 2 * fraction - 2 - state["log_mean"]
        rows = min(rows_before + row + 1, _MEMORY_ROWS)
        state["streak"] = state["streak"] + 1 if abs(step) > 2 * _MOST_BITS_A_ROW else 0
        if 2 * state["streak"] > rows:  # Most rows disagree with the mean, so it is wrong.
            state["log_mean"] += step
        else:
            state["log_mean"] += min(max(step, -_MOST_BITS_A_ROW), _MOST_BITS_A_ROW) / rows
        if abs(state["log_mean"]) < 1e-9:
            state["log_mean"] = 0
        if abs(state["log_mean"] - state["shift"]) > 1:
            state["shift"] = int(np.rint(state["log_mean"]))
