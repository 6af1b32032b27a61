"""Finished trees: all that is needed to answer, and nothing that is needed to learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows

from .checks import check_linear, check_shapes, check_tree
from .leaves import Linear, probabilities, scratch_for
from .tree import NONE, ROOT, Tree, pack_subsets, walk
from .voting import average_answers, leaf_answers


@dataclass
class Predictor:
    codebook: Codebook
    tree: Tree
    linear: Linear | None = None  # Only a single tree can have linear models.
    # A forest's trees share the arrays. Their votes sum to 1.
    roots: np.ndarray = field(default_factory=lambda: np.array([ROOT], np.int32))
    votes: np.ndarray = field(default_factory=lambda: np.ones(1))
    strays: Sequence[int] = ()  # the codes of classes that may be junk labels

    def __post_init__(self) -> None:
        if self.linear is not None and not self.linear.weights.shape[2]:
            self.linear = None

    @classmethod
    def from_growing_tree(
        cls, codebook: Codebook, tree: Tree, linear: Linear | None = None
    ) -> Predictor:
        """A copy of the nodes under the root, numbered level by level."""
        kept = walk(tree.tests)
        renamed = np.full(len(tree.tests) + 1, NONE, np.int32)
        renamed[kept] = np.arange(len(kept))
        tests = tree.tests.take(kept)
        tests["left"], tests["right"] = renamed[tests["left"]], renamed[tests["right"]]
        subsets = pack_subsets(tests, tree.subsets)
        inner, counts = tests["feature"] != NONE, tree.counts.take(kept, axis=0)
        counts[inner] = 0
        if linear is not None:
            weights = linear.weights[np.r_[0, 1 + kept]]
            weights[1:][inner] = 0
            linear = linear._replace(weights=weights, blend=linear.blend[kept])
            linear = Linear(*map(np.copy, linear))
        return cls(codebook, Tree(tests, subsets, counts, tree.priors.take(kept, axis=0)), linear)

    @cached_property
    def by_leaf(self) -> np.ndarray:
        return leaf_answers(self.tree, self.codebook.schema.regression)

    def answer(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's answer, and the leaf that explains it.

        An answer is a probability for each of `codebook.classes` or, for regression, one number.
        """
        return self.answer_values(self.codebook.encode(rows))

    def answer_values(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tree = self.tree
        if not tree.counts.shape[1]:
            raise StormtreeError("the model has not learned any row yet")
        answers = np.empty((values.shape[1], tree.counts.shape[1]))
        leaves = np.empty(len(answers), np.int32)
        if self.linear is None:
            forest = tree, self.by_leaf, self.roots, self.votes, self.codebook.schema.regression
            average_answers(*forest, values, answers, leaves)
        else:
            probabilities(tree, self.linear, values, scratch_for(self.linear), answers, leaves)
        return answers, leaves

    def to_parts(self) -> dict[str, Any]:
        arrays = self.tree._asdict() | {"roots": self.roots, "votes": self.votes}
        if self.linear is not None:
            arrays |= self.linear._asdict()
        return {"codebook": self.codebook.to_json(), "arrays": arrays, "strays": list(self.strays)}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any]) -> Predictor:
        arrays, codebook = parts["arrays"], Codebook.from_json(parts["codebook"])
        tree, linear = Tree(*map(arrays.__getitem__, Tree._fields)), None
        roots, votes, trees = arrays["roots"], arrays["votes"], max(len(arrays["roots"]), 1)
        check_shapes([roots, votes], [(np.int32, (trees,)), (np.float64, (trees,))])
        check_tree(codebook, tree, roots)
        if "weights" in arrays:
            linear = Linear(*map(arrays.__getitem__, Linear._fields))
            check_linear(codebook, tree, linear)
        return cls(codebook, tree, linear, roots, votes, list(map(int, parts.get("strays", ()))))
