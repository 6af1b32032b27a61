"""Stochastic gradient descent for the linear models of `trees.leaves`, and for their blend."""

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.leaves import INPUTS, SHARED, STEP, TILTED, TILTED_BLEND, VOTERS, Linear
from stormtree.trees.simd import LANES, load, one_hot, splat, store, total

from .arrays import Statistics

# A class whose probability is this close to the truth is not worth a step.
_NEGLIGIBLE = 0.005
# Each voter's rate falls with the root of its steps, but stays high enough to follow drift.
_RATES, _MIN_RATE = (0.0, 0.5, 1.0), 0.01
# Only a row of great weight reaches this.
_MAX_RATE = 1.0
# After a split or a drift, a model learns as fast as one that has taken this many steps.
RESTART_STEPS = 100
_MOMENT_ROWS, _VARIANCE_FLOOR = 1_000, 0.05
_BLEND_ROWS = 200


@inline
def descend(
    linear: Linear,
    stats: Statistics,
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
    alpha = splat(1 / min(steps + 4, _MOMENT_ROWS))
    floor = splat(_VARIANCE_FLOOR)
    length, shift = splat(0), splat(0)
    for at in range(0, linear.weights.shape[2], LANES):
        mean, variance = load(stats.moments, (model, 0, at)), load(stats.moments, (model, 1, at))
        offset = load(scratch, (INPUTS, at)) - mean
        # Adding 1 rounds tiny means to 0 before they become slow, denormal numbers.
        store(stats.moments, (model, 0, at), mean + alpha * offset + splat(1) - splat(1))
        variance = variance + alpha * (offset * offset + floor - variance)
        store(stats.moments, (model, 1, at), variance)
        step = offset / variance
        store(scratch, (STEP, at), step)
        length, shift = length + step * offset, shift + step * mean
    constant = len(linear.numeric)
    at = constant - constant % LANES
    intercept = one_hot(constant - at) * splat(1 - total(shift))
    store(scratch, (STEP, at), load(scratch, (STEP, at)) + intercept)
    rate = min(weight * max(_RATES[voter] / np.sqrt(steps + 10), _MIN_RATE), _MAX_RATE)
    rate /= 1 + rate * total(length) * 0.15  # An outlier must not overshoot.
    for other in range(linear.weights.shape[1]):
        error = (other == label) - scratch[TILTED + voter, other]
        if abs(error) > _NEGLIGIBLE:
            size = splat(rate * error)
            for at in range(0, linear.weights.shape[2], LANES):
                moved = load(linear.weights, (model, other, at)) + size * load(scratch, (STEP, at))
                store(linear.weights, (model, other, at), moved)


@inline
def descend_effects(
    linear: Linear,
    stats: Statistics,
    values: np.ndarray,
    row: int,
    weight: float,
    label: int,
    scratch: np.ndarray,
) -> None:
    """Take the same step for the row's categories, each at its own rate, as in AdaGrad."""
    miss = np.float32(1) - scratch[TILTED + SHARED, label]
    for span in range(len(linear.spans)):
        code = values[np.uintp(linear.spans[span, 0]), np.uintp(row)]
        if code == code:
            line = np.uintp(linear.spans[span, 1] + int(code))
            stats.effort[line] += miss * miss
            base_rate = max(0.2 / np.sqrt(stats.effort[line] + np.float32(4)), 0.003)
            rate = splat(min(weight * base_rate, _MAX_RATE))
            for at in range(0, linear.weights.shape[1], LANES):
                error = one_hot(label - at) - load(scratch, (TILTED + SHARED, at))
                store(linear.effects, (line, at), load(linear.effects, (line, at)) + rate * error)


@inline
def update_blend(linear: Linear, leaf: int, steps: int, label: int, scratch: np.ndarray) -> None:
    """Shift the leaf's blend towards the voters that gave the true class most."""
    shares, truth = linear.blend[np.uintp(leaf)], np.uintp(label)
    alpha = 1 / min(steps + 10, _BLEND_ROWS)
    credit = alpha / (scratch[TILTED_BLEND, truth] + 1e-30)
    for voter in range(VOTERS):
        kept = shares[voter] * (1 - alpha + credit * scratch[TILTED + voter, truth])
        # Every voter keeps a small share, so that it can come back.
        shares[voter] = kept + alpha * 0.02 * (1 - VOTERS * kept)
