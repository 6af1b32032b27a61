"""Tells an outage, which passes by itself, from a fault in the program, and describes it."""

import redis
from kafka.errors import KafkaError

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError, Unavailable


def is_outage(error: BaseException | None) -> bool:
    """Whether a server or a disk is behind an error."""
    while isinstance(error, StormtreeError) and not isinstance(error, Unavailable):
        error = error.__cause__
    return isinstance(error, redis.RedisError | KafkaError | OSError | Unavailable)


def explained(error: Exception, environment: Environment) -> str:
    if isinstance(error, redis.OutOfMemoryError):
        return "Redis is full. Raise its maxmemory, or delete a model."
    if isinstance(error, redis.ConnectionError | redis.TimeoutError):
        return str(environment.unreachable("Redis", error))
    if isinstance(error, redis.RedisError):
        return f"Redis refuses: {error}"
    return str(error)
