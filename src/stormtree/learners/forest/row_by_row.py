"""Learning and predicting one record at a time."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.codebook import TOO_MANY_CLASSES
from stormtree.data.columns import MAX_TARGET

from .forest import LeafRequest
from .routing import Router

if TYPE_CHECKING:
    from .learner import Learner

_ONE_ROW = LeafRequest(0, 1)


class RowByRow:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._codebook = learner, learner.codebook
        self._regression = learner.regression
        self._values = np.empty((len(learner.codebook.schema.features), 1))

    def learn(self, record: Mapping[str, Any], label: Any, weight: float) -> None:
        codebook = self._codebook
        if self._regression:
            label = _number(label)
        elif not codebook.admits(label):
            raise StormtreeError(f"the target has {TOO_MANY_CLASSES}")
        self._values[:, 0] = codebook.encode_one(record, grow=True)
        target = label if self._regression else codebook.encode_label(label)
        self._learner.run(self._values, np.array([target]), np.array([weight], float))

    def predict(self, record: Mapping[str, Any]) -> Any:
        prediction, _ = self._answer(record)
        if prediction != prediction:
            return None
        return float(prediction) if self._regression else self._codebook.classes[int(prediction)]

    def probabilities(self, record: Mapping[str, Any]) -> dict[Any, float]:
        shares = self._answer(record)[1]
        return dict(zip(self._codebook.classes, (shares / shares.sum()).tolist(), strict=False))

    def _answer(self, record: Mapping[str, Any]) -> tuple[float, np.ndarray]:
        self._values[:, 0] = self._codebook.encode_one(record, grow=False)
        found = Router(self._learner, self._values).leaves(_ONE_ROW)
        return self._learner.answer_one(self._values, found)


def _number(label: Any) -> float:
    try:
        number = cells.number(label)
    except cells.BadCell as error:
        raise StormtreeError(f"the label: {error}") from None
    if not abs(number) <= MAX_TARGET:
        raise StormtreeError(f"the label is {number:g}, and the limit is ±{MAX_TARGET:g}")
    return number
