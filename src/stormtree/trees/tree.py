"""The flat tree form, and how a row finds its leaf."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline

ROOT = 0
NONE = -1

TEST = np.dtype(
    [
        ("threshold", np.float64),  # a number goes left if it is at most this
        ("feature", np.int32),  # NONE at a leaf
        ("left", np.int32),
        ("right", np.int32),
        ("subset", np.int32),  # where the bits of the categories that go left start in `subsets`
        ("codes", np.int32),  # how many bits there are; 0 for a numeric test
        ("missing_left", np.int16),
        ("missing_seen", np.int16),  # did any row that the test was made from lack the value?
    ]
)
LEAF = np.array((0.0, NONE, NONE, NONE, 0, 0, 0, 0), TEST)


class Tree(NamedTuple):
    tests: np.ndarray
    subsets: np.ndarray
    counts: np.ndarray  # (nodes, classes): the weight of the rows that a leaf has counted
    # (nodes, classes): shares worth a row or two, so that an empty leaf has an answer.
    # For regression both arrays have one column, and this one holds the leaf's value.
    priors: np.ndarray


@inline
def goes_left(test: Any, subsets: np.ndarray, value: float) -> bool:
    if value != value:
        return test["missing_left"] != 0
    if test["codes"] == 0:
        return value <= test["threshold"]
    code = int(value)
    return code < test["codes"] and (subsets[test["subset"] + (code >> 3)] >> (code & 7)) & 1 != 0


@inline
def find_leaf(tree: Tree, node: int, values: np.ndarray, row: int) -> int:
    # Unsigned indices spare numba's test for negative ones.
    test = tree.tests[np.uintp(node)]
    while test["feature"] != NONE:
        left = goes_left(test, tree.subsets, values[np.uintp(test["feature"]), np.uintp(row)])
        node = test["right"] - left * (test["right"] - test["left"])
        test = tree.tests[np.uintp(node)]
    return node


def levels(tests: np.ndarray, nodes: np.ndarray) -> Iterator[np.ndarray]:
    """Some nodes, then their children, and so on."""
    while len(nodes):
        yield nodes
        inner = nodes[tests["feature"][nodes] != NONE]
        nodes = np.concatenate([tests["left"][inner], tests["right"][inner]])


def walk(tests: np.ndarray, top: int = ROOT) -> np.ndarray:
    return np.concatenate(list(levels(tests, np.array([top], np.int32))))


def left_codes(tree: Tree, node: int) -> np.ndarray:
    start, codes = int(tree.tests["subset"][node]), int(tree.tests["codes"][node])
    bits = np.unpackbits(tree.subsets[start : start + -(-codes // 8)], bitorder="little")
    return np.flatnonzero(bits[:codes])


def pack_subsets(tests: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """The bits that `tests` use, without the rest. Points the tests at their new places."""
    sizes = -(-tests["codes"] // 8)
    starts = np.cumsum(sizes) - sizes
    packed = subsets[np.repeat(tests["subset"] - starts, sizes) + np.arange(sizes.sum())]
    tests["subset"] = np.where(sizes > 0, starts, 0)
    return packed
