"""P-HT in one process: a loop calls the stages that bolts call on Storm."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpickle
from stormtree.data.codebook import Codebook
from stormtree.data.schema import CATEGORICAL, Schema
from stormtree.learners.driver import drive
from stormtree.learners.encoding.encoder import Encoded
from stormtree.learners.encoding.recoding import Recoding
from stormtree.learners.pool import assign
from stormtree.learners.stream import StreamModel
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from .checks import check_attributes
from .hoeffding import decide, merge
from .requests import CountRequest, Decisions
from .row_loop import PENDING, Batch
from .settings import Settings
from .shard import Shard
from .single_row import SingleRow
from .trainer import Trainer


class Learner(StreamModel):
    def __init__(self, trainer: Trainer, threads: int = 1) -> None:
        self.trainer, self.threads = trainer, threads
        self.grower, self.state, self.codebook = trainer.grower, trainer.state, trainer.codebook
        self.encoder = trainer.encoder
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

    def run(self, values: np.ndarray, labels: np.ndarray, weights: Any = None) -> None:
        weights = np.ones(len(labels)) if weights is None else weights
        drive(self.trainer.learn(Batch(values, labels, weights)), self._count)

    def test_then_train(self, rows: Encoded, shares: np.ndarray) -> np.ndarray:
        predictions = np.full(len(rows.labels), PENDING, np.int32)
        batch = Batch(*rows[:3], predictions, shares)
        batch = batch if rows.asked is None else batch._replace(asked=rows.asked)
        drive(self.trainer.learn(batch), self._count)
        return np.where(predictions == NONE, np.nan, predictions)

    def stored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.trainer.stored_rows()

    def recode(self, recoding: Recoding) -> None:
        self.trainer.recode(recoding)
        for shard in self.shards:
            shard.recode(recoding, self.state.bins)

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

    def single_row(self) -> SingleRow:
        return SingleRow(self)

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
