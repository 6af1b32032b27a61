"""Learning and predicting one encoded row at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .forest import LeafRequest
from .routing import Router

if TYPE_CHECKING:
    from .learner import Learner

_ONE_ROW = LeafRequest(0, 1)


class SingleRow:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._values = np.empty((len(learner.codebook.schema.features), 1))

    def learn(self, values: Any, target: Any, weight: float) -> None:
        self._values[:, 0] = values
        self._learner.run(self._values, np.array([target]), np.array([weight], float))

    def predict(self, values: Any) -> Any:
        self._values[:, 0] = values
        found = Router(self._learner, self._values).leaves(_ONE_ROW)
        prediction, self._shares = self._learner.answer_one(self._values, found)
        if prediction != prediction:
            return None
        return float(prediction) if self._learner.regression else int(prediction)

    def shares(self) -> np.ndarray:
        return self._shares / self._shares.sum()
