"""A real Storm cluster with Kafka and Redis, on this machine alone and without root."""

from stormtree.cluster.control import down, status, up

__all__ = ["down", "status", "up"]
