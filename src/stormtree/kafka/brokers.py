"""Requests of our own, sent through kafka-python's connections."""

from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple
from uuid import UUID

from kafka import TopicPartition, errors
from kafka.protocol.metadata import MetadataRequest

from stormtree.base.environment import Environment

from . import clients, internals

NO_LEADER = -1


class Topic(NamedTuple):
    # A topic that is deleted and made again has a new id. Brokers before 2.8 give none.
    id: UUID | None
    leaders: dict[int, tuple[int, int]]  # each partition's broker and leader epoch


class Brokers:
    def __init__(self, environment: Environment) -> None:
        self._client = clients.consumer(environment)

    def send(self, request: Any, broker: int | None, deliver: Callable[[Any], None]) -> None:
        """Another thread delivers the response, or else an exception. None is for any broker."""
        internals.send_request(self._client, request, broker).add_both(deliver)

    def describe(self, topics: Sequence[str], deliver: Callable[[Any], None]) -> None:
        """Ask for the response that `topics_in` reads."""
        named = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        self.send(MetadataRequest(topics=named, allow_auto_topic_creation=False), None, deliver)

    def described(self, topics: Sequence[str]) -> dict[str, Topic]:
        reply = SimpleQueue[Any]()
        self.describe(topics, reply.put)
        if isinstance(response := reply.get(), Exception):
            raise response
        return topics_in(response)

    def ranges(self, partitions: list[TopicPartition]) -> list[tuple[int, int]]:
        """The offsets at which each partition starts and ends."""
        first, last = (
            self._client.beginning_offsets(partitions),
            self._client.end_offsets(partitions),
        )
        return [(first[part], last[part]) for part in partitions]

    def close(self) -> None:
        self._client.close()


def topics_in(response: Any) -> dict[str, Topic]:
    """Those that exist, and that this account may see."""
    return {
        topic.name: Topic(
            topic.topic_id,
            {
                part.partition_index: (part.leader_id, part.leader_epoch)
                for part in topic.partitions
            },
        )
        for topic in response.topics
        if not topic.error_code and topic.partitions
    }


def is_passing(error: BaseException) -> bool:
    """Whether a request may succeed if it is sent again, perhaps to another leader."""
    passing = errors.RetriableError, errors.UnknownBrokerIdError, errors.Cancelled, OSError
    return isinstance(error, passing)
