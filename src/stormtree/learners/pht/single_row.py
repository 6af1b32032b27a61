"""Learns and predicts one encoded row at a time, with as few Python calls as possible."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from stormtree.base.jit import specialised
from stormtree.trees.leaves import ADJUSTED, BLENDED
from stormtree.trees.tree import NONE

from .row_loop import PENDING, Batch, learn_rows

if TYPE_CHECKING:
    from .learner import Learner


class SingleRow:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._grower = learner, learner.grower
        values = np.empty((len(learner.codebook.schema.features), 1))
        self._row, self._weight = values[:, 0], np.ones(1)
        self._label, self._prediction = np.zeros(1, np.int32), np.zeros(1, np.int32)
        self._to_learn = Batch(values, self._label, self._weight)
        self._to_predict = Batch(values, np.full(1, NONE, np.int32), self._weight, self._prediction)
        # Behind a function, River's measure of a model's memory does not walk into the compiler.
        self._kernel: Callable[[], Callable[..., int]] = lambda: self._first_call

    def _first_call(self, *arguments: Any) -> int:
        # The arrays are replaced as the tree grows, but always by ones of the same type.
        kernel = specialised(learn_rows, arguments)
        self._kernel = lambda: kernel
        return kernel(*arguments)

    def learn(self, values: Any, target: int, weight: float) -> None:
        grower = self._grower
        self._row[:], self._label[0], self._weight[0] = values, target, weight
        if not (grower.can_advance() and grower.advance(self._to_learn, 0, self._kernel())):
            self._learner.run(*self._to_learn[:3])

    def predict(self, values: Any) -> int | None:
        self._row[:], self._prediction[0] = values, PENDING
        self._grower.advance(self._to_predict, 0, self._kernel())
        return None if (code := self._prediction.item()) == NONE else code

    def shares(self) -> np.ndarray:
        state = self._grower.state
        adjusted = state.settings.recency and state.settings.leaves == "adaptive"
        shares = state.scratch[ADJUSTED if adjusted else BLENDED, : state.classes].astype(float)
        return shares / shares.sum()
