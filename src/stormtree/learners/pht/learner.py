"""P-HT in one process: a loop calls the stages that bolts call on Storm."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpickle
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows, fixed_point
from stormtree.data.schema import CATEGORICAL, Schema
from stormtree.learners.driver import drive
from stormtree.learners.pool import assign
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from .checks import check_attributes
from .hoeffding import decide, merge
from .requests import CountRequest, Decisions
from .row_by_row import RowByRow
from .row_loop import NO_PREDICTIONS, NO_SHARES, Batch
from .settings import Settings
from .shard import Shard
from .trainer import Trainer


class Learner:
    def __init__(self, trainer: Trainer, threads: int = 1) -> None:
        self.trainer, self.threads = trainer, threads
        self.grower, self.state, self.codebook = trainer.grower, trainer.state, trainer.codebook
        self._make_shards()

    @classmethod
    def new(cls, schema: Schema, settings: Settings, threads: int = 1) -> Learner:
        return cls(Trainer(Codebook(schema), settings), threads)

    @property
    def settings(self) -> Settings:
        return self.state.settings

    @property
    def rows(self) -> int:
        return self.state.rows

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        values, labels = self.codebook.encode_to_learn(rows)
        self.run(values, labels, None if weights is None else fixed_point(weights))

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
        shares = NO_SHARES if shares is None else shares
        batch = Batch(values, labels, weights, predictions, delay, shares)
        drive(self.trainer.learn(batch), self._count)

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        if not self.state.classes:
            return np.full(values.shape[1], NONE, np.int32)
        return self.answer(values).argmax(axis=1).astype(np.int32)

    def answer(self, values: np.ndarray) -> np.ndarray:
        return Predictor(self.codebook, self.state.tree, self.state.linear).answer_values(values)[0]

    def predictor(self) -> Predictor:
        return self.trainer.predictor()

    def summary(self) -> dict[str, Any]:
        return self.trainer.summary()

    def retune(self, settings: Settings) -> None:
        before = self.settings.to_json()
        self.trainer.retune(settings)
        for name, value in self.settings.to_json().items():
            if value != before[name]:
                self.grower.add_event("retuning", setting=name, value=value)

    def events(self) -> list[dict[str, Any]]:
        return self.trainer.events()

    def row_by_row(self) -> RowByRow:
        return RowByRow(self)

    def widen(self, schema: Schema) -> None:
        added = schema.kinds[len(self.codebook.schema.kinds) :]
        self.codebook.widen(schema)
        for kind in added:
            self.state.add_feature(kind == CATEGORICAL)
        if added:
            self._make_shards()

    def fingerprint(self) -> str:
        return self.trainer.fingerprint(pair for shard in self.shards for pair in shard.digests())

    def to_parts(self) -> dict[str, Any]:
        window = self.state.window
        attributes = dict(pair for shard in self.shards for pair in shard.attributes().items())
        return {
            "trainer": self.trainer.to_parts(),
            "segments": [window.segment(0, len(window))],
            "attributes": [attributes[feature] for feature in sorted(attributes)],
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        learner = cls(Trainer.from_parts(parts["trainer"], parts["segments"]), threads)
        attributes = dict(zip(range(len(learner.state.bins)), parts["attributes"], strict=True))
        check_attributes(learner.state, attributes)
        for shard in learner.shards:
            shard.restore(attributes)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        # The arrays are views of each other, which pickling one by one would undo.
        return unpickle, (Learner, pack(self.to_parts()), self.threads)

    def _make_shards(self) -> None:
        schema = self.codebook.schema
        shares = assign(range(len(schema.features)), self.threads)
        self.shards = [Shard(features, schema.categorical) for features in shares]
        self._pool = ThreadPoolExecutor(len(shares)) if len(shares) > 1 else None

    def _count(self, request: CountRequest) -> Decisions:
        each = self._pool.map if self._pool else map
        reports = list(each(lambda shard: shard.run(request, self.state.window), self.shards))
        return decide(merge(reports), request.bound)
