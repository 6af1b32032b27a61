"""What happens row by row, inside a block: predict, score, then learn at the leaves."""

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.learners.contract import PENDING
from stormtree.trees.drift import watch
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
from stormtree.trees.recency import adjust, read_tilt, remember, tilt
from stormtree.trees.tree import NONE, Tree, find_leaf

from .arrays import ALTERNATE, MAIN, Growth, Held
from .gradient_steps import descend, descend_effects, reblend
from .weighting import heaviest, is_sampled

RECENT_ROWS = 5_000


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
    growth: Growth,
    leaf: int,
    label: int,
    weight: float,
    pull: float,
    sampled: bool,
    scratch: np.ndarray,
) -> bool:
    """Learn a row at the leaf that has just voted on it. Returns whether an error counts."""
    node, adaptive = growth.nodes[np.uintp(leaf)], linear.weights.shape[2] > 0
    wrong = likeliest(scratch, TILTED_BLEND if adaptive else BLENDED, tree.counts.shape[1]) != label
    wrong &= sampled
    tree.counts[np.uintp(leaf), np.uintp(label)] += weight
    node["rows"] += 1
    node["block"][0] += 1
    node["block"][1] += wrong
    if adaptive and sampled:
        node["steps"] += 1
        descend(linear, growth, 1 + leaf, node["steps"], pull, OWN, label, scratch)
        reblend(linear, leaf, node["steps"], label, scratch)
    return wrong


@inline
def _score(growth: Growth, hit: bool, wrong: bool, checkinterval: int, detect: bool) -> None:
    """Count a row. `hit` is about the answer that is served, `wrong` about the tilted one."""
    clock = growth.clock[0]
    clock["rows"] += 1
    clock["hits"] += hit
    pace = 1 / min(clock["rows"], RECENT_ROWS)
    clock["recent_accuracy"] += pace * (hit - clock["recent_accuracy"])
    watch(clock, growth.errors, wrong, checkinterval, detect)
    if clock["alarm"]:
        clock["boundary"], clock["intervals"] = clock["rows"], 0


@inline
def _guess(
    guesses: np.ndarray, shares: np.ndarray, row: int, scratch: np.ndarray, line: int, classes: int
) -> None:
    guesses[row] = likeliest(scratch, line, classes)
    for label in range(min(classes, shares.shape[1])):
        shares[row, label] = scratch[line, label]


@lean_kernel
def learn_rows(
    tree: Tree,
    linear: Linear,
    growth: Growth,
    held: Held,
    scratch: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    class_weights: np.ndarray,
    guesses: np.ndarray,
    shares: np.ndarray,
    start: int,
    tail: int,
    delay: int,
    checkinterval: int,
    detect: bool,
) -> int:
    """Learn rows from `start` on, and append them to the window at `tail`.

    Stops at the block's end, or at a row that has no label or needs wider arrays, and returns that
    row. Before a row is learned, the guess for the row `delay` places later is made, if it is
    PENDING, and its probabilities go into `shares` if that has columns. Only a delay of 0 lets the
    latest labels adjust it. `class_weights` may be empty.
    """
    clock, classes = growth.clock[0], tree.counts.shape[1]
    adaptive = linear.weights.shape[2] > 0
    row, top = start, heaviest(class_weights, classes)
    while row < len(labels) and clock["rows"] < clock["boundary"]:
        label, weight = labels[row], weights[row]
        asked = row + delay < len(guesses) and guesses[row + delay] == PENDING
        if asked and not classes:
            guesses[row + delay] = NONE
        if not classes:
            break
        if asked and delay:
            answer(tree, linear, values, row + delay, scratch)
            _guess(guesses, shares, row + delay, scratch, BLENDED, classes)
        leaf = answer(tree, linear, values, row, scratch)
        if adaptive:
            read_tilt(growth, scratch)
            tilt(linear, leaf, scratch)
            adjust(growth, leaf, classes, scratch)
        if asked and not delay:
            _guess(guesses, shares, row, scratch, ADJUSTED if adaptive else BLENDED, classes)
        if label == NONE or not _fits(linear, values, label, row):
            break

        clock["mean_weight"] += (weight - clock["mean_weight"]) / min(clock["rows"] + 1, 10_000)
        hit = likeliest(scratch, BLENDED, classes) == label and label < clock["classes"]
        clock["classes"] = classes
        pull, sampled = weight / clock["mean_weight"], True
        if top:
            weight = np.ceil(weight * class_weights[label] * 2.0**24) / 2.0**24
            sampled = is_sampled(clock["rows"], class_weights[label] / top)
        if adaptive and sampled:
            remember(growth, leaf, label, scratch)
            clock["steps"] += 1
            descend(linear, growth, 0, clock["steps"], pull, SHARED, label, scratch)
            descend_effects(linear, growth, values, row, pull, label, scratch)
        wrong = _learn_at(tree, linear, growth, leaf, label, weight, pull, sampled, scratch)
        rival = other_leaf = growth.nodes[leaf]["rival"]
        if rival != NONE:
            other_leaf = find_leaf(tree, rival, values, row)
            vote(tree, linear, other_leaf, scratch)
            if adaptive:
                tilt(linear, other_leaf, scratch)
            rival_wrong = _learn_at(
                tree, linear, growth, other_leaf, label, weight, pull, sampled, scratch
            )
            growth.nodes[rival]["tested"] += sampled
            growth.nodes[rival]["wins"] += wrong > rival_wrong
            growth.nodes[rival]["losses"] += wrong < rival_wrong
        _score(growth, hit, wrong, checkinterval, detect)

        at = tail + row - start
        held.labels[at], held.weights[at] = label, weight
        held.leaves[MAIN, at], held.leaves[ALTERNATE, at] = leaf, other_leaf
        row += 1
    for feature in range(len(values)):
        source, target = values[feature, start:row], held.values[feature, tail:]
        for at in range(len(source)):
            # One bit pattern for NaN and one for zero, since the fingerprint hashes the window.
            target[at] = source[at] + 0.0 if source[at] == source[at] else np.nan
    return row
