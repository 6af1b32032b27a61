"""The trees in use, each in a slot of the same few arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stormtree.base.jit import lean_kernel
from stormtree.trees.tree import LEAF, NONE, ROOT, TEST, Tree
from stormtree.trees.voting import find_leaves

from .growing import Candidate
from .leaves import ANSWER, branches, count

MEMBER = np.dtype(
    [
        ("serial", np.int64),
        ("nodes", np.int64),
        ("bytes", np.int64),  # of its subsets
        ("vote", np.float64),
        ("loss", np.float64),  # its squared error, lately
        # Its record since trees last joined: the weight of rows, of its errors and of their squares
        ("reviewed", np.float64),
        ("errors", np.float64),
        ("squares", np.float64),
    ]
)
_ROUTED_TOGETHER = 256


class Stand(NamedTuple):
    members: np.ndarray
    tests: np.ndarray  # (trees, nodes)
    subsets: np.ndarray  # (trees, bytes)
    leaves: np.ndarray  # (trees, nodes, 1 + outputs)
    gains: np.ndarray  # (trees, features)

    @classmethod
    def seedling(cls, features: int) -> Stand:
        """A single leaf, which answers until the first trees have grown."""
        return cls(
            np.array([(NONE, 1, 0, 1, 0, 0, 0, 0)], MEMBER),
            np.full((1, 1), LEAF),
            np.zeros((1, 0), np.uint8),
            np.zeros((1, 1, ANSWER + 1)),
            np.zeros((1, features)),
        )

    def widened(
        self, trees: int = 0, nodes: int = 0, size: int = 0, outputs: int = 0, features: int = 0
    ) -> Stand:
        return Stand(
            at_least(self.members, trees),
            at_least(self.tests, trees, nodes),
            at_least(self.subsets, trees, size),
            at_least(self.leaves, trees, nodes, ANSWER + outputs),
            at_least(self.gains, trees, features),
        )

    def tree(self, slot: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Views of a tree's tests, subsets and leaves."""
        nodes, size = self.members["nodes"][slot], self.members["bytes"][slot]
        return self.tests[slot, :nodes], self.subsets[slot, :size], self.leaves[slot, :nodes]

    def planted(self, slots: Sequence[int], trees: Sequence[Candidate]) -> Stand:
        """Put candidates in slots. Only the stand that is returned is good afterwards."""
        nodes = max((len(tree.tests) for tree in trees), default=0)
        size = max((len(tree.subsets) for tree in trees), default=0)
        stand = self.widened(max(slots, default=0) + 1, _roomy(nodes), _roomy(size))
        for slot, (serial, _, tests, subsets, leaves, gains) in zip(slots, trees, strict=True):
            stand.members[slot] = serial, len(tests), len(subsets), 0, 0, 0, 0, 0
            own_tests, own_subsets, own_leaves = stand.tree(slot)
            own_tests.view(np.uint8)[:], own_subsets[:] = tests.view(np.uint8), subsets
            # Classes and features may have come since the tree was ordered.
            own_leaves[:, leaves.shape[1] :] = stand.gains[slot, len(gains) :] = 0
            own_leaves[:, : leaves.shape[1]], stand.gains[slot, : len(gains)] = leaves, gains
        return stand

    def only(self, slots: np.ndarray) -> Stand:
        return Stand(*(array.take(slots, axis=0) for array in self))

    def packed(self, outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The trees' tests, subsets and leaves end to end. Only a leaf's line has numbers."""
        parts = zip(*map(self.tree, range(len(self.members))), strict=True)
        tests, subsets, leaves = ([array.view(np.uint8) for array in arrays] for arrays in parts)
        joined = np.concatenate(tests).view(TEST)
        lines = np.concatenate(leaves).view(float)[:, : ANSWER + outputs]
        return joined, np.concatenate(subsets), lines * (joined["feature"] == NONE)[:, None] + 0.0

    @classmethod
    def unpacked(cls, members: np.ndarray, gains: np.ndarray, *packed: np.ndarray) -> Stand:
        ends = (np.cumsum(members[size])[:-1] for size in ("nodes", "bytes", "nodes"))
        parts = zip(*map(np.split, packed, ends), gains, strict=True)
        stand = cls.seedling(gains.shape[1]).widened(outputs=packed[2].shape[1] - ANSWER)
        trees = [Candidate(0, 0, *tree) for tree in parts]
        return stand.planted(range(len(trees)), trees)._replace(members=members)


def flat_form(
    members: np.ndarray,
    tests: np.ndarray,
    subsets: np.ndarray,
    leaves: np.ndarray,
    regression: bool,
) -> tuple[Tree, np.ndarray]:
    """Packed trees as the `Predictor` has them, and their roots. Changes `tests`."""
    roots, first_bytes = (np.cumsum(members[size]) - members[size] for size in ("nodes", "bytes"))
    shift = np.repeat(roots, members["nodes"]) * (tests["feature"] != NONE)
    tests["left"] += shift
    tests["right"] += shift
    tests["subset"] += np.repeat(first_bytes, members["nodes"]) * (tests["codes"] > 0)
    mass, answers = leaves[:, :ANSWER].copy(), leaves[:, ANSWER:].copy()
    arrays = (mass, answers) if regression else (mass * answers, np.zeros_like(answers))
    return Tree(tests, subsets, *arrays), roots.astype(np.int32)


def _roomy(length: int) -> int:
    """So that the arrays are not copied for each tree that is a little larger."""
    step = 1 << max(length.bit_length() - 2, 0)
    return -(-length // step) * step


def at_least(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array itself, or a larger copy that is filled up with zeros."""
    shape = tuple(map(max, array.shape, shape))
    if shape == array.shape:
        return array
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


@lean_kernel
def _route(
    tests: np.ndarray,
    subsets: np.ndarray,
    values: np.ndarray,
    start: int,
    found: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for slot in range(len(found)):
        tree = branches(tests[slot], subsets[slot])
        for first in range(0, found.shape[1], len(scratch)):
            find_leaves(
                tree,
                ROOT,
                values,
                start + first,
                found[slot, first : first + len(scratch)],
                scratch,
            )


def route(
    tests: np.ndarray, subsets: np.ndarray, values: np.ndarray, start: int, found: np.ndarray
) -> None:
    """Fill `found`, which is (trees, rows), with the leaves of the rows from `start` on."""
    _route(tests, subsets, values, start, found, np.empty(_ROUTED_TOGETHER, np.int32))


@lean_kernel
def count_rows(
    stand: Stand,
    slots: np.ndarray,
    values: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    regression: bool,
    scratch: np.ndarray,
) -> None:
    """Let some trees' leaves count more rows. `scratch` is (2, rows)."""
    for slot in slots:
        find_leaves(
            branches(stand.tests[slot], stand.subsets[slot]),
            ROOT,
            values,
            0,
            scratch[0],
            scratch[1],
        )
        for row in range(len(targets)):
            count(
                stand.leaves[slot, np.uintp(scratch[0, row])],
                targets[row],
                weights[row],
                regression,
            )
