"""What happens row by row, inside a block: predict, score, then learn at the leaves."""

from typing import NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.drift import record_error
from stormtree.trees.leaves import (
    ADJUSTED,
    BLENDED,
    OWN,
    SHARED,
    TILTED_BLEND,
    Linear,
    answer,
    likeliest,
    vote,
)
from stormtree.trees.recency import adjust, learn_label, read_tilt, tilt
from stormtree.trees.tree import NONE, Tree, find_leaf

from .arrays import ALTERNATE, MAIN, Statistics
from .gradient_steps import descend, descend_effects, update_blend
from .weighting import is_sampled
from .window import WindowArrays

_RECENT_ROWS = 5_000
# This marks a prediction that is still to be made.
PENDING = -2


class Batch(NamedTuple):
    """Rows to learn, and the predictions to make on the way.

    Before each row is learned, its place in `predictions` is filled if it is PENDING, and the
    probabilities go into `shares`. They answer the row of `asked`, or if there is none the row.
    """

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    predictions: np.ndarray = np.zeros(0, np.int32)
    shares: np.ndarray = np.zeros((0, 0))
    asked: np.ndarray = np.zeros((0, 0))


@inline
def _fits(linear: Linear, values: np.ndarray, label: int, row: int) -> bool:
    """Do the arrays have room for this row's class and categories?"""
    fits = label < linear.weights.shape[1]
    for span in range(len(linear.spans)):
        fits &= not values[linear.spans[span, 0], row] >= linear.spans[span, 2]
    return fits


@inline
def _learn_at(
    tree: Tree,
    linear: Linear,
    stats: Statistics,
    leaf: int,
    label: int,
    weight: float,
    scale: float,
    sampled: bool,
    scratch: np.ndarray,
) -> bool:
    """Learn a row at the leaf that has just voted on it, and return whether it erred."""
    node, adaptive = stats.nodes[np.uintp(leaf)], linear.weights.shape[2] > 0
    wrong = likeliest(scratch, TILTED_BLEND if adaptive else BLENDED, tree.counts.shape[1]) != label
    wrong &= sampled
    tree.counts[np.uintp(leaf), np.uintp(label)] += weight
    node["rows"] += 1
    node["block"][0] += 1
    node["block"][1] += wrong
    if adaptive and sampled:
        node["steps"] += 1
        descend(linear, stats, 1 + leaf, node["steps"], scale, OWN, label, scratch)
        update_blend(linear, leaf, node["steps"], label, scratch)
    return wrong


@inline
def _score(stats: Statistics, hit: bool, wrong: bool, checkinterval: int, detect: bool) -> None:
    """Count a row. `hit` is about the answer that is served, `wrong` about the tilted one."""
    clock = stats.clock[0]
    clock["rows"] += 1
    clock["hits"] += hit
    alpha = 1 / min(clock["rows"], _RECENT_ROWS)
    clock["recent_accuracy"] += alpha * (hit - clock["recent_accuracy"])
    record_error(clock, stats.errors, wrong, checkinterval, detect)
    if clock["alarm"]:
        clock["boundary"], clock["intervals"] = clock["rows"], 0


@inline
def _record_prediction(
    batch: Batch, row: int, scratch: np.ndarray, line: int, classes: int
) -> None:
    batch.predictions[row] = likeliest(scratch, line, classes)
    for label in range(min(classes, batch.shares.shape[1])):
        batch.shares[row, label] = scratch[line, label]


@lean_kernel
def learn_rows(
    tree: Tree,
    linear: Linear,
    stats: Statistics,
    window: WindowArrays,
    tail: int,
    scratch: np.ndarray,
    batch: Batch,
    start: int,
    class_weights: np.ndarray,
    checkinterval: int,
    detect: bool,
    recency: bool,
) -> int:
    """Learn rows from `start` on, and append them to the window at `tail`.

    Stops at the block's end, or at a row that has no label or needs wider arrays, and returns it.
    """
    values, labels, weights, predictions, _, later = batch
    clock, classes = stats.clock[0], tree.counts.shape[1]
    adaptive = linear.weights.shape[2] > 0
    row, heaviest, late = start, 0.0, later.shape[1] > 0
    for code in range(min(classes, len(class_weights))):
        heaviest = max(heaviest, class_weights[code])
    while row < len(labels) and clock["rows"] < clock["boundary"]:
        label, weight = labels[row], weights[row]
        asked = row < len(predictions) and predictions[row] == PENDING
        if not classes:
            if asked:
                predictions[row] = NONE
            break
        if asked and late:
            answer(tree, linear, later, row, scratch)
            _record_prediction(batch, row, scratch, BLENDED, classes)
        leaf = answer(tree, linear, values, row, scratch)
        if adaptive:
            read_tilt(stats, scratch)
            tilt(linear, leaf, scratch)
            adjust(stats, leaf, classes, scratch)
        if asked and not late:
            line = ADJUSTED if adaptive and recency else BLENDED
            _record_prediction(batch, row, scratch, line, classes)
        if label == NONE or not _fits(linear, values, label, row):
            break

        clock["mean_weight"] += (weight - clock["mean_weight"]) / min(clock["rows"] + 1, 10_000)
        hit = likeliest(scratch, BLENDED, classes) == label and label < clock["classes"]
        clock["classes"] = classes
        # `scale` multiplies the gradient steps. `weighting` explains the sample.
        scale, sampled = weight / clock["mean_weight"], True
        if heaviest:
            # Multiples of 2^-24 add and subtract exactly.
            weight = np.ceil(weight * class_weights[label] * 2.0**24) / 2.0**24
            sampled = is_sampled(clock["rows"], class_weights[label] / heaviest)
        if adaptive and sampled:
            learn_label(stats, leaf, label, scratch)
            clock["steps"] += 1
            descend(linear, stats, 0, clock["steps"], scale, SHARED, label, scratch)
            descend_effects(linear, stats, values, row, scale, label, scratch)
        wrong = _learn_at(tree, linear, stats, leaf, label, weight, scale, sampled, scratch)
        # The alternate on the row's path learns it too, and is compared with the main tree.
        alternate = other = stats.nodes[leaf]["challenger"]
        if alternate != NONE:
            other = find_leaf(tree, alternate, values, row)
            vote(tree, linear, other, scratch)
            if adaptive:
                tilt(linear, other, scratch)
            other_wrong = _learn_at(
                tree, linear, stats, other, label, weight, scale, sampled, scratch
            )
            trial = stats.nodes[alternate]
            trial["tested"] += sampled
            trial["wins"] += wrong > other_wrong
            trial["losses"] += wrong < other_wrong
        _score(stats, hit, wrong, checkinterval, detect)

        at = tail + row - start
        window.labels[at], window.weights[at] = label, weight
        window.leaves[MAIN, at], window.leaves[ALTERNATE, at] = leaf, other
        row += 1
    for feature in range(len(values)):
        source, target = values[feature, start:row], window.values[feature, tail:]
        for at in range(len(source)):
            # NaN and zero each get one bit pattern, since the fingerprint hashes the window.
            target[at] = source[at] + 0.0 if source[at] == source[at] else np.nan
    return row
