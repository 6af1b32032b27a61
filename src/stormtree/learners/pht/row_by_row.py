"""Learns and predicts one record at a time, with as few Python calls as possible."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.base.jit import specialised
from stormtree.data.codebook import TOO_MANY_CLASSES
from stormtree.data.rows import fixed_point
from stormtree.learners.contract import PENDING
from stormtree.trees.leaves import ADJUSTED, BLENDED
from stormtree.trees.tree import NONE

from .row_loop import Batch, learn_rows

if TYPE_CHECKING:
    from .learner import Learner


class RowByRow:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._grower, self._codebook = learner, learner.grower, learner.codebook
        values = np.empty((len(learner.codebook.schema.features), 1))
        self._row, self._weight = values[:, 0], np.ones(1)
        self._label, self._prediction = np.zeros(1, np.int32), np.zeros(1, np.int32)
        self._to_learn = Batch(values, self._label, self._weight)
        self._to_predict = Batch(values, np.full(1, NONE, np.int32), self._weight, self._prediction)
        self._kernel: Callable[..., int] = self._first_call

    def _first_call(self, *arguments: Any) -> int:
        # The arrays are replaced as the tree grows, but always by ones of the same type.
        self._kernel = specialised(learn_rows, arguments)
        return self._kernel(*arguments)

    def learn(self, record: Mapping[str, Any], label: Any, weight: float) -> None:
        codebook, grower = self._codebook, self._grower
        if not codebook.admits(label):
            raise StormtreeError(f"the target has {TOO_MANY_CLASSES}")
        self._row[:] = codebook.encode_one(record, grow=True)
        self._label[0] = codebook.encode_label(label)
        self._weight[0] = 1 if weight == 1 else fixed_point(weight)
        if not (grower.can_advance() and grower.advance(self._to_learn, 0, self._kernel)):
            self._learner.run(*self._to_learn)

    def predict(self, record: Mapping[str, Any]) -> Any:
        self._row[:] = self._codebook.encode_one(record, grow=False)
        self._prediction[0] = PENDING
        self._grower.advance(self._to_predict, 0, self._kernel)
        code = self._prediction[0]
        return None if code == NONE else self._codebook.classes[code]

    def probabilities(self, record: Mapping[str, Any]) -> dict[Any, float]:
        if self.predict(record) is None:
            return {}
        state = self._grower.state
        line = ADJUSTED if state.settings.leaves == "adaptive" else BLENDED
        shares = state.scratch[line, : state.classes].astype(np.float64)
        return dict(zip(self._codebook.classes, (shares / shares.sum()).tolist(), strict=True))
