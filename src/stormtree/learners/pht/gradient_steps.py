"""One gradient step for the linear models of model.leaves, and for a leaf's blend of voters."""

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.leaves import INPUTS, SHARED, STEP, TILTED, TILTED_BLEND, VOTERS, Linear
from stormtree.trees.simd import LANES, load, one_hot, splat, store, total

from .arrays import Growth

# A class whose probability is this close to the truth is not worth a step.
NEGLIGIBLE = 0.005
# By voter. A rate falls with the root of the steps taken, but stays high enough to follow drift.
_RATES, _LEAST_RATE = (0.0, 0.5, 1.0), 0.01
# Only a row of great weight reaches this.
_MOST_RATE = 1.0
# After a split or a drift, a model learns as fast as one that has taken this many steps.
RESTART_STEPS = 100
_MOMENT_ROWS, _VARIANCE_FLOOR = 1_000, 0.05
_BLEND_ROWS = 200


@inline
def descend(
    linear: Linear,
    growth: Growth,
    model: int,
    steps: int,
    weight: float,
    voter: int,
    label: int,
    scratch: np.ndarray,
) -> None:
    """Move one model's weights against the gradient of its log loss on the row last read.

    The step is taken as if the inputs were standardised over the rows that this model sees, so a
    leaf that covers a small region learns as fast as the root.
    """
    pace = splat(1 / min(steps + 4, _MOMENT_ROWS))
    floor = splat(_VARIANCE_FLOOR)
    length, shift = splat(0), splat(0)
    for at in range(0, linear.weights.shape[2], LANES):
        mean, variance = load(growth.moments, (model, 0, at)), load(growth.moments, (model, 1, at))
        offset = load(scratch, (INPUTS, at)) - mean
        # Adding 1 rounds tiny means to 0 before they become slow, denormal numbers.
        store(growth.moments, (model, 0, at), mean + pace * offset + splat(1) - splat(1))
        variance = variance + pace * (offset * offset + floor - variance)
        store(growth.moments, (model, 1, at), variance)
        step = offset / variance
        store(scratch, (STEP, at), step)
        length, shift = length + step * offset, shift + step * mean
    constant = len(linear.numeric)
    at = constant - constant % LANES
    intercept = one_hot(constant - at) * splat(1 - total(shift))
    store(scratch, (STEP, at), load(scratch, (STEP, at)) + intercept)
    rate = min(weight * max(_RATES[voter] / np.sqrt(steps + 10), _LEAST_RATE), _MOST_RATE)
    rate /= 1 + rate * total(length) * 0.15  # An outlier must not overshoot.
    for other in range(linear.weights.shape[1]):
        error = (other == label) - scratch[TILTED + voter, other]
        if abs(error) > NEGLIGIBLE:
            size = splat(rate * error)
            for at in range(0, linear.weights.shape[2], LANES):
                moved = load(linear.weights, (model, other, at)) + size * load(scratch, (STEP, at))
                store(linear.weights, (model, other, at), moved)


@inline
def descend_effects(
    linear: Linear,
    growth: Growth,
    values: np.ndarray,
    row: int,
    weight: float,
    label: int,
    scratch: np.ndarray,
) -> None:
    """The same step for the row's categories. Each slows down as it is seen more often."""
    miss = np.float32(1) - scratch[TILTED + SHARED, label]
    for span in range(len(linear.spans)):
        code = values[np.uintp(linear.spans[span, 0]), np.uintp(row)]
        if code == code:
            line = np.uintp(linear.spans[span, 1] + int(code))
            growth.effort[line] += miss * miss
            settling = max(0.2 / np.sqrt(growth.effort[line] + np.float32(4)), 0.003)
            rate = splat(min(weight * settling, _MOST_RATE))
            for at in range(0, linear.weights.shape[1], LANES):
                error = one_hot(label - at) - load(scratch, (TILTED + SHARED, at))
                store(linear.effects, (line, at), load(linear.effects, (line, at)) + rate * error)


@inline
def reblend(linear: Linear, leaf: int, steps: int, label: int, scratch: np.ndarray) -> None:
    """Shift the leaf's blend towards the voters that gave the true class most."""
    shares, truth = linear.blend[np.uintp(leaf)], np.uintp(label)
    pace = 1 / min(steps + 10, _BLEND_ROWS)
    credit = pace / (scratch[TILTED_BLEND, truth] + 1e-30)
    for voter in range(VOTERS):
        kept = shares[voter] * (1 - pace + credit * scratch[TILTED + voter, truth])
        # Every voter keeps a small share, so that it can come back.
        shares[voter] = kept + pace * 0.02 * (1 - VOTERS * kept)
