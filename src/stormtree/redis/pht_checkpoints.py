"""P-HT's state as chunks in Redis. Only what has changed is written again."""

from collections.abc import Mapping, Sequence
from typing import Any

from stormtree.base.serialization import refusing_damage
from stormtree.data.codebook import Codebook
from stormtree.learners.pht.checks import check_attributes
from stormtree.learners.pht.learner import Learner
from stormtree.learners.pht.shard import Shard
from stormtree.learners.pht.trainer import Trainer
from stormtree.learners.pht.window import Window, row_bytes

from .chunks import Chunks
from .models import TRAINING, StoredModel

_SEGMENT_BYTES = 1 << 20


class Checkpoints:
    """Reads and writes the part of the training record that is under "checkpoint"."""

    def __init__(self, model: StoredModel) -> None:
        self._model, self._chunks = model, Chunks(model, TRAINING)
        self._place = f"the checkpoint of model {model.name}"

    def load_learner(self, checkpoint: Mapping[str, Any]) -> Learner:
        learner = Learner(self.load_trainer(checkpoint))
        if checkpoint["shards"]:
            features = range(len(self._model.schema.features))
            learner.shards = [self.load_shard(checkpoint, features)[0]]
        return learner

    def save_learner(self, learner: Learner, name: str) -> dict[str, Any]:
        shards = [
            self.save_shard(shard, f"counts:{name}:{number}")
            for number, shard in enumerate(learner.shards)
        ]
        return self.save_trainer(learner.trainer, shards, None, name)

    def load_trainer(self, checkpoint: Mapping[str, Any] | None) -> Trainer:
        if checkpoint is None:
            return Trainer(Codebook(self._model.schema), self._model.settings)
        with refusing_damage(self._place):
            parts = self._chunks.read(checkpoint["trainer"])
            segments = (self._chunks.read(chunk) for _, chunk in checkpoint["segments"])
            trainer = Trainer.from_parts(parts, segments)
        self._model.check_columns(trainer.codebook.schema)
        return trainer

    def load_shard(
        self, checkpoint: Mapping[str, Any] | None, features: Sequence[int]
    ) -> tuple[Shard, Window]:
        """Load some attributes' counts, and their columns of the window without the open block."""
        shard = Shard(features, self._model.schema.categorical)
        window = Window(len(features), of_shard=True)
        if checkpoint is None or not features:
            return shard, window
        state = self.load_trainer(checkpoint).state
        attributes: dict[int, Any] = dict.fromkeys(features)
        with refusing_damage(self._place):
            for saved in checkpoint["shards"]:
                if attributes.keys() & saved["features"]:
                    stored = zip(saved["features"], self._chunks.read(saved["chunk"]), strict=True)
                    attributes |= {key: arrays for key, arrays in stored if key in attributes}
            check_attributes(state, attributes)
        shard.restore(attributes)
        window.append(*state.window.segment(0, len(state.window) - state.open_rows, list(features)))
        return shard, window

    def save_shard(self, shard: Shard, name: str) -> dict[str, Any]:
        return {
            "features": shard.counts.features.tolist(),
            "digests": [digest for _, digest in shard.digests()],
            "chunk": self._chunks.write(name, list(shard.attributes().values())),
        }

    def save_trainer(self, trainer: Trainer, shards: Any, last: Any, name: str) -> dict[str, Any]:
        """Write the checkpoint that follows the `last`. `shards` come from `save_shard`."""
        return {
            "trainer": self._chunks.write(f"trainer:{name}", trainer.to_parts()),
            "segments": self._save_window(trainer, dict(last["segments"] if last else []), name),
            "window": len(trainer.state.window),
            "open_rows": trainer.state.open_rows,
            "shards": shards,
        }

    def _save_window(self, trainer: Trainer, saved: dict[int, str], name: str) -> list[Any]:
        """Segments end at fixed row numbers, so all but the last are written just once."""
        window, rows = trainer.state.window, trainer.state.rows
        length = max(_SEGMENT_BYTES // row_bytes(len(trainer.state.bins)), 1)
        first = start = rows - len(window)
        segments = []
        while start < rows:
            stop = min((start // length + 1) * length, rows)
            chunk = saved.get(stop) or self._chunks.write(
                f"rows:{name}:{stop}", window.segment(start - first, stop - first)
            )
            segments.append((stop, chunk))
            start = stop
        return segments
