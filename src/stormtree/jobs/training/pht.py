"""P-HT on a cluster: what PHTBolt runs, and the shard that each ParallelBolt holds."""

from itertools import chain
from typing import Any

import numpy as np

from stormtree.base.packing import pack, unpack
from stormtree.learners.encoding.recoding import Recoding, new_codes
from stormtree.learners.pht.requests import CountRequest, Decisions, Report
from stormtree.learners.pht.row_loop import Batch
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
        self.encoder, self.stored_rows = self._trainer.encoder, self._trainer.stored_rows
        self._relabelled = False

    @property
    def rows(self) -> int:
        return self._trainer.state.rows

    def retune(self, values: dict[str, Any]) -> None:
        self._trainer.retune(self._trainer.state.settings.changed(values))

    def assign_shards(self, assignment: list[list[int]]) -> Steps:
        yield Request(START, [(self.record.get("checkpoint"), share) for share in assignment])

    def learn_rows(self, values: np.ndarray, labels: np.ndarray) -> Steps:
        return relay(self._trainer.learn(Batch(values, labels, np.ones(len(labels)))), self._count)

    def recode(self, recoding: Recoding) -> Steps:
        self._trainer.recode(recoding)
        self._saved_shards = None
        self._relabelled |= recoding.classes is not None
        call = recoding, self._trainer.state.bins
        yield Request("recode", [call for share in self.assignment if share])

    def _count(self, request: CountRequest) -> Steps[Decisions]:
        """Send each shard its columns of the block. CheckSplitBolt makes one reply of theirs."""
        state, self._saved_shards = self._trainer.state, None
        block = state.window.view(len(state.window) - state.open_rows)
        common = pack((request, block.labels, block.weights))
        calls = [(common, block.values[share]) for share in self.assignment if share]
        [(report, accepted)] = yield Request("count", calls)
        return Decisions(Report(*report), accepted)

    def save(self, name: str) -> Steps[Progress]:
        if self._saved_shards is None:  # Only a block's end or a recoding changes the counts.
            names = [(f"counts:{name}:{at}",) for at, share in enumerate(self.assignment) if share]
            [self._saved_shards] = yield Request("save", names)
        trainer, shards = self._trainer, self._saved_shards or []
        digests = (zip(saved["features"], saved["digests"], strict=True) for saved in shards)
        # Segments of the window that were saved before hold the classes' old codes.
        last, self._relabelled = None if self._relabelled else self.record.get("checkpoint"), False
        return Progress(
            rows=self.rows,
            fingerprint=trainer.fingerprint(chain.from_iterable(digests)),
            summary=trainer.summary(),
            checkpoint=self._checkpoints.save_trainer(trainer, shards, last, name),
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
        request = CountRequest(*fields)
        self._window.append(values, labels, weights)
        report = self._shard.run(request, self._window)
        self._window.drop(request.forget)
        return report, request.bound

    def recode(self, fields: list[Any], bins: np.ndarray) -> None:
        recoding = Recoding(*fields)
        if recoding.classes is not None:
            self._window.relabel(new_codes(recoding.classes))
        self._shard.recode(recoding, bins)

    def save(self, name: str) -> dict[str, Any]:
        return self._checkpoints.save_shard(self._shard, name)

    def details(self) -> dict[str, Any]:
        counts = self._shard.counts
        return {"attributes": self._names, "count_bytes": counts.table.nbytes + counts.edges.nbytes}
