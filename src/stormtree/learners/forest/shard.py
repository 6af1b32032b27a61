"""One task's share of the trees on Storm. It finds their leaves, and grows candidates meanwhile."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.packing import unpack
from stormtree.learners.pool import NO_WORKERS, TaskQueue, WorkerPool
from stormtree.trees.tree import NONE, TEST

from .ensemble import route
from .growing import Candidate, GrowRequest, grow_candidates

_TEST_FIELDS = ("threshold", "subset", "codes", "missing_left", "missing_seen")


class ShardRequest(NamedTuple):
    common: bytes  # the rows to route and any new GrowRequest, packed once for all tasks
    serials: list[int]  # the trees to route them through; all others are dropped
    new_trees: list[Any]  # the serial, tests and subsets of each that did not grow here
    to_grow: list[int]  # the serials of this shard's candidates
    due: bool  # whether the reply must include the candidates


class TreeShard:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._growing = pool, TaskQueue(pool, iter, [])
        self.voting = self.grown = 0
        self._trees: dict[int, Any] = {}

    def run(self, *fields: Any) -> tuple[np.ndarray, list[Any]]:
        """Return the rows' leaves in each tree and then in each candidate, and the candidates."""
        asked = ShardRequest(*fields)
        values, request = unpack(asked.common)
        if request is not None:
            self._growing.cancel()
            work = partial(grow_candidates, GrowRequest.from_list(request))
            self._growing = TaskQueue(NO_WORKERS if asked.due else self._pool, work, asked.to_grow)
        known = self._trees | {serial: arrays for serial, *arrays in asked.new_trees}
        candidates = self._growing.finish() if asked.due else []
        self._trees = {serial: known[serial] for serial in asked.serials}
        self._trees |= {tree.serial: (tree.tests, tree.subsets) for tree in candidates}
        found = np.empty((len(self._trees), values.shape[1]), np.int32)
        for at, (tests, subsets) in enumerate(self._trees.values()):
            route(tests[None], subsets[None], values, 0, found[at : at + 1])
        self.voting, self.grown = len(self._trees), self.grown + len(candidates)
        return found.astype(np.uint16), _compress(candidates)

    def clear(self) -> None:
        self._growing.cancel()
        self._growing, self._trees = TaskQueue(self._pool, iter, []), {}


def _compress(trees: list[Candidate]) -> list[Any]:
    """Leave out the fields that a node does not use, and the links, which level order implies."""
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


def decompress(parts: list[Any]) -> list[Candidate]:
    if not parts:
        return []
    headers, features, fields, answers = parts
    sizes = np.array([header[0] for header in headers])
    inner, tests = np.flatnonzero(features != NONE), np.zeros(len(features), TEST)
    tests["feature"], tests["left"], tests["right"] = features, NONE, NONE
    splits = sizes // 2
    left = 2 * (np.arange(len(inner)) - np.repeat(splits.cumsum() - splits, splits)) + 1
    tests["left"][inner], tests["right"][inner] = left, left + 1
    for field, values in zip(_TEST_FIELDS, fields, strict=True):
        tests[field][inner] = values
    leaves = np.zeros((len(tests), answers.shape[1]))
    leaves[features == NONE] = answers
    spans = map(slice, sizes.cumsum() - sizes, sizes.cumsum())
    return [
        Candidate(serial, score, tests[span], subsets, leaves[span], gains)
        for (_, serial, score, subsets, gains), span in zip(headers, spans, strict=True)
    ]
