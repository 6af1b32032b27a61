"""Test-then-train, with labels that come at once or a fixed number of rows late."""

import numpy as np

from stormtree.data.rows import Rows
from stormtree.trees.scores import MOST_RANKED_CLASSES

from .contract import PENDING, PENDING_NUMBER, StreamModel


class Prequential:
    """Row i is learned once row i + `delay` has been predicted.

    With `probabilities`, `shares` has those behind the last step's predictions, if classes are few.
    """

    def __init__(self, learner: StreamModel, delay: int, probabilities: bool = False) -> None:
        self._learner, self._delay, self._probabilities = learner, delay, probabilities
        self._values = np.empty((len(learner.codebook.schema.features), 0))
        self._labels = np.empty(0, float if learner.codebook.schema.regression else np.int32)
        self.shares: np.ndarray | None = None

    def step(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows' predicted and true labels, encoded. The first predictions are missing."""
        values, truth = self._learner.codebook.encode_to_learn(rows)
        labels, waiting = truth, len(self._labels)
        if waiting:
            values = np.concatenate([self._values, values], axis=1)
            labels = np.concatenate([self._labels, labels])
        predictions = np.full_like(labels, PENDING_NUMBER if labels.dtype == float else PENDING)
        classes = len(self._learner.codebook.classes)
        wanted = self._probabilities and 0 < classes <= MOST_RANKED_CLASSES
        shares = np.zeros((len(labels), classes)) if wanted else None
        if waiting < self._delay:
            early = slice(waiting, self._delay)
            predictions[early] = self._learner.predict_encoded(values[:, early].copy())
            if shares is not None and self._learner.rows:
                known = self._learner.answer(values[:, early].copy())
                shares[early, : known.shape[1]] = known
        ready = max(len(labels) - self._delay, 0)
        self._learner.run(
            values, labels[:ready], predictions=predictions, delay=self._delay, shares=shares
        )
        self.shares = None if shares is None else shares[waiting:]
        self._values, self._labels = values[:, ready:].copy(), labels[ready:]
        return predictions[waiting:], truth

    def finish(self) -> None:
        """Learn the rows that still wait for their labels."""
        self._learner.run(self._values, self._labels)
