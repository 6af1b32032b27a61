"""The small predictors that training publishes and ClassifyBolt serves."""

from typing import TYPE_CHECKING

from stormtree.errors import StormtreeError
from stormtree.packing import refusing_damage
from stormtree.store.ledger import Chunks
from stormtree.store.models import TRAINING, StoredModel

if TYPE_CHECKING:
    from stormtree.model.predictor import Predictor


def newest_version(model: StoredModel) -> int:
    """0 until a row has been learned."""
    return model.record(TRAINING).get("version", 0)


def newest_snapshot(model: StoredModel) -> tuple[int, "Predictor"]:
    from stormtree.model.predictor import Predictor  # spouts ask for the version, without numba

    snapshots = model.record(TRAINING).get("snapshots")
    if not snapshots:
        raise StormtreeError(f"model {model.name} has not learned any row yet")
    version, parts = snapshots[-1]["version"], Chunks(model, TRAINING).read(snapshots[-1]["chunk"])
    with refusing_damage(f"version {version} of model {model.name}"):
        return version, Predictor.from_parts(parts)
