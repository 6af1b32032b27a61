"""From an order for new trees to the candidates. Any thread or task may grow any of them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.binning import SAMPLE
from stormtree.trees.tree import ROOT, TEST, find_leaf

from .cart import Room, Sample, Temper, grow, make_leaf, new_room
from .chance import uniform
from .leaves import ANSWER, branches, count, favourite, lead, squared_error
from .settings import SELECTIONS

_PERIOD, _MARGIN = SELECTIONS.index("period"), SELECTIONS.index("margin")
# The chance that a Poisson(1) number is at most 0, 1, 2...
_POISSON = np.array([0.367879, 0.735759, 0.919699, 0.981012, 0.996340, 0.999406])
# Under the sampled rule a bag has this share of the rows. The rest judge the tree.
_BAGGED = 0.8
# A row of under this share of the mean weight stands in for several like it, or is left out.
_LIGHT = 0.1
# For each tree in turn: the rows that a node draws its thresholds from, and the features that it
# compares, as a multiple of their square root. Careless trees differ, which suits smooth concepts.
# Careful ones suit sharp concepts among idle columns, and there they win the larger votes.
_TEMPERS = ((1, 0.7), (2, 0.7), (1, 0.7), (8, 2.0))
# On at least this many rows, a tree with no split of this many nats has found only noise.
_NOISE_ROWS, _NOISE_NATS = 1_000, 14.0


class Order(NamedTuple):
    """All that decides a period's new trees. Its rows are in the order of the stream."""

    sample: Sample
    weights: np.ndarray
    hard: np.ndarray  # is the row in S′?
    usable: np.ndarray  # may trees grow from it?
    features: int  # the setting
    outputs: int
    literal: bool
    selection: int  # its place in SELECTIONS
    tolerance: float  # of a regression's margin
    most_nodes: int
    seed: int
    first_serial: int
    candidates: int
    wanted: int  # how many of them join
    trees: int  # in the forest once they have
    row: int  # how many had been learned

    @property
    def staying(self) -> int:
        return self.trees - self.wanted

    @classmethod
    def from_list(cls, fields: list[Any]) -> Order:
        return cls(Sample(*fields[0]), *fields[1:])


class Candidate(NamedTuple):
    serial: int
    score: float
    tests: np.ndarray
    subsets: np.ndarray
    leaves: np.ndarray
    gains: np.ndarray  # by feature


def grow_candidates(order: Order, numbers: Iterable[int]) -> Iterator[Candidate]:
    sample, rows = order.sample, len(order.weights)
    room = new_room(sample, min(order.most_nodes, 2 * rows), order.outputs)
    scratch, test_bytes = np.empty((4, rows)), room.tests.view(np.uint8)
    for number in numbers:
        serial, gains = order.first_serial + number, np.zeros(len(sample.values))
        seed = (order.seed * 2**30 + serial) * 0x9E3779B97F4A7C1 % 2**62
        nodes, used, score = _raise(order, seed, _temper(order, number), room, gains, scratch)
        tests = test_bytes[: nodes * TEST.itemsize].copy().view(TEST)  # Records copy slowly.
        subsets, leaves = room.subsets[:used].copy(), room.leaves[:nodes].copy()
        yield Candidate(serial, score, tests, subsets, leaves, gains)


def slowest_first(order: Order) -> list[int]:
    """The candidates' numbers, so that threads which take them in turn finish together."""
    return sorted(range(order.candidates), key=lambda number: _temper(order, number), reverse=True)


def _temper(order: Order, number: int) -> Temper:
    columns = len(order.sample.values)
    if order.literal:
        usual = columns // 3 if order.sample.regression else math.isqrt(columns)
        return Temper(order.features or max(usual, 1), SAMPLE, least_rows=2)
    glimpse, factor = _TEMPERS[(order.first_serial + number) % len(_TEMPERS)]
    return Temper(
        order.features or max(round(factor * math.sqrt(columns)), 2), glimpse, least_rows=4
    )


@lean_kernel
def _raise(
    order: Order, seed: int, temper: Temper, room: Room, gains: np.ndarray, scratch: np.ndarray
) -> tuple[int, int, float]:
    """Bag, grow and judge one tree. Returns its nodes, its bytes of subsets and its score."""
    sample, bagged, judged, outcome = order.sample, scratch[0], scratch[1], scratch[2:]
    _bag(order.weights, order.usable, order.literal, seed, bagged, judged)
    nodes, used, evidence = grow(sample, bagged, seed, temper, room, gains)
    if not order.literal and len(bagged) >= _NOISE_ROWS and evidence < _NOISE_NATS:
        nodes, used = 1, 0
        make_leaf(room.tests[ROOT])
    if order.literal and not sample.regression:
        for leaf in room.leaves[:nodes]:
            majority = favourite(leaf[ANSWER:])
            leaf[ANSWER:] = 0
            leaf[ANSWER + majority] = 1
    _try_on(room.tests, room.subsets, room.leaves, sample, judged, not order.literal, outcome)
    score = _score(outcome, judged, order.hard, sample.regression, order.tolerance, order.selection)
    return nodes, used, score


@inline
def _bag(
    weights: np.ndarray,
    usable: np.ndarray,
    literal: bool,
    seed: int,
    bagged: np.ndarray,
    judged: np.ndarray,
) -> None:
    """Fill in each row's weight for growing a tree, and for judging it."""
    light, drawn = 0.0, False
    for row in range(0 if literal else len(weights)):
        light += weights[row] * _LIGHT / len(weights)
    for row in range(len(weights)):
        luck, weight, times = uniform(seed, -2 - row), max(weights[row], light), 0
        if literal:
            for chance in _POISSON:
                times += chance < luck
        else:
            times = 1 if luck * weight <= _BAGGED * weights[row] else 0
        # Multiples of 2^-16 add up exactly.
        bagged[row] = usable[row] * times * np.ceil(weight * 2.0**16) / 2.0**16
        judged[row] = weights[row] if literal or not times else 0.0
        drawn |= bagged[row] > 0
    for row in range(0 if drawn else len(weights)):
        bagged[row] = usable[row]


@inline
def _try_on(
    tests: np.ndarray,
    subsets: np.ndarray,
    leaves: np.ndarray,
    sample: Sample,
    weights: np.ndarray,
    counting: bool,
    outcome: np.ndarray,
) -> None:
    """Note a tree's margin and squared error on each row that has a weight, then count the row."""
    tree = branches(tests, subsets)
    for row in range(len(weights)):
        outcome[0, row] = outcome[1, row] = 0
        if weights[row] > 0:
            leaf, target = leaves[find_leaf(tree, ROOT, sample.values, row)], sample.targets[row]
            outcome[0, row] = 0.0 if sample.regression else lead(leaf[ANSWER:], int(target))
            outcome[1, row] = squared_error(leaf, target, sample.regression)
            if counting:
                count(leaf, target, weights[row], sample.regression)


@inline
def _score(
    outcome: np.ndarray,
    weights: np.ndarray,
    hard: np.ndarray,
    regression: bool,
    tolerance: float,
    selection: int,
) -> float:
    """The paper's three measures of a candidate. The higher, the better."""
    whole = accuracy = margins = squares = 0.0
    for row in range(len(weights)):
        weight = weights[row] * (hard[row] or selection == _PERIOD)
        margin, error = outcome[0, row], outcome[1, row]
        if regression:
            margin = 1.0 if error <= tolerance**2 else -1.0
        whole += weight
        accuracy += weight * (-error if regression else margin > 0)
        margins += weight * margin
        squares += weight * margin**2
    if not whole:
        return -np.inf
    mean = margins / whole
    return mean / max(squares / whole - mean**2, 1e-9) if selection == _MARGIN else accuracy / whole
