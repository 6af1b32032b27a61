"""P-HT in one process: a loop calls the stages that bolts call on Storm."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpack
from stormtree.data.rows import Rows, fixed_point
from stormtree.data.schema import CATEGORICAL, Schema
from stormtree.learners.driver import drive
from stormtree.learners.pool import assign
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from .checks import check_attributes
from .decide import decide, merge
from .grower import NO_GUESSES, NO_SHARES
from .requests import Decisions, Order
from .row_by_row import RowByRow
from .settings import Settings
from .shard import Shard
from .trainer import Trainer


class Learner:
    def __init__(self, trainer: Trainer, threads: int = 1) -> None:
        self.trainer, self.threads = trainer, threads
        self.grower, self.codebook = trainer.grower, trainer.codebook
        self._deal()

    @classmethod
    def new(cls, schema: Schema, settings: Settings, threads: int = 1) -> Learner:
        return cls(Trainer(schema, settings), threads)

    @property
    def settings(self) -> Settings:
        return self.grower.settings

    @property
    def rows(self) -> int:
        return self.grower.rows

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        values, labels = self.codebook.encode_to_learn(rows)
        self.run(values, labels, None if weights is None else fixed_point(weights))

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
        shares = NO_SHARES if shares is None else shares
        drive(self.trainer.learn(values, labels, weights, guesses, delay, shares), self._decide)

    def guess(self, values: np.ndarray) -> np.ndarray:
        """Class codes by the model as it stands; NONE if it knows no class."""
        if not self.grower.state.classes:
            return np.full(values.shape[1], NONE, np.int32)
        return self.answer(values).argmax(axis=1).astype(np.int32)

    def answer(self, values: np.ndarray) -> np.ndarray:
        state = self.grower.state
        return Predictor(self.codebook, state.tree, state.linear).answer_values(values)[0]

    def predictor(self) -> Predictor:
        return self.trainer.predictor()

    def summary(self) -> dict[str, Any]:
        return self.trainer.summary()

    def retune(self, settings: Settings) -> None:
        before = self.settings.to_json()
        self.trainer.retune(settings)
        for name, value in self.settings.to_json().items():
            if value != before[name]:
                self.grower.note("retuning", setting=name, value=value)

    def events(self) -> list[dict[str, Any]]:
        return self.trainer.events()

    def row_by_row(self) -> RowByRow:
        return RowByRow(self)

    def widen(self, schema: Schema) -> None:
        added = schema.kinds[len(self.codebook.schema.kinds) :]
        self.codebook.widen(schema)
        for kind in added:
            self.grower.add_feature(kind == CATEGORICAL)
        if added:
            self._deal()

    def fingerprint(self) -> str:
        return self.trainer.fingerprint(shard.digest(own) for shard, own in self._places())

    def to_parts(self) -> dict[str, Any]:
        window = self.grower.window
        return {
            "trainer": self.trainer.to_parts(),
            "segments": [window.segment(0, len(window))],
            "attributes": [shard.attribute(own) for shard, own in self._places()],
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        learner = cls(Trainer.from_parts(parts["trainer"], parts["segments"]), threads)
        state = learner.grower.state
        check_attributes(state, range(len(state.bins)), parts["attributes"])
        for shard in learner.shards:
            shard.restore([parts["attributes"][feature] for feature in shard.counts.features])
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        # The arrays are views of each other, which pickling one by one would undo.
        return _unpickle, (pack(self.to_parts()), self.threads)

    def _deal(self) -> None:
        schema = self.codebook.schema
        hands = assign(range(len(schema.features)), self.threads)
        self.shards = [Shard(features, schema.categorical) for features in hands]
        self._pool = ThreadPoolExecutor(len(hands)) if len(hands) > 1 else None

    def _places(self) -> list[tuple[Shard, int]]:
        """For each attribute in turn, its shard and its place there."""
        places = map(divmod, range(len(self.grower.state.bins)), repeat(len(self.shards)))
        return [(self.shards[shard], own) for own, shard in places]

    def _decide(self, order: Order) -> Decisions:
        each = self._pool.map if self._pool else map
        reports = list(each(lambda shard: shard.run(order, self.grower.window), self.shards))
        return decide(merge(reports), order.bound)


def _unpickle(packed: bytes, threads: int) -> Learner:
    return Learner.from_parts(unpack(packed), threads)
