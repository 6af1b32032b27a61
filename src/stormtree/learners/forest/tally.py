"""What happens row by row, once each tree's leaf is known: answer, score, count and store."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.drift import watch
from stormtree.trees.leaves import ADJUSTED, TILTED_BLEND, likeliest
from stormtree.trees.recency import remember
from stormtree.trees.tree import NONE

from .buffer import FAVOUR, Buffer, age, make_room
from .chance import uniform
from .ensemble import Stand
from .leaves import ANSWER, count, favourite, lead, squared_error
from .recency import adjust_shares, adjusted_number, remember_number

# A tree is right about a number within this many of the forest's recent mean errors.
TOLERANCE = 2.0
_RECENT_ROWS, _LOSS_ROWS, _REVOTE_ROWS, _DRIFT_ROWS = 5_000, 500, 32, 128
# The lines of `sums`
_POLL, _BALLOTS = range(2)


class Rules(NamedTuple):
    regression: bool
    literal: bool
    counting: bool  # do leaves go on counting?
    storing_all: bool  # or only the hard rows?
    margin: float
    seed: int


class Block(NamedTuple):
    """Rows to learn. A row with no target is only answered, and ends the block."""

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    start: int  # its first row in those three
    found: np.ndarray  # (trees, rows): the leaves
    guesses: np.ndarray  # to fill in, for as many rows as there is room
    # The same two for later rows, each of which is answered just before one of these is learned
    found_later: np.ndarray
    guesses_later: np.ndarray
    # (rows, classes): the probabilities behind whichever guesses are made, if there is room
    shares: np.ndarray


@inline
def _poll(stand: Stand, found: np.ndarray, at: int, regression: bool, answer: np.ndarray) -> float:
    """Fill in the weighted mean of the trees' answers. Returns the number, or the class code."""
    answer[:] = 0
    for slot in range(len(found)):
        leaf, vote = stand.leaves[slot, np.uintp(found[slot, at])], stand.members[slot]["vote"]
        for output in range(len(answer)):
            answer[output] += vote * leaf[ANSWER + output]
    return answer[0] if regression else favourite(answer)


@inline
def _keep_shares(block: Block, at: int, shares: np.ndarray) -> None:
    for label in range(len(shares) if at < len(block.shares) else 0):
        block.shares[at, label] = shares[label]


@inline
def _share_votes(members: np.ndarray) -> None:
    """A tree's vote falls with the fourth power of its recent squared error."""
    least, whole = np.inf, 0.0
    for member in members:
        least = min(least, member["loss"])
    for member in members:
        member["vote"] = (least / member["loss"] if member["loss"] > least else 1.0) ** 4
        whole += member["vote"]
    for member in members:
        member["vote"] /= whole


@lean_kernel
def share_votes(members: np.ndarray) -> None:
    _share_votes(members)


@inline
def _review(
    stand: Stand, rules: Rules, clock: Any, block: Block, at: int, guess: float, ballots: np.ndarray
) -> float:
    """Enter a row in each tree's record and leaf. Returns its margin."""
    target, weight = block.targets[block.start + at], block.weights[block.start + at]
    clock["mean_weight"] += (weight - clock["mean_weight"]) / min(clock["rows"] + 1, 10_000)
    pull, trees, near = weight / clock["mean_weight"], len(block.found), 0
    pace = min(pull / min(clock["rows"] + 1, _LOSS_ROWS), 1.0)
    ballots[:] = 0
    for slot in range(trees):
        leaf, member = stand.leaves[slot, np.uintp(block.found[slot, at])], stand.members[slot]
        loss = squared_error(leaf, target, rules.regression)
        if not rules.literal:
            member["loss"] += pace * (loss - member["loss"])
        if rules.regression:
            near += loss <= (TOLERANCE * clock["recent_score"]) ** 2
            error = leaf[ANSWER] - (guess if rules.literal else target)
        else:
            choice = favourite(leaf[ANSWER:])
            ballots[np.uintp(choice)] += 1
            error = 1.0 * (choice != target)
        member["reviewed"] += pull
        member["errors"] += pull * error
        member["squares"] += pull * error**2
        if rules.counting:
            count(leaf, target, pull, rules.regression)
    return (2 * near - trees if rules.regression else lead(ballots, int(target))) / trees


@inline
def _store(buffer: Buffer, rules: Rules, clock: Any, block: Block, row: int, hard: bool) -> None:
    favour = FAVOUR if hard and not rules.literal else 1.0
    place = make_room(buffer, favour * clock["freshness"] / uniform(rules.seed, clock["rows"]))
    if place == NONE:
        return
    kept = buffer.kept[place]
    kept["row"], kept["target"] = clock["rows"], block.targets[row] + 0.0
    kept["weight"], kept["freshness"] = block.weights[row], clock["freshness"]
    kept["favour"], kept["hard"] = favour, hard
    for feature in range(len(block.values)):
        # One bit pattern for NaN and one for zero, since the fingerprint hashes these.
        value = block.values[feature, row]
        buffer.values[feature, place] = value + 0.0 if value == value else np.nan


@lean_kernel
def tally(
    stand: Stand,
    buffer: Buffer,
    memory: Any,
    rules: Rules,
    block: Block,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Learn a block's rows, and return how many. A drift ends the block."""
    clock = memory.clock[0]
    for at in range(block.found.shape[1]):
        outputs, target = clock["outputs"], block.targets[block.start + at]
        answer, guess, adjusted = sums[_POLL, :outputs], 0.0, 0.0
        if outputs:
            if at < len(block.guesses_later):
                block.guesses_later[at] = _poll(
                    stand, block.found_later, at, rules.regression, answer
                )
                _keep_shares(block, at, answer)
            guess = adjusted = _poll(stand, block.found, at, rules.regression, answer)
            if rules.regression and not rules.literal:
                adjusted = adjusted_number(clock, guess)
            elif not rules.literal:
                adjust_shares(memory, answer, int(guess), scratch)
                adjusted = likeliest(scratch, ADJUSTED, outputs)
            if at < len(block.guesses):
                block.guesses[at] = adjusted
                if rules.literal:
                    _keep_shares(block, at, answer)
                else:
                    _keep_shares(block, at, scratch[ADJUSTED, :outputs])
        if target != target:
            return at

        hard = _review(stand, rules, clock, block, at, guess, sums[_BALLOTS]) <= rules.margin
        clock["hard"] += hard
        if hard or rules.storing_all:
            _store(buffer, rules, clock, block, block.start + at, hard)
        if not rules.literal:
            if rules.regression:
                wrong = abs(target - adjusted) > TOLERANCE * clock["recent_score"]
                remember_number(clock, guess, target)
            else:
                wrong = likeliest(scratch, TILTED_BLEND, outputs) != target
                if outputs:
                    remember(memory, int(guess), int(target), scratch)
            watch(clock, memory.errors, wrong, _DRIFT_ROWS, True)
            clock["freshness"] = age(buffer, clock["freshness"])
        score = (abs(target - guess) if rules.regression else guess == target) * (outputs > 0)
        clock["outputs"] = 1 if rules.regression else max(outputs, int(target) + 1)
        clock["rows"] += 1
        clock["score"] += score
        clock["recent_score"] += (score - clock["recent_score"]) / min(clock["rows"], _RECENT_ROWS)
        if clock["rows"] % _REVOTE_ROWS == 0:
            _share_votes(stand.members)
        if clock["alarm"]:
            return at + 1
    return block.found.shape[1]
