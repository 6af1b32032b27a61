from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stormtree.data.samples import Samples
from stormtree.learners.sprint.learner import Learner
from stormtree.trees.voting import leaves_of

from .base import Classifier


@dataclass(repr=False, eq=False, kw_only=True)
class SprintClassifier(Classifier):
    """An exact Gini tree from presorted lists (SPRINT: Shafer, Agrawal and Mehta, 1996).

    Parameters (None is the default in docs/sprint.md):
        prune: False keeps the full tree.
        max_depth, min_samples_leaf: The most tests on a path, and the fewest rows in a leaf.
        memory, n_jobs: MiB before the lists move to disk, and threads. Neither changes the tree.

    >>> rows = [{"amount": amount % 10} for amount in range(100)]
    >>> model = SprintClassifier().fit(rows, [row["amount"] > 6 for row in rows])
    >>> model.rules()[0]
    'if amount <= 6.5 then False (100% of 70 rows)'
    """

    learner = "sprint"

    prune: bool = True
    max_depth: int | None = None
    min_samples_leaf: int | None = None
    memory: int | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Only the weights' ratios matter, so a weight is not the same as repeating a row."""
        settings, samples = self._settings(), Samples(X)
        schema = samples.schema(y, None)
        rows, weights = self._weighted(samples.rows(schema, y, view=True), sample_weight)
        self._check_fit(rows, y)
        model = Learner.build(schema, settings, [rows], self._threads(), weights=weights)
        self._start(model, named=samples.names is not None)
        self._labels.declare(rows.classes, model.codebook)
        return self

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf, by its number in the node table."""
        values = self._values(X)
        return leaves_of(self._model.tree, values)

    def predict_proba(self, X: Any) -> np.ndarray:
        leaves = self.apply(X)
        return self._answers()[0].take(leaves, axis=0)

    def predict(self, X: Any) -> np.ndarray:
        leaves = self.apply(X)
        return self._answers()[1].take(leaves)

    def _set_model(self, model: Learner) -> None:
        self._model, self._by_leaf = model, list[np.ndarray]()

    def _answers(self) -> list[np.ndarray]:
        """Each leaf's probabilities and class, cached in a list: `predict` may set no attribute."""
        if not self._by_leaf:
            shares = self._model.predictor().by_leaf
            self._by_leaf += self._by_class(shares), self._likeliest(shares)
        return self._by_leaf

    def _values(self, X: Any) -> np.ndarray:
        if type(X) is np.ndarray and X.dtype in (np.float32, np.float64) and "_model" in vars(self):
            schema = self._model.codebook.schema
            numbers = schema.features == schema.order and not (schema.categorical or schema.ignored)
            if numbers and X.shape[1:] == (len(schema.features),):
                return X.T  # A row visits few of its cells, so copying all would take longer.
        return super()._values(X)
