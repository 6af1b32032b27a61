"""The trees that vote. Each has a slot in the same few arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stormtree.base.jit import lean_kernel
from stormtree.trees.tree import LEAF, NONE, ROOT, TEST, Tree
from stormtree.trees.voting import find_leaves

from .cart import Sample
from .growing import Candidate
from .leaves import ANSWER, as_tree, update_leaf

MEMBER = np.dtype(
    [
        ("serial", np.int64),
        ("nodes", np.int64),
        ("bytes", np.int64),  # of its subsets
        ("vote", np.float64),
        ("loss", np.float64),  # a moving mean of its squared error
        # Since the last renewal, these sum the rows' weights, the tree's errors and their squares.
        ("weight", np.float64),
        ("errors", np.float64),
        ("squares", np.float64),
    ]
)
_ROUTED_TOGETHER = 256

# The tests, subsets and leaves of one tree, or of several end to end
type TreeArrays = tuple[np.ndarray, np.ndarray, np.ndarray]


class Ensemble(NamedTuple):
    members: np.ndarray
    tests: np.ndarray  # (trees, nodes)
    subsets: np.ndarray  # (trees, bytes)
    leaves: np.ndarray  # (trees, nodes, 1 + outputs)
    gains: np.ndarray  # (trees, features)

    @classmethod
    def single_leaf(cls, features: int) -> Ensemble:
        """This answers until the first trees have grown."""
        return cls(
            np.array([(NONE, 1, 0, 1, 0, 0, 0, 0)], MEMBER),
            np.full((1, 1), LEAF),
            np.zeros((1, 0), np.uint8),
            np.zeros((1, 1, ANSWER + 1)),
            np.zeros((1, features)),
        )

    def widened(
        self, trees: int = 0, nodes: int = 0, size: int = 0, outputs: int = 0, features: int = 0
    ) -> Ensemble:
        return Ensemble(
            pad_to(self.members, trees),
            pad_to(self.tests, trees, nodes),
            pad_to(self.subsets, trees, size),
            pad_to(self.leaves, trees, nodes, ANSWER + outputs),
            pad_to(self.gains, trees, features),
        )

    def tree(self, slot: int) -> TreeArrays:
        nodes, size = self.members["nodes"][slot], self.members["bytes"][slot]
        return self.tests[slot, :nodes], self.subsets[slot, :size], self.leaves[slot, :nodes]

    def with_trees(self, slots: Sequence[int], trees: Sequence[Candidate]) -> Ensemble:
        """Put candidates in slots. Use only the result afterwards, since it may share arrays."""
        nodes = max((len(tree.tests) for tree in trees), default=0)
        size = max((len(tree.subsets) for tree in trees), default=0)
        new = self.widened(max(slots, default=0) + 1, _round_up(nodes), _round_up(size))
        for slot, (serial, _, tests, subsets, leaves, gains) in zip(slots, trees, strict=True):
            new.members[slot] = serial, len(tests), len(subsets), 0, 0, 0, 0, 0
            own_tests, own_subsets, own_leaves = new.tree(slot)
            own_tests.view(np.uint8)[:], own_subsets[:] = tests.view(np.uint8), subsets
            # Classes and features may have come since the tree was requested.
            own_leaves[:, leaves.shape[1] :] = new.gains[slot, len(gains) :] = 0
            own_leaves[:, : leaves.shape[1]], new.gains[slot, : len(gains)] = leaves, gains
        return new

    def packed(self, outputs: int) -> TreeArrays:
        """Join the trees end to end, with zeros in the `leaves` of inner nodes."""
        parts = zip(*map(self.tree, range(len(self.members))), strict=True)
        tests, subsets, leaves = ([array.view(np.uint8) for array in arrays] for arrays in parts)
        joined = np.concatenate(tests).view(TEST)
        lines = np.concatenate(leaves).view(float)[:, : ANSWER + outputs]
        return joined, np.concatenate(subsets), lines * (joined["feature"] == NONE)[:, None] + 0.0

    @classmethod
    def unpacked(cls, members: np.ndarray, gains: np.ndarray, *packed: np.ndarray) -> Ensemble:
        ends = (np.cumsum(members[size])[:-1] for size in ("nodes", "bytes", "nodes"))
        parts = zip(*map(np.split, packed, ends), gains, strict=True)
        trees = [Candidate(0, 0, *tree) for tree in parts]
        empty = cls.single_leaf(gains.shape[1]).widened(outputs=packed[2].shape[1] - ANSWER)
        return empty.with_trees(range(len(trees)), trees)._replace(members=members)


def flat_form(members: np.ndarray, packed: TreeArrays, regression: bool) -> tuple[Tree, np.ndarray]:
    """Turn packed trees into the `Predictor`'s tree and roots. This changes their tests."""
    tests, subsets, leaves = packed
    roots, first_bytes = (np.cumsum(members[size]) - members[size] for size in ("nodes", "bytes"))
    shift = np.repeat(roots, members["nodes"]) * (tests["feature"] != NONE)
    tests["left"] += shift
    tests["right"] += shift
    tests["subset"] += np.repeat(first_bytes, members["nodes"]) * (tests["codes"] > 0)
    weights, answers = leaves[:, :ANSWER].copy(), leaves[:, ANSWER:].copy()
    arrays = (weights, answers) if regression else (weights * answers, np.zeros_like(answers))
    return Tree(tests, subsets, *arrays), roots.astype(np.int32)


def _round_up(length: int) -> int:
    """Spare capacity saves copying the arrays for each tree that is a little larger."""
    step = 1 << max(length.bit_length() - 2, 0)
    return -(-length // step) * step


def pad_to(array: np.ndarray, *shape: int) -> np.ndarray:
    """Pad a copy with zeros, unless the array is large enough."""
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
        tree = as_tree(tests[slot], subsets[slot])
        for first in range(0, found.shape[1], len(scratch)):
            leaves = found[slot, first : first + len(scratch)]
            find_leaves(tree, ROOT, values, start + first, leaves, scratch)


def route(
    tests: np.ndarray, subsets: np.ndarray, values: np.ndarray, start: int, found: np.ndarray
) -> None:
    """Fill `found`, which is (trees, rows), with the leaves of the rows from `start` on."""
    _route(tests, subsets, values, start, found, np.empty(_ROUTED_TOGETHER, np.int32))


@lean_kernel
def update_trees(
    ensemble: Ensemble, slots: np.ndarray, rows: Sample, weights: np.ndarray, scratch: np.ndarray
) -> None:
    """Let some trees' leaves count more rows. `scratch` is (2, rows)."""
    for slot in slots:
        tree = as_tree(ensemble.tests[slot], ensemble.subsets[slot])
        find_leaves(tree, ROOT, rows.values, 0, scratch[0], scratch[1])
        for row in range(len(weights)):
            leaf = ensemble.leaves[slot, np.uintp(scratch[0, row])]
            update_leaf(leaf, rows.targets[row], weights[row], rows.regression)
