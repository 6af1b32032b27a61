"""The large values of a job, which its record names. A chunk never changes once it is written."""

from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.base.serialization import deserialize, serialize

from .models import StoredModel


class Chunks:
    def __init__(self, model: StoredModel, job: str) -> None:
        self._client, self._key = model.client, model.key(f"{job}:chunks")

    def write(self, name: str, value: Any) -> str:
        self._client.hset(self._key, name, serialize(value))
        return name

    def read(self, name: str) -> Any:
        place = f"chunk {name} of {self._key}"
        if (stored := self._client.hget(self._key, name)) is None:
            raise StormtreeError(f"{place} is missing from Redis")
        return deserialize(stored, place)
