"""One task's share of the trees on Storm: it finds their leaves, and grows candidates meanwhile."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.packing import unpack
from stormtree.learners.pool import NO_WORKERS, TaskQueue, WorkerPool
from stormtree.trees.tree import NONE, TEST

from .ensemble import route
from .growing import Candidate, Order, grow_candidates

_TEST_FIELDS = ("threshold", "subset", "codes", "missing_left", "missing_seen")


class Errand(NamedTuple):
    common: bytes  # packed once for all tasks: rows to find the leaves of, and any new order
    serials: list[int]  # the trees to find them in. All others are dropped.
    new_trees: list[Any]  # the serial, tests and subsets of each that did not grow here
    numbers: list[int]  # of the order's candidates that are to grow here
    harvest: bool  # are the candidates due?


class Grove:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._growing = TaskQueue(pool, iter, [])
        self.voting = self.grown = 0
        self._trees: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def run(self, *fields: Any) -> tuple[np.ndarray, list[Any]]:
        """The rows' leaves in each tree and then in each candidate, and those for `expanded`."""
        errand = Errand(*fields)
        values, order = unpack(errand.common)
        if order is not None:
            self._growing.abandon()
            work = partial(grow_candidates, Order.from_list(order))
            self._growing = TaskQueue(
                NO_WORKERS if errand.harvest else self._pool, work, errand.numbers
            )
        known = self._trees | {
            serial: (tests, subsets) for serial, tests, subsets in errand.new_trees
        }
        candidates = self._growing.finish() if errand.harvest else []
        self._trees = {serial: known[serial] for serial in errand.serials}
        self._trees |= {tree.serial: (tree.tests, tree.subsets) for tree in candidates}
        found = np.empty((len(self._trees), values.shape[1]), np.int32)
        for place, (tests, subsets) in enumerate(self._trees.values()):
            route(tests[None], subsets[None], values, 0, found[place : place + 1])
        self.voting, self.grown = len(self._trees), self.grown + len(candidates)
        return found.astype(np.uint16), condensed(candidates)

    def clear(self) -> None:
        self._growing.abandon()
        self._growing, self._trees = TaskQueue(self._pool, iter, []), {}


def condensed(trees: list[Candidate]) -> list[Any]:
    """End to end, without what a node does not use, nor the links, which follow from the order."""
    if not trees:
        return []
    tests = np.concatenate([tree.tests.view(np.uint8) for tree in trees]).view(TEST)
    inner, leaves = tests["feature"] != NONE, np.concatenate([tree.leaves for tree in trees])
    return [
        [(len(tree.tests), tree.serial, tree.score, tree.subsets, tree.gains) for tree in trees],
        tests["feature"].astype(np.int16),
        [tests[field][inner] for field in _TEST_FIELDS],
        leaves.compress(~inner, axis=0),
    ]


def expanded(parts: list[Any]) -> list[Candidate]:
    if not parts:
        return []
    heads, features, fields, answers = parts
    sizes = np.array([head[0] for head in heads])
    inner, tests = np.flatnonzero(features != NONE), np.zeros(len(features), TEST)
    tests["feature"], tests["left"], tests["right"] = features, NONE, NONE
    forks = sizes // 2
    left = 2 * (np.arange(len(inner)) - np.repeat(forks.cumsum() - forks, forks)) + 1
    for field, values in zip(
        ("left", "right", *_TEST_FIELDS), (left, left + 1, *fields), strict=True
    ):
        tests[field][inner] = values
    leaves = np.zeros((len(tests), answers.shape[1]))
    leaves[features == NONE] = answers
    spans = map(slice, sizes.cumsum() - sizes, sizes.cumsum())
    return [
        Candidate(serial, score, tests[span], subsets, leaves[span], gains)
        for (_, serial, score, subsets, gains), span in zip(heads, spans, strict=True)
    ]
