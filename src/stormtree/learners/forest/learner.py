"""The forest in one process, where threads do what TreesBolts do on Storm."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpickle
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema
from stormtree.learners.driver import drive
from stormtree.learners.pool import TaskQueue
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from . import storage
from .forest import Forest, LeafRequest
from .growing import GrowRequest, grow_candidates, slowest_first
from .routing import Router
from .row_by_row import RowByRow
from .settings import Settings
from .updating import NO_PREDICTIONS, NO_SHARES


class Learner(Forest):
    """A forest that answers its own requests, and meets the `StreamModel` contract."""

    _started: GrowRequest | None = None
    _growing: Any = None  # the TaskQueue for that request
    _predictor: Predictor | None = None

    @classmethod
    def new(cls, schema: Schema, settings: Settings, threads: int = 1) -> Learner:
        return cls(Codebook(schema), settings, threads)

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        self.run(*self.codebook.encode_to_learn(rows), weights)

    def run(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        predictions: np.ndarray = NO_PREDICTIONS,
        delay: int = 0,
        shares: np.ndarray | None = None,
    ) -> None:
        weights = np.ones(len(labels)) if weights is None else weights
        values, made = np.ascontiguousarray(values), self._no_predictions(len(predictions[delay:]))
        shares, self._predictor = NO_SHARES if shares is None else shares[delay:], None
        router = Router(self, values, prefetch=0 if delay else len(labels))

        def answer(request: LeafRequest | GrowRequest) -> Any:
            self._start_growing()
            if isinstance(request, LeafRequest):
                return router.leaves(request)
            router.wait()
            return self._growing.finish()

        drive(self.steps(values, labels, weights, made, delay, shares), answer)
        self._start_growing()
        predictions[delay:] = made

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        if not self.rows:
            return self._no_predictions(values.shape[1])
        answers = self.answer(values)
        return answers[:, 0] if self.regression else answers.argmax(axis=1)

    def answer(self, values: np.ndarray) -> np.ndarray:
        self._predictor = self._predictor or self.predictor()
        return self._predictor.answer_values(values)[0]

    def row_by_row(self) -> RowByRow:
        return RowByRow(self)

    def fingerprint(self) -> str:
        return storage.fingerprint(self.to_parts(), self.codebook)

    def to_parts(self) -> dict[str, Any]:
        return storage.to_parts(self)

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        codebook = Codebook.from_json(parts["codebook"])
        learner = cls(codebook, Settings().changed(parts["settings"]), threads)
        storage.restore(learner, parts)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        # Threads cannot be pickled, and the clock is a view of another array.
        return unpickle, (Learner, pack(self.to_parts()), self.pool.workers + 1)

    def _no_predictions(self, rows: int) -> np.ndarray:
        return np.full(rows, np.nan if self.regression else NONE, float)

    def _start_growing(self) -> None:
        if (request := self.request) is not self._started:
            if self._growing:
                self._growing.cancel()
            self._started, self._growing = request, None
            if request:
                work = partial(grow_candidates, request)
                self._growing = TaskQueue(self.pool, work, slowest_first(request))
