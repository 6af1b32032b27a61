"""The forest in one process: threads do what TreesBolts do on Storm."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpack
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema
from stormtree.learners.driver import drive
from stormtree.learners.pool import TaskQueue, WorkerPool
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from . import storage
from .forest import NO_GUESSES, NO_SHARES, Forest, Vote
from .growing import Order, grow_candidates, slowest_first
from .routing import Router
from .row_by_row import RowByRow
from .settings import Settings


class Learner:
    def __init__(self, forest: Forest, threads: int = 1) -> None:
        self.forest, self.codebook, self.threads = forest, forest.codebook, threads
        forest.pool = WorkerPool(threads)
        self._order: Order | None = None
        self._growing: Any = None
        self._predictor: Predictor | None = None

    @classmethod
    def new(cls, schema: Schema, settings: Settings, threads: int = 1) -> Learner:
        return cls(Forest(Codebook(schema), settings), threads)

    @property
    def settings(self) -> Settings:
        return self.forest.settings

    @property
    def rows(self) -> int:
        return self.forest.rows

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        self.run(*self.codebook.encode_to_learn(rows), weights)

    def run(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        guesses: np.ndarray = NO_GUESSES,
        delay: int = 0,
        shares: np.ndarray | None = None,
    ) -> None:
        weights = np.ones(len(labels)) if weights is None else weights
        values, made = np.ascontiguousarray(values), self._no_guesses(len(guesses[delay:]))
        shares, self._predictor = NO_SHARES if shares is None else shares[delay:], None
        learning = self.forest.learn(values, labels, weights, made, delay, shares)
        router = Router(self.forest, values, foreseen=0 if delay else len(labels))

        def answer(request: Vote | Order) -> Any:
            self._start_growing()
            if isinstance(request, Vote):
                return router.leaves(request)
            router.settle()
            return self._growing.finish()

        drive(learning, answer)
        self._start_growing()
        guesses[delay:] = made

    def guess(self, values: np.ndarray) -> np.ndarray:
        if not self.rows:
            return self._no_guesses(values.shape[1])
        answers = self.answer(values)
        return answers[:, 0] if self.codebook.schema.regression else answers.argmax(axis=1)

    def answer(self, values: np.ndarray) -> np.ndarray:
        self._predictor = self._predictor or self.predictor()
        return self._predictor.answer_values(values)[0]

    def predictor(self) -> Predictor:
        return self.forest.predictor()

    def summary(self) -> dict[str, Any]:
        return self.forest.summary()

    def retune(self, settings: Settings) -> None:
        self.forest.retune(settings)

    def row_by_row(self) -> RowByRow:
        return RowByRow(self)

    def widen(self, schema: Schema) -> None:
        self.forest.widen(schema)

    def fingerprint(self) -> str:
        return storage.fingerprint(self.to_parts(), self.codebook)

    def to_parts(self) -> dict[str, Any]:
        return storage.to_parts(self.forest)

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        return cls(storage.from_parts(parts), threads)

    def __reduce__(self) -> tuple[Any, ...]:
        # Threads cannot be pickled, and the clock is a view of another array.
        return _unpickle, (pack(self.to_parts()), self.threads)

    def _no_guesses(self, rows: int) -> np.ndarray:
        return np.full(rows, np.nan if self.codebook.schema.regression else NONE, float)

    def _start_growing(self) -> None:
        if (order := self.forest.order) is not self._order:
            if self._growing:
                self._growing.abandon()
            self._order, self._growing = order, None
            if order:
                work = partial(grow_candidates, order)
                self._growing = TaskQueue(self.forest.pool, work, slowest_first(order))


def _unpickle(packed: bytes, threads: int) -> Learner:
    return Learner.from_parts(unpack(packed), threads)
