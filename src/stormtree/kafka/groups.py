"""Committed offsets, copied to a consumer group for lag monitors. Nothing reads them back."""

from collections.abc import Mapping, Sequence
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import AuthorizationError, KafkaError, NoError

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError

from . import clients


def group_name(model: str, job: str) -> str:
    return f"stormtree.{model}.{job}"


class GroupMirror:
    def __init__(self, environment: Environment, group: str, topics: Sequence[str]) -> None:
        self._environment, self._group, self._topics = environment, group, topics
        self._admin: Any = None
        self._shown: dict[TopicPartition, OffsetAndMetadata] = {}

    def show(self, offsets: Mapping[str, Any]) -> None:
        """Copy the offsets of a job's record to the group."""
        places = ((*key.rpartition(":")[::2], offset) for key, offset in offsets.items())
        wanted = {
            TopicPartition(topic, int(partition)): OffsetAndMetadata(offset, "", -1)
            for topic, partition, offset in places
            if topic in self._topics and partition.isdecimal()
        }
        if wanted == self._shown:
            return
        self._admin = self._admin or clients.admin(self._environment)
        try:
            outcomes = self._admin.alter_group_offsets(self._group, wanted).values()
            errors = {error for error in outcomes if error is not NoError}
        except KafkaError as error:
            errors = {type(error)}
        # Other errors pass by themselves, as when a new broker has no coordinator yet.
        if refusals := [e.__name__ for e in errors if issubclass(e, AuthorizationError)]:
            raise StormtreeError(f"Kafka could not show progress in {self._group}: {min(refusals)}")
        if not errors:
            self._shown = wanted
