"""Whether a Redis will keep what it is given, and how much that is."""

from contextlib import suppress
from typing import Any

import redis

from stormtree.base.errors import StormtreeError

from .models import SERVING, TRAINING, StoredModel


def check_redis(client: Any) -> list[str]:
    """Refuse a Redis that may evict a model. Returns warnings about lesser risks."""
    try:
        info = client.info("memory") | client.info("persistence")
    except redis.ResponseError:
        return ["Redis does not allow INFO, so its eviction and persistence cannot be checked."]
    # The volatile policies evict only keys that expire, and a model's keys do not.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise StormtreeError(
            f"Redis has maxmemory-policy {policy}, so it may drop a model at any time. Use one "
            "with noeviction or a volatile policy"
        )
    with suppress(redis.ResponseError):  # A hosted Redis often forbids CONFIG.
        if not info.get("aof_enabled") and not client.config_get("save").get("save"):
            return ["Redis has no persistence, so a restart loses every model. Set appendonly yes."]
    return []


def bytes_used(model: StoredModel) -> int | None:
    """The memory that the model takes, or None if this Redis does not allow the question."""
    parts = (TRAINING, SERVING, f"{TRAINING}:chunks", f"{SERVING}:chunks", "pinned")
    with suppress(redis.ResponseError):
        return sum(model.client.memory_usage(model.key(part), samples=0) or 0 for part in parts)
    return None
