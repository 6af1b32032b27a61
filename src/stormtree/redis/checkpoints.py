"""A learner's whole state as chunks in Redis. A checkpoint is the JSON that names them.

A forest or a SPRINT tree is one chunk. P-HT has many, which `pht_checkpoints` reads and writes.
"""

from collections.abc import Mapping
from typing import Any

from stormtree.base.serialization import refusing_damage
from stormtree.learners.registry import learner_class

from .chunks import Chunks
from .models import TRAINING, StoredModel


def read_learner(model: StoredModel, checkpoint: Mapping[str, Any]) -> Any:
    if (family := model.settings.family) == "pht":
        from .pht_checkpoints import Checkpoints

        return Checkpoints(model).load_learner(checkpoint)
    parts = Chunks(model, TRAINING).read(*checkpoint.values())
    with refusing_damage(f"the checkpoint of model {model.name}"):
        learner = learner_class(family).from_parts(parts)
    # A SPRINT tree keeps its columns until the next build.
    model.check_columns(learner.codebook.schema, or_fewer=family == "sprint")
    return learner


def write_learner(model: StoredModel, learner: Any, name: str) -> dict[str, Any]:
    if model.settings.family == "pht":
        from .pht_checkpoints import Checkpoints

        return Checkpoints(model).save_learner(learner, name)
    return write_parts(model, learner.to_parts(), name)


def write_parts(model: StoredModel, parts: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {"learner": Chunks(model, TRAINING).write(f"learner:{name}", parts)}


def checkpoint_chunks(checkpoint: Mapping[str, Any]) -> list[str]:
    if "trainer" not in checkpoint:
        return list(checkpoint.values())
    segments = [chunk for _, chunk in checkpoint["segments"]]
    return [checkpoint["trainer"], *segments, *(saved["chunk"] for saved in checkpoint["shards"])]


def chunks_named(record: Mapping[str, Any]) -> list[str]:
    """All the chunks that a training record needs."""
    names = [snapshot["chunk"] for snapshot in record.get("snapshots", [])]
    names += [record["journal"]] if "journal" in record else []
    return names + checkpoint_chunks(record.get("checkpoint", {}))
