"""P-HT's part in an epoch of training."""

from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpack
from stormtree.learners.pht.requests import Decisions, Order, Report
from stormtree.redis.models import StoredModel
from stormtree.redis.pht_checkpoints import Checkpoints
from stormtree.redis.snapshots import Progress

from .driver import START, Request, Steps, relay
from .stream import StreamTraining


class PHTTraining(StreamTraining):
    def resume(self, checkpoint: dict[str, Any] | None) -> None:
        self._checkpoints = Checkpoints(self.model)
        self._trainer = self._checkpoints.load_trainer(checkpoint)
        self._saved_shards = checkpoint and checkpoint["shards"]
        self.codebook = self._trainer.codebook

    @property
    def rows(self) -> int:
        return self._trainer.grower.rows

    def retune(self, values: dict[str, Any]) -> None:
        self._trainer.retune(self._trainer.grower.settings.changed(values))

    def assign_shards(self, assignment: list[list[int]]) -> Steps:
        yield Request(START, [(self.record.get("checkpoint"), share) for share in assignment])

    def learn_rows(self, values: np.ndarray, labels: np.ndarray) -> Steps:
        return relay(self._trainer.learn(values, labels, np.ones(len(labels))), self._count)

    def _count(self, order: Order) -> Steps[Decisions]:
        """Send each shard its columns of the block. Their replies come back merged into one."""
        grower, self._saved_shards = self._trainer.grower, None
        block = grower.window.view(len(grower.window) - grower.open_rows)
        common = pack((order, block.labels, block.weights))
        request = Request(
            "count", [(common, block.values[share]) for share in self.assignment if share]
        )
        [(report, accepted)] = yield request
        return Decisions(Report(*report), accepted)

    def save(self, name: str) -> Steps[Progress]:
        if self._saved_shards is None:
            names = [
                (f"counts:{name}:{number}",)
                for number, share in enumerate(self.assignment)
                if share
            ]
            [self._saved_shards] = yield Request("save", names)
        trainer, shards = self._trainer, self._saved_shards or []
        digests = sorted(
            pair
            for saved in shards
            for pair in zip(saved["features"], saved["digests"], strict=True)
        )
        return Progress(
            rows=self.rows,
            fingerprint=trainer.fingerprint(digest for _, digest in digests),
            summary=trainer.summary(),
            checkpoint=self._checkpoints.save_trainer(
                trainer, shards, self.record.get("checkpoint"), name
            ),
            predictor=trainer.predictor,
            events=trainer.events(after=self.record.get("rows_learned", 0)),
        )


class RemoteShard:
    """A shard in a process of its own, which therefore keeps its own columns of the window."""

    def __init__(self, model: StoredModel, checkpoint: Any, features: list[int]) -> None:
        self._checkpoints = Checkpoints(model)
        self._names = [model.schema.features[feature] for feature in features]
        self._shard, self._window = self._checkpoints.load_shard(checkpoint, features)

    def count(self, common: bytes, values: np.ndarray) -> tuple[Report, Any]:
        fields, labels, weights = unpack(common)
        order = Order.from_list(fields)
        self._window.append(values, labels, weights)
        report = self._shard.run(order, self._window)
        self._window.drop(order.forget)
        return report, order.bound

    def save(self, name: str) -> dict[str, Any]:
        return self._checkpoints.save_shard(self._shard, name)

    def facts(self) -> dict[str, Any]:
        return {"attributes": self._names, "count_bytes": self._shard.nbytes}
