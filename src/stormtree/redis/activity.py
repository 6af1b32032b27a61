"""What running tasks say about themselves: their load, and notices for the user."""

import time
from typing import Any

import orjson

from .models import StoredModel

FRESH_SECONDS = 10
_KEPT_NOTICES = 20


def publish_load(model: StoredModel, topology: str, task: int, load: dict[str, Any]) -> None:
    key = model.key(f"tasks:{topology}")
    with model.client.pipeline() as pipeline:
        pipeline.hset(key, task, orjson.dumps(load | {"time": time.time()}))
        pipeline.sadd(model.key("topologies"), topology)
        pipeline.expire(key, FRESH_SECONDS).expire(model.key("topologies"), FRESH_SECONDS)
        pipeline.execute()


def read_loads(model: StoredModel) -> dict[str, dict[int, dict[str, Any]]]:
    """Topology id -> task -> load, for the tasks that have reported lately."""
    found = {}
    for topology in map(bytes.decode, model.client.smembers(model.key("topologies"))):
        stored = model.client.hgetall(model.key(f"tasks:{topology}"))
        loads = {int(task): orjson.loads(load) for task, load in stored.items()}
        newest = max((load["time"] for load in loads.values()), default=0)
        if fresh := {t: load for t, load in loads.items() if load["time"] > newest - FRESH_SECONDS}:
            found[topology] = fresh
    return found


def post_notice(model: StoredModel, text: str) -> None:
    with model.client.pipeline() as pipeline:
        pipeline.zadd(model.key("notices"), {text: time.time()}, nx=True)
        pipeline.zremrangebyrank(model.key("notices"), 0, -_KEPT_NOTICES - 1)
        pipeline.execute()


def read_notices(model: StoredModel) -> list[dict[str, Any]]:
    notices = model.client.zrange(model.key("notices"), 0, -1, withscores=True)
    return [{"time": when, "text": text.decode()} for text, when in notices]
