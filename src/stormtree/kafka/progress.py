"""What a job's offsets say about a topic: how far behind it is, and which messages it has lost."""

import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from kafka import KafkaConsumer

from stormtree.base.environment import Environment

from . import clients
from .batches import position_key


class Progress(NamedTuple):
    lag: int  # the messages that are still to be read
    expired: int  # the messages that are gone unread, of which the job does not know yet


def first_offsets(environment: Environment, topics: Iterable[str]) -> dict[str, Any]:
    """The offsets of a new model. They note where the topics start, so that a loss will show."""
    with closing(clients.consumer(environment)) as client, clients.explained("list offsets"):
        found = {topic: clients.partitions_of(client, topic) for topic in topics}
        first = client.beginning_offsets([part for parts in found.values() for part in parts])
    return {f"{topic}:first": [first[part] for part in parts] for topic, parts in found.items()}


def first_unread(offsets: Mapping[str, Any], topic: str, partition: int) -> int | None:
    """None if the job knows nothing of the topic, and so takes it from wherever it starts."""
    if (saved := offsets.get(position_key(topic, partition))) is not None:
        return saved
    if partition < len(first := offsets.get(f"{topic}:first", ())):
        return first[partition]
    # The partition was added later.
    return 0 if f"{topic}:first" in offsets or position_key(topic, 0) in offsets else None


def with_loss(offsets: Mapping[str, Any], topic: str, messages: int, text: str) -> dict[str, Any]:
    """A loss is committed with the offsets that pass it, so that it is counted once."""
    total = losses(offsets, topic)["messages"] + messages
    return {f"{topic}:lost": {"messages": total, "time": time.time(), "text": text}}


def losses(offsets: Mapping[str, Any], topic: str) -> dict[str, Any]:
    """How many `messages` have expired unread, and the `time` and `text` of the last loss."""
    return offsets.get(f"{topic}:lost", {"messages": 0, "time": 0})


def progress(client: KafkaConsumer, topic: str, offsets: Mapping[str, Any]) -> Progress:
    with clients.explained(f"tell where {topic} ends"):
        partitions = clients.partitions_of(client, topic)
        first, last = client.beginning_offsets(partitions), client.end_offsets(partitions)
    lag = expired = 0
    for part in partitions:
        unread = first[part] if (known := first_unread(offsets, *part)) is None else known
        lag += max(last[part] - max(unread, first[part]), 0)
        expired += max(first[part] - unread, 0)
    return Progress(lag, expired)
