"""Reading topics from their start up to given ends, in the same order every time."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from kafka import TopicPartition

from stormtree.base.environment import Environment
from stormtree.data.message_columns import Messages

from . import clients
from .batches import Batch, Origin, position_key
from .reading import TopicReader

# An end names a topic, one of its partitions, and the offset at which to stop.
End = tuple[str, int, int]


def present_ends(environment: Environment, topics: Sequence[str]) -> list[End]:
    with closing(clients.consumer(environment)) as consumer:
        partitions = [part for topic in topics for part in clients.partitions_of(consumer, topic)]
        ends = consumer.end_offsets(partitions)
    return [(part.topic, part.partition, ends[part]) for part in partitions if ends[part]]


def read_backlog(
    environment: Environment, ends: Sequence[End], features: int
) -> Iterator[tuple[Batch, float] | None]:
    """Yield each batch with the share read so far, and None whenever nothing has arrived."""
    done, whole = 0, sum(end for _, _, end in ends)
    for topic, partition, end in ends:
        reader = _PartitionReader(environment, TopicPartition(topic, partition), features)
        with closing(reader):
            reader.seek({})
            while reader.position() < end:
                for origin, messages in reader.poll(wait_ms=20):
                    if count := int(origin.offsets.searchsorted(end)):
                        key = position_key(topic, partition)
                        stop = min(origin.position[key], end)
                        places = origin.partitions[:count], origin.offsets[:count]
                        origin = Origin(topic, *places, origin.position | {key: stop})
                        refused = [pair for pair in messages.refused if pair[0] < count]
                        first = Messages.of(messages.values.items(slice(count)))
                        yield Batch(origin, first._replace(refused=refused)), (done + stop) / whole
                yield None
        done += end


class _PartitionReader(TopicReader):
    def __init__(self, environment: Environment, part: TopicPartition, features: int) -> None:
        super().__init__(environment, [part.topic], features, _refuse)
        self._part = part

    def position(self) -> int:
        return self._consumer.position(self._part)

    def close(self) -> None:
        self._consumer.close()

    def _partitions(self) -> list[TopicPartition]:
        return [part for part in super()._partitions() if part == self._part]


class Changed(Exception):
    """The topic lost messages while it was being read."""


def _refuse(warning: str) -> None:
    raise Changed(warning)
