"""How a leaf answers: by its class counts, blended with two linear models if the tree has them.

One linear model belongs to the leaf and reads the numeric columns. The other is shared by all
leaves and reads every column, so it learns what holds everywhere from all the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel

from .ordering import argmax
from .simd import LANES, exp, highest, larger, load, one_hot, padded, splat, store, total
from .tree import ROOT, Tree, find_leaf

# Standardised inputs are clipped to this size.
CLIP = 6.0

# A leaf's three models each have a line in the scratch array and a column in `Linear.blend`.
VOTERS = 3
COUNTS, OWN, SHARED = range(VOTERS)
# The next lines hold the answer, the standardised row, and a mask that is 0 in the padding.
BLENDED, INPUTS, REAL = range(VOTERS, 6)
# Only learning uses the rest; see `recency`. TILTED is the first of three, one for each model.
STEP, TILT, ADJUSTED, TILTED_BLEND, TILTED = range(6, 11)
LINES = TILTED + VOTERS


class Linear(NamedTuple):
    numeric: np.ndarray  # the numeric features
    scale: np.ndarray  # (2, numeric features): each column's centre, and one over its spread
    # (1 + nodes, classes, inputs): the shared model, then one for each node. The inputs are the
    # standardised numbers, a constant 1 and padding; there are none if leaves only count.
    weights: np.ndarray
    spans: np.ndarray  # (categorical features, 3): the feature, its start and length in `effects`
    effects: np.ndarray  # (lines, padded classes): what a category adds to the shared scores
    blend: np.ndarray  # (nodes, 3): each model's share in the leaf's answer


def scratch_for(linear: Linear) -> np.ndarray:
    _, classes, inputs = linear.weights.shape
    scratch = np.zeros((LINES, max(padded(classes), inputs)), np.float32)
    scratch[REAL, :classes] = 1
    return scratch


@inline
def likeliest(scratch: np.ndarray, line: int, classes: int) -> int:
    return argmax(scratch[line], classes)


@inline
def normalise(scratch: np.ndarray, line: int, classes: int, sums: Any) -> None:
    """Divide a line by its sum, which is the total of the vector `sums`."""
    whole = splat(total(sums))
    for at in range(0, classes, LANES):
        store(scratch, (line, at), load(scratch, (line, at)) / whole)


@inline
def softmax(scratch: np.ndarray, line: int, classes: int) -> None:
    tops = splat(-1e30)
    for at in range(0, classes, LANES):
        padding = (load(scratch, (REAL, at)) - splat(1)) * splat(1e30)
        tops = larger(tops, load(scratch, (line, at)) + padding)
    top, sums = splat(highest(tops)), splat(0)
    for at in range(0, classes, LANES):
        real = load(scratch, (REAL, at))
        powers = exp((load(scratch, (line, at)) - top) * real) * real
        store(scratch, (line, at), powers)
        sums = sums + powers
    normalise(scratch, line, classes, sums)


@inline
def _score(weights: np.ndarray, model: int, scratch: np.ndarray, line: int) -> None:
    classes = weights.shape[1]
    for first in range(0, classes, LANES):
        scores = splat(0)
        for label in range(first, min(first + LANES, classes)):
            sums = splat(0)
            for at in range(0, weights.shape[2], LANES):
                sums = sums + load(weights, (model, label, at)) * load(scratch, (INPUTS, at))
            scores = scores + one_hot(label - first) * splat(total(sums))
        store(scratch, (line, first), scores)


@inline
def _standardise(linear: Linear, values: np.ndarray, row: int, scratch: np.ndarray) -> None:
    """A missing number counts as its column's centre."""
    for place in range(len(linear.numeric)):
        value = values[np.uintp(linear.numeric[place]), np.uintp(row)]
        z = (value - linear.scale[0, place]) * linear.scale[1, place]
        scratch[INPUTS, place] = min(max(z, -CLIP), CLIP) if z == z else 0.0
    scratch[INPUTS, len(linear.numeric)] = 1


@inline
def _shared_vote(linear: Linear, values: np.ndarray, row: int, scratch: np.ndarray) -> None:
    classes = linear.weights.shape[1]
    _score(linear.weights, 0, scratch, SHARED)
    for at in range(0, classes, LANES):
        scores = load(scratch, (SHARED, at))
        for span in range(len(linear.spans)):
            code = values[np.uintp(linear.spans[span, 0]), np.uintp(row)]
            if code < linear.spans[span, 2]:
                scores = scores + load(linear.effects, (linear.spans[span, 1] + int(code), at))
        store(scratch, (SHARED, at), scores)
    softmax(scratch, SHARED, classes)


@inline
def blend(linear: Linear, leaf: int, scratch: np.ndarray, voters: int, line: int) -> None:
    """Blend the three lines from `voters` on into another."""
    for at in range(0, linear.weights.shape[1], LANES):
        shares = splat(0)
        for voter in range(VOTERS):
            weight = splat(linear.blend[np.uintp(leaf), voter])
            shares = shares + weight * load(scratch, (voters + voter, at))
        store(scratch, (line, at), shares)


@inline
def vote(tree: Tree, linear: Linear, leaf: int, scratch: np.ndarray) -> None:
    """Put a leaf's class probabilities, for the row last answered, in the BLENDED line."""
    classes, adaptive = tree.counts.shape[1], linear.weights.shape[2] > 0
    line, sums = COUNTS if adaptive else BLENDED, splat(0)
    for first in range(0, classes, LANES):
        counts = splat(0)
        for label in range(first, min(first + LANES, classes)):
            at = np.uintp(leaf), np.uintp(label)
            counts = counts + one_hot(label - first) * splat(tree.counts[at] + tree.priors[at])
        store(scratch, (line, first), counts)
        sums = sums + counts
    normalise(scratch, line, classes, sums)
    if adaptive:
        _score(linear.weights, 1 + leaf, scratch, OWN)
        softmax(scratch, OWN, classes)
        blend(linear, leaf, scratch, COUNTS, BLENDED)


@inline
def answer(tree: Tree, linear: Linear, values: np.ndarray, row: int, scratch: np.ndarray) -> int:
    """Fill the BLENDED line for a row, and return the leaf that answered."""
    adaptive = linear.weights.shape[2] > 0
    if adaptive:
        _standardise(linear, values, row, scratch)
    leaf = find_leaf(tree, ROOT, values, row)
    if adaptive:
        _shared_vote(linear, values, row, scratch)
    vote(tree, linear, leaf, scratch)
    return leaf


@lean_kernel
def probabilities(
    tree: Tree,
    linear: Linear,
    values: np.ndarray,
    scratch: np.ndarray,
    shares: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for row in range(len(shares)):
        leaves[row] = answer(tree, linear, values, row, scratch)
        whole = 0.0
        for label in range(shares.shape[1]):
            whole += scratch[BLENDED, label]
        for label in range(shares.shape[1]):
            shares[row, label] = scratch[BLENDED, label] / whole
