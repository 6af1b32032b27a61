"""A real Storm cluster with Kafka and Redis, on this machine alone and without root."""

from .control import down, status, up

__all__ = ["down", "status", "up"]
