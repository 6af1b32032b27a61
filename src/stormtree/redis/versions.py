"""Which snapshot is served: the newest, or the one that a rollback has pinned."""

from typing import TYPE_CHECKING, Any

import orjson

from stormtree.base.errors import StormtreeError
from stormtree.base.serialization import deserialize

from .journal import note_action
from .models import TRAINING, StoredModel
from .snapshots import newest_snapshot, newest_version, open_snapshot

if TYPE_CHECKING:
    from stormtree.trees.predictor import Predictor

# The pin has a copy of its own, which outlasts the snapshots that training keeps.
_PIN = """
local chunk = redis.call('HGET', KEYS[1], ARGV[1])
if not chunk then return 0 end
redis.call('HSET', KEYS[2], 'snapshot', ARGV[2], 'sealed', chunk)
return 1
"""


def pinned(model: StoredModel) -> dict[str, Any] | None:
    stored = model.client.hget(model.key("pinned"), "snapshot")
    return stored and orjson.loads(stored)


def served_version(model: StoredModel) -> int:
    """The version that answers rows, which is 0 until a row has been learned."""
    return pin["version"] if (pin := pinned(model)) else newest_version(model)


def served_snapshot(model: StoredModel) -> tuple[int, Predictor]:
    stored, chunk = model.client.hmget(model.key("pinned"), "snapshot", "sealed")
    if stored is None:
        return newest_snapshot(model)
    version = orjson.loads(stored)["version"]
    return version, open_snapshot(model, version, deserialize(chunk, model.key("pinned")))


def versions_of(model: StoredModel) -> list[dict[str, Any]]:
    """The snapshots that can be served, oldest first."""
    pin, snapshots = pinned(model), model.record(TRAINING).get("snapshots", [])
    kept = {snapshot["version"]: snapshot for snapshot in [*snapshots, *([pin] if pin else [])]}
    served = pin["version"] if pin else max(kept, default=0)
    return [
        {name: value for name, value in kept[version].items() if name != "chunk"}
        | {"serving": version == served, "pinned": version == served and pin is not None}
        for version in sorted(kept)
    ]


def roll_back(model: StoredModel, version: int | None = None) -> int:
    """Pin a version and return it. The default is the one before the version that is served."""
    snapshots = {s["version"]: s for s in model.record(TRAINING).get("snapshots", [])}
    if version is None:
        served = served_version(model)
        if not (version := max((kept for kept in snapshots if kept < served), default=0)):
            raise StormtreeError(f"model {model.name} has no earlier version to go back to")
    if (pin := pinned(model)) and pin["version"] == version:
        return version
    keys, snapshot = [model.key(f"{TRAINING}:chunks"), model.key("pinned")], snapshots.get(version)
    if not snapshot or not model.client.eval(
        _PIN, len(keys), *keys, snapshot["chunk"], orjson.dumps(snapshot)
    ):
        kept = ", ".join(str(snapshot["version"]) for snapshot in versions_of(model)) or "none"
        raise StormtreeError(f"model {model.name} has no version {version}; it keeps {kept}")
    note_action(model, "rollback", f"serving is pinned to version {version}")
    return version


def resume(model: StoredModel) -> int:
    """Serve the newest version again. Returns it."""
    if model.client.delete(model.key("pinned")):
        note_action(model, "resume", "serving follows the newest version again")
    return newest_version(model)
