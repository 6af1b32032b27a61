"""Refuses stored arrays that would lead a kernel out of bounds."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from stormtree.data.codebook import OTHER, Codebook
from stormtree.data.schema import DATE_ORDERS

from .leaves import VOTERS, Linear
from .simd import padded
from .tree import NONE, ROOT, TEST, Tree, levels


def check_shapes(arrays: Iterable[Any], expected: list[Any]) -> None:
    """`expected` has each array's dtype and shape."""
    found = [(array.dtype, array.shape) for array in arrays if isinstance(array, np.ndarray)]
    if found != expected:
        raise ValueError("its arrays do not fit each other")


def check_tree(codebook: Codebook, tree: Tree, roots: Any = (ROOT,)) -> None:
    schema, nodes = codebook.schema, len(tree.tests)
    columns = [*schema.features, schema.target, schema.id, *schema.ignored, *schema.order]
    if not (
        all(isinstance(name, str) for name in chain(columns, *codebook.categories.values()))
        and all(kind in DATE_ORDERS and name in schema.features for name, kind in schema.dates)
        and isinstance(schema.regression, bool)
    ):
        raise ValueError("its schema is malformed")
    leaf = (np.float64, (nodes, 1 if schema.regression else len(codebook.classes)))
    check_shapes(tree, [(TEST, (max(nodes, 1),)), (np.uint8, (len(tree.subsets),)), leaf, leaf])
    inner, roots = np.flatnonzero(tree.tests["feature"] != NONE), np.asarray(roots)
    children = np.array([tree.tests["left"], tree.tests["right"]])
    tests = tree.tests[inner]
    starts, codes = (tree.tests[name].astype(np.int64) for name in ("subset", "codes"))
    if not (
        np.all((tests["feature"] >= 0) & (tests["feature"] < len(schema.features)))
        and np.all((tests["codes"] > 0) == np.isin(tests["feature"], schema.categorical))
        and np.all((starts >= 0) & (codes >= 0) & (codes <= OTHER + 1))
        and np.all((codes == 0) | (starts + (codes + 7) // 8 <= len(tree.subsets)))
        and np.all((children >= NONE) & (children < nodes))
        and np.all(children[:, inner] > inner)
        and np.all((roots >= 0) & (roots < nodes))
    ):
        raise ValueError("its tree points outside itself")
    check_branches(tree.tests, roots)


def check_branches(tests: np.ndarray, roots: np.ndarray) -> None:
    """If branches met again, a few nodes could hold exponentially many paths."""
    reached = np.zeros(len(tests), bool)
    for level in levels(tests, roots):
        if reached[level].any() or len(np.unique(level)) < len(level):
            raise ValueError("its branches meet again")
        reached[level] = True


def check_linear(codebook: Codebook, tree: Tree, linear: Linear) -> None:
    schema, (nodes, classes) = codebook.schema, tree.counts.shape
    numeric = sorted(set(range(len(schema.features))) - set(schema.categorical))
    inputs = padded(len(numeric) + 1) if linear.weights.shape[2] else 0
    lines = linear.spans[:, 2]
    expected = [
        (np.int64, (len(numeric),)),
        (np.float64, (2, len(numeric))),
        (np.float32, (1 + nodes, classes, inputs)),
        (np.int64, (len(schema.categorical), 3)),
        (np.float32, (lines.sum(), padded(classes))),
        (np.float32, (nodes, VOTERS)),
    ]
    check_shapes(linear, expected)
    if not (
        linear.numeric.tolist() == numeric
        and tuple(linear.spans[:, 0]) == schema.categorical
        and np.all((lines >= 0) & (lines <= OTHER + 1))
        and np.all(linear.spans[:, 1] == np.cumsum(lines) - lines)
    ):
        raise ValueError("its linear models point outside themselves")
