"""The work for each row once its leaves are known: predict, score, update the leaves and store."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.drift import record_error
from stormtree.trees.leaves import ADJUSTED, TILTED_BLEND, likeliest
from stormtree.trees.ordering import argmax
from stormtree.trees.recency import learn_label
from stormtree.trees.tree import NONE

from .buffer import Buffer, next_freshness, replace_lowest
from .ensemble import Ensemble
from .leaves import ANSWER, margin_of, squared_error, update_leaf
from .recency import adjust_shares, adjusted_number, remember_number
from .rng import uniform

NO_PREDICTIONS, NO_SHARES = np.empty(0), np.empty((0, 0))
# A tree is right about a number within this many of the forest's recent mean errors.
TOLERANCE = 2.0
_HARD_ROW_BIAS = 6.0
_RECENT_ROWS, _LOSS_ROWS, _REWEIGH_ROWS, _DRIFT_ROWS = 5_000, 500, 32, 128


class Rules(NamedTuple):
    regression: bool
    paper: bool
    update_leaves: bool
    store_all: bool  # Otherwise only hard rows are stored.
    margin: float
    seed: int
    recency: bool


class Block(NamedTuple):
    """Rows to learn. A row with no target is only answered, and ends the block."""

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    start: int  # the block's first row in those three
    found: np.ndarray  # (trees, rows): the leaves
    # These receive the probabilities and the predictions, for as many rows as they can hold.
    shares: np.ndarray
    predictions: np.ndarray = NO_PREDICTIONS
    # With late labels, a later row is answered just before each of these rows is learned.
    found_later: np.ndarray = np.empty((0, 0), np.int32)
    predictions_later: np.ndarray = NO_PREDICTIONS


@inline
def _predict(
    trees: Ensemble, found: np.ndarray, at: int, regression: bool, out: np.ndarray
) -> float:
    """Write the weighted mean of the trees' answers. Returns the number, or the class code."""
    out[:] = 0
    for slot in range(len(found)):
        leaf, vote = trees.leaves[slot, np.uintp(found[slot, at])], trees.members[slot]["vote"]
        for output in range(len(out)):
            out[output] += vote * leaf[ANSWER + output]
    return out[0] if regression else argmax(out, len(out))


@inline
def _write_shares(block: Block, at: int, shares: np.ndarray) -> None:
    for label in range(min(len(shares), block.shares.shape[1])):
        block.shares[at, label] = shares[label]


@lean_kernel
def weigh_votes(members: np.ndarray) -> None:
    """A tree's vote falls with the fourth power of its recent squared error."""
    least, whole = np.inf, 0.0
    for member in members:
        least = min(least, member["loss"])
    for member in members:
        member["vote"] = (least / member["loss"] if member["loss"] > least else 1.0) ** 4
        whole += member["vote"]
    for member in members:
        member["vote"] /= whole


@inline
def _update_trees(
    trees: Ensemble,
    rules: Rules,
    clock: Any,
    block: Block,
    at: int,
    prediction: float,
    votes: np.ndarray,
) -> float:
    """Add a row to each tree's errors and to its leaf. Returns the row's margin."""
    target, weight = block.targets[block.start + at], block.weights[block.start + at]
    clock["mean_weight"] += (weight - clock["mean_weight"]) / min(clock["rows"] + 1, 10_000)
    weight, count, right = weight / clock["mean_weight"], len(block.found), 0
    rate = min(weight / min(clock["rows"] + 1, _LOSS_ROWS), 1.0)
    votes[:] = 0
    for slot in range(count):
        leaf, member = trees.leaves[slot, np.uintp(block.found[slot, at])], trees.members[slot]
        loss = squared_error(leaf, target, rules.regression)
        if not rules.paper:
            member["loss"] += rate * (loss - member["loss"])
        if rules.regression:
            right += loss <= (TOLERANCE * clock["recent_score"]) ** 2
            error = leaf[ANSWER] - (prediction if rules.paper else target)
        else:
            choice = argmax(leaf[ANSWER:], len(leaf) - ANSWER)
            votes[np.uintp(choice)] += 1
            error = 1.0 * (choice != target)
        member["weight"] += weight
        member["errors"] += weight * error
        member["squares"] += weight * error**2
        if rules.update_leaves:
            update_leaf(leaf, target, weight, rules.regression)
    return (2 * right - count if rules.regression else margin_of(votes, int(target))) / count


@inline
def _store(buffer: Buffer, rules: Rules, clock: Any, block: Block, row: int, hard: bool) -> None:
    bias = _HARD_ROW_BIAS if hard and not rules.paper else 1.0
    slot = replace_lowest(buffer, bias * clock["freshness"] / uniform(rules.seed, clock["rows"]))
    if slot == NONE:
        return
    record = buffer.records[slot]
    record["row"], record["target"] = clock["rows"], block.targets[row] + 0.0
    record["weight"], record["freshness"] = block.weights[row], clock["freshness"]
    record["bias"], record["hard"] = bias, hard
    for feature in range(len(block.values)):
        # The fingerprint hashes these bytes, so NaN and zero each get one bit pattern.
        value = block.values[feature, row]
        buffer.values[feature, slot] = value + 0.0 if value == value else np.nan


@lean_kernel
def learn_block(
    trees: Ensemble,
    buffer: Buffer,
    history: Any,
    rules: Rules,
    block: Block,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Learn a block's rows, and return how many. A drift ends the block."""
    clock, regression = history.clock[0], rules.regression
    for at in range(block.found.shape[1]):
        outputs, target = clock["outputs"], block.targets[block.start + at]
        answer, prediction, adjusted = sums[0, :outputs], 0.0, 0.0
        if outputs:
            if at < len(block.predictions_later):
                later = _predict(trees, block.found_later, at, regression, answer)
                block.predictions_later[at] = later
                _write_shares(block, at, answer)
            prediction = adjusted = _predict(trees, block.found, at, regression, answer)
            if regression and not rules.paper:
                adjusted = adjusted_number(clock, prediction)
            elif not rules.paper:
                adjust_shares(history, answer, int(prediction), scratch)
                adjusted = likeliest(scratch, ADJUSTED, outputs)
            if at < len(block.predictions):
                block.predictions[at] = adjusted if rules.recency else prediction
                if rules.recency:
                    _write_shares(block, at, scratch[ADJUSTED, :outputs])
                else:
                    _write_shares(block, at, answer)
        if target != target:
            return at

        hard = _update_trees(trees, rules, clock, block, at, prediction, sums[1]) <= rules.margin
        clock["hard"] += hard
        if hard or rules.store_all:
            _store(buffer, rules, clock, block, block.start + at, hard)
        if not rules.paper:
            if regression:
                wrong = abs(target - adjusted) > TOLERANCE * clock["recent_score"]
                remember_number(clock, prediction, target)
            else:
                wrong = likeliest(scratch, TILTED_BLEND, outputs) != target
                if outputs:
                    learn_label(history, int(prediction), int(target), scratch)
            record_error(clock, history.errors, wrong, _DRIFT_ROWS, True)
            clock["freshness"] = next_freshness(buffer, clock["freshness"])
        score = (abs(target - prediction) if regression else prediction == target) * (outputs > 0)
        clock["outputs"] = 1 if regression else max(outputs, int(target) + 1)
        clock["rows"] += 1
        clock["score"] += score
        clock["recent_score"] += (score - clock["recent_score"]) / min(clock["rows"], _RECENT_ROWS)
        if clock["rows"] % _REWEIGH_ROWS == 0:
            weigh_votes(trees.members)
        if clock["alarm"]:
            return at + 1
    return block.found.shape[1]
