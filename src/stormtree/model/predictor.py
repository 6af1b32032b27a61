"""A finished tree: all that is needed to answer, and nothing that is needed to learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.errors import StormtreeError
from stormtree.model.lanes import padded
from stormtree.model.leaves import VOTERS, Linear, probabilities, scratch_for
from stormtree.model.tree import NONE, TEST, Tree, pack_subsets, walk


@dataclass
class Predictor:
    codebook: Codebook
    tree: Tree
    linear: Linear

    @classmethod
    def cut_from(cls, codebook: Codebook, tree: Tree, linear: Linear) -> "Predictor":
        """A copy of the nodes that hang under the root, numbered level by level."""
        kept = walk(tree.tests)
        renamed = np.full(len(tree.tests) + 1, NONE, np.int32)
        renamed[kept] = np.arange(len(kept))
        tests = tree.tests[kept]
        tests["left"], tests["right"] = renamed[tests["left"]], renamed[tests["right"]]
        subsets = pack_subsets(tests, tree.subsets)
        inner = tests["feature"] != NONE
        counts, weights = tree.counts[kept], linear.weights[np.r_[0, 1 + kept]]
        counts[inner] = weights[1:][inner] = 0
        linear = Linear(*map(np.copy, linear._replace(weights=weights, blend=linear.blend[kept])))
        return cls(codebook, Tree(tests, subsets, counts, tree.priors[kept]), linear)

    def answer(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probabilities, in the order of `codebook.classes`, and its leaf."""
        return answer_values(self.tree, self.linear, self.codebook.encode(rows, grow=False))

    def to_parts(self) -> dict[str, Any]:
        arrays = self.tree._asdict() | self.linear._asdict()
        return {"codebook": self.codebook.to_json(), "arrays": arrays}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "Predictor":
        arrays = parts["arrays"]
        tree = Tree(*map(arrays.__getitem__, Tree._fields))
        linear = Linear(*map(arrays.__getitem__, Linear._fields))
        codebook = Codebook.from_json(parts["codebook"])
        check_arrays(codebook, tree, linear)
        return cls(codebook, tree, linear)


def answer_values(tree: Tree, linear: Linear, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not tree.counts.shape[1]:
        raise StormtreeError("the model has not learned any row yet")
    shares = np.empty((values.shape[1], tree.counts.shape[1]))
    leaves = np.empty(len(shares), np.int32)
    probabilities(tree, linear, values, scratch_for(linear), shares, leaves)
    return shares, leaves


def check_arrays(codebook: Codebook, tree: Tree, linear: Linear) -> None:
    """Refuse stored arrays that would lead a kernel out of bounds."""
    schema, tests = codebook.schema, tree.tests
    nodes, classes = len(tests), len(codebook.classes)
    numeric = sorted(set(range(len(schema.features))) - set(schema.categorical))
    inputs = padded(len(numeric) + 1) if linear.weights.shape[2] else 0
    lines = linear.spans[:, 2]
    expected: list[tuple[Any, tuple[int, ...]]] = [
        (TEST, (max(nodes, 1),)),
        (np.uint8, (len(tree.subsets),)),
        (np.float64, (nodes, classes)),
        (np.float64, (nodes, classes)),
        (np.int64, (len(numeric),)),
        (np.float64, (2, len(numeric))),
        (np.float32, (1 + nodes, classes, inputs)),
        (np.int64, (len(schema.categorical), 3)),
        (np.float32, (lines.sum(), padded(classes))),
        (np.float32, (nodes, VOTERS)),
    ]
    if [(array.dtype, array.shape) for array in (*tree, *linear)] != expected:
        raise ValueError("its arrays do not fit each other")
    inner = np.flatnonzero(tests["feature"] != NONE)
    tests = tests[inner]
    subset_ends = tests["subset"].astype(np.int64) + (tests["codes"].astype(np.int64) + 7) // 8
    if not (
        linear.numeric.tolist() == numeric
        and tuple(linear.spans[:, 0]) == schema.categorical
        and np.all((lines >= 0) & (linear.spans[:, 1] == np.cumsum(lines) - lines))
        and np.all(np.isin(tests["feature"], np.arange(len(schema.features))))
        and np.all((tests["codes"] > 0) == np.isin(tests["feature"], schema.categorical))
        and np.all((tests["subset"] >= 0) & (tests["codes"] >= 0))
        and np.all(subset_ends <= len(tree.subsets))
        and all(np.all((inner < tests[side]) & (tests[side] < nodes)) for side in ("left", "right"))
    ):
        raise ValueError("its tree points outside itself")
