"""Test-then-train, with labels that come at once or a fixed number of rows late."""

import numpy as np

from stormtree.data.rows import Rows
from stormtree.pht.learner import Learner
from stormtree.pht.stream import PENDING


class Prequential:
    """Row i is learned once row i + `delay` has been predicted."""

    def __init__(self, learner: Learner, delay: int) -> None:
        self._learner, self._delay = learner, delay
        self._values = np.empty((len(learner.codebook.schema.features), 0))
        self._labels = np.empty(0, np.int32)

    def step(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows' predicted and true class codes. The guess is -1 while no class is known."""
        values, truth = self._learner.encode(rows)
        labels, waiting = truth, len(self._labels)
        if waiting:
            values = np.concatenate([self._values, values], axis=1)
            labels = np.concatenate([self._labels, labels])
        guesses = np.full(len(labels), PENDING, np.int32)
        if waiting < self._delay:
            early = slice(waiting, self._delay)
            guesses[early] = self._learner.guess(values[:, early].copy())
        ready = max(len(labels) - self._delay, 0)
        self._learner.run(values, labels[:ready], guesses=guesses, delay=self._delay)
        self._values, self._labels = values[:, ready:].copy(), labels[ready:]
        return guesses[waiting:], truth

    def finish(self) -> None:
        """Learn the rows that still wait for their labels."""
        self._learner.run(self._values, self._labels)
