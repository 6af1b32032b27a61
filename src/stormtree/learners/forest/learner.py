"""The forest in one process, where threads do what TreesBolts do on Storm."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpickle
from stormtree.data.codebook import Codebook
from stormtree.data.schema import Schema
from stormtree.learners.driver import drive
from stormtree.learners.encoding.encoder import Encoded
from stormtree.learners.encoding.recoding import Recoding
from stormtree.learners.pool import TaskQueue
from stormtree.learners.stream import StreamModel
from stormtree.trees.predictor import Predictor

from . import storage
from .forest import Forest, LeafRequest
from .growing import GrowRequest, grow_candidates, slowest_first
from .routing import Router
from .settings import Settings
from .single_row import SingleRow
from .updating import NO_PREDICTIONS, NO_SHARES


class Learner(Forest, StreamModel):
    """A forest that answers its own requests."""

    _started: GrowRequest | None = None
    _growing: Any = None  # the TaskQueue for that request
    _predictor: Predictor | None = None

    @classmethod
    def new(cls, schema: Schema, settings: Settings, threads: int = 1) -> Learner:
        return cls(Codebook(schema), settings, threads)

    def run(self, values: np.ndarray, labels: np.ndarray, weights: Any = None) -> None:
        weights = np.ones(len(labels)) if weights is None else weights
        self._run(Encoded(values, labels, weights, 0, None), NO_PREDICTIONS, NO_SHARES)

    def test_then_train(self, rows: Encoded, shares: np.ndarray) -> np.ndarray:
        predictions = np.full(len(rows.labels), np.nan)
        self._run(rows, predictions, shares)
        return predictions

    def recode(self, recoding: Recoding) -> None:
        super().recode(recoding)
        self._predictor = None

    def answer(self, values: np.ndarray) -> np.ndarray:
        self._predictor = self._predictor or self.predictor()
        return self._predictor.answer_values(values)[0]

    def single_row(self) -> SingleRow:
        return SingleRow(self)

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

    def _run(self, rows: Encoded, predictions: np.ndarray, shares: np.ndarray) -> None:
        values, self._predictor = np.ascontiguousarray(rows.values), None
        late = rows.asked is not None
        router = Router(self, values, prefetch=0 if late else len(rows.labels))
        later = router if rows.asked is None else Router(self, rows.asked)

        def answer(request: LeafRequest | GrowRequest) -> Any:
            self._start_growing()
            if isinstance(request, LeafRequest):
                return (later if request.late else router).leaves(request)
            router.wait()
            return self._growing.finish()

        drive(self.steps(values, rows.labels, rows.weights, predictions, shares, late), answer)
        self._start_growing()

    def _start_growing(self) -> None:
        if (request := self.request) is not self._started:
            if self._growing:
                self._growing.cancel()
            self._started, self._growing = request, None
            if request:
                work = partial(grow_candidates, request)
                self._growing = TaskQueue(self.pool, work, slowest_first(request))
