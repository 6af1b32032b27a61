"""Growing and scoring the candidates of a request. Any thread or task may grow any of them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.binning import SAMPLE
from stormtree.trees.ordering import argmax
from stormtree.trees.tree import NONE, ROOT, TEST, find_leaf

from .cart import Sample, TreeParams, Workspace, grow, make_leaf, new_workspace
from .interactions import interacting_features
from .leaves import ANSWER, as_tree, margin_of, squared_error, update_leaf
from .rng import uniform
from .settings import SELECTIONS

_PERIOD, _MARGIN = SELECTIONS.index("period"), SELECTIONS.index("margin")
_POISSON_1_CDF = np.array([0.367879, 0.735759, 0.919699, 0.981012, 0.996340, 0.999406])
# Under the sampled rule a bag has this share of the rows. The rest score the tree.
_IN_BAG = 0.8
# A row with less than this share of the mean weight stands in for several like it, or is left out.
_MIN_WEIGHT = 0.1
# Trees take turns with these pairs of `edge_rows` and features, as a multiple of their square root.
# Small values give diverse trees, which suit smooth concepts. Large ones suit sharp concepts among
# irrelevant columns, where their trees earn the larger votes.
_VARIANTS = ((1, 0.7), (2, 0.7), (1, 0.7), (8, 2.0))
# On at least this many rows, a tree with no split of this many nats has found only noise.
_NOISE_ROWS, _NOISE_NATS = 1_000, 14.0
# One tree in this many, which is of the last variant, is searched for interactions.
_SEARCH_EVERY = 4 * len(_VARIANTS)


class GrowRequest(NamedTuple):
    """Everything that decides a period's new trees. It is stored as a list in this order."""

    sample: Sample
    weights: np.ndarray
    hard: np.ndarray  # by row: whether it is in S′
    usable: np.ndarray  # by row: whether trees may grow from it
    features: int  # the setting
    outputs: int
    paper: bool
    selection: int  # an index into SELECTIONS
    tolerance: float  # the largest error that counts as right in a regression's margin
    max_nodes: int
    seed: int
    first_serial: int
    candidates: int
    joining: int
    trees: int  # the forest's size afterwards
    row: int  # how many rows had been learned

    @property
    def staying(self) -> int:
        return self.trees - self.joining

    @classmethod
    def from_list(cls, fields: list[Any]) -> GrowRequest:
        return cls(Sample(*fields[0]), *fields[1:])


class Candidate(NamedTuple):
    serial: int  # Trees are numbered in the order in which they are requested.
    score: float
    tests: np.ndarray
    subsets: np.ndarray
    leaves: np.ndarray
    gains: np.ndarray  # by feature


def grow_candidates(request: GrowRequest, serials: Iterable[int]) -> Iterator[Candidate]:
    rows = len(request.weights)
    work = new_workspace(request.sample, min(request.max_nodes, 2 * rows), request.outputs)
    bags = np.empty((2, rows))
    for serial in serials:
        seed = (request.seed * 2**30 + serial) * 0x9E3779B97F4A7C1 % 2**62
        tree = _candidate(work, request, _params(request, serial), bags, serial, seed)
        turn, place = divmod(serial + 1, _SEARCH_EVERY)
        if not (place or request.paper):
            # Trees that draw a few features at a time seldom meet those that only speak together.
            useful = interacting_features(work, request.sample, bags[0], turn, seed)
            if len(useful):
                rival = _candidate_on(useful, work, request, bags, serial, seed)
                tree = rival if rival.score > tree.score else tree
        yield tree


def _candidate(
    work: Workspace, request: GrowRequest, params: TreeParams, bags: np.ndarray, serial: int,
    seed: int,
) -> Candidate:  # fmt: skip
    gains = np.zeros(len(request.sample.values))
    nodes, used, score = _grow_one(work, request, params, bags, seed, gains)
    # Bytes copy faster than records.
    tests = work.tests.view(np.uint8)[: nodes * TEST.itemsize].copy().view(TEST)
    subsets, leaves = work.subsets[:used].copy(), work.leaves[:nodes].copy()
    return Candidate(serial, score, tests, subsets, leaves, gains)


def _candidate_on(
    features: np.ndarray, work: Workspace, request: GrowRequest, bags: np.ndarray, serial: int,
    seed: int,
) -> Candidate:  # fmt: skip
    """A tree of these features alone. Through its gains, later trees draw them more often."""
    sample, cdf = request.sample, np.arange(1, len(features) + 1) / len(features)
    values, categorical = sample.values[features], sample.categorical[features]
    narrow = request._replace(
        sample=sample._replace(values=values, categorical=categorical, cdf=cdf)
    )
    params = _params(request, serial)._replace(features=request.features or len(features))
    tree, gains = _candidate(work, narrow, params, bags, serial, seed), np.zeros(len(sample.values))
    tree.tests["feature"] = np.append(features, NONE)[tree.tests["feature"]]
    gains[features] = tree.gains
    return tree._replace(gains=gains)


def slowest_first(request: GrowRequest) -> list[int]:
    """Sort the candidates' serials so that threads which take them in turn finish together."""
    serials = range(request.first_serial, request.first_serial + request.candidates)
    return sorted(serials, key=lambda serial: _params(request, serial), reverse=True)


def _params(request: GrowRequest, serial: int) -> TreeParams:
    columns = len(request.sample.values)
    if request.paper:
        usual = columns // 3 if request.sample.regression else math.isqrt(columns)
        return TreeParams(request.features or max(usual, 1), SAMPLE, min_rows=2)
    edge_rows, factor = _VARIANTS[serial % len(_VARIANTS)]
    usual = round(factor * math.sqrt(columns))
    return TreeParams(request.features or max(usual, 2), edge_rows, min_rows=4)


@lean_kernel
def _grow_one(
    work: Workspace,
    request: GrowRequest,
    params: TreeParams,
    bags: np.ndarray,
    seed: int,
    gains: np.ndarray,
) -> tuple[int, int, float]:
    """Returns the tree's number of nodes, its bytes of subsets and its score."""
    _draw_bag(request, seed, bags[0], bags[1])
    nodes, used, evidence = grow(work, request.sample, params, bags[0], seed, gains)
    if not request.paper and len(request.weights) >= _NOISE_ROWS and evidence < _NOISE_NATS:
        nodes, used = 1, 0
        make_leaf(work.tests[ROOT])
    if request.paper and not work.regression:
        for leaf in work.leaves[:nodes]:
            majority = argmax(leaf[ANSWER:], len(leaf) - ANSWER)
            leaf[ANSWER:] = 0
            leaf[ANSWER + majority] = 1
    return nodes, used, _score(work, request, bags[1])


@inline
def _draw_bag(request: GrowRequest, seed: int, bag: np.ndarray, scored: np.ndarray) -> None:
    """Fill in each row's weight for growing a tree, and for scoring it."""
    weights, floor, any_drawn = request.weights, 0.0, False
    for row in range(0 if request.paper else len(weights)):
        floor += weights[row] * _MIN_WEIGHT / len(weights)
    for row in range(len(weights)):
        draw, weight, times = uniform(seed, -2 - row), max(weights[row], floor), 0
        if request.paper:
            for probability in _POISSON_1_CDF:
                times += probability < draw
        else:
            times = 1 if draw * weight <= _IN_BAG * weights[row] else 0
        # Multiples of 2^-16 add up exactly.
        bag[row] = request.usable[row] * times * np.ceil(weight * 2.0**16) / 2.0**16
        scored[row] = weights[row] if request.paper or not times else 0.0
        any_drawn |= bag[row] > 0
    for row in range(0 if any_drawn else len(weights)):
        bag[row] = request.usable[row]


@inline
def _score(work: Workspace, request: GrowRequest, weights: np.ndarray) -> float:
    """Score a tree by one of the paper's three measures. Higher is better.

    Under the sampled rule, its leaves count each row once it has been scored.
    """
    tree, sample, regression = as_tree(work.tests, work.subsets), request.sample, work.regression
    whole = accuracy = margins = squares = 0.0
    for row in range(len(weights)):
        if not weights[row] > 0:
            continue
        leaf, target = work.leaves[find_leaf(tree, ROOT, sample.values, row)], sample.targets[row]
        weight = weights[row] * (request.hard[row] or request.selection == _PERIOD)
        if regression:
            error = squared_error(leaf, target, regression)
            margin, merit = 1.0 if error <= request.tolerance**2 else -1.0, -error
        else:
            margin = margin_of(leaf[ANSWER:], int(target))
            merit = margin > 0
        whole += weight
        accuracy += weight * merit
        margins += weight * margin
        squares += weight * margin**2
        if not request.paper:
            update_leaf(leaf, target, weights[row], regression)
    if not whole:
        return -np.inf
    if request.selection != _MARGIN:
        return accuracy / whole
    mean = margins / whole
    return mean / max(squares / whole - mean**2, 1e-9)
