"""Reading topics from their start up to given ends, in the same order every time."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from stormtree.base.environment import Environment

from . import clients
from .batches import Batch, position_key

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
    from .reading import TopicReader  # The command that queues a build needs no kernels.

    done, whole = 0, sum(end for _, _, end in ends)
    for topic in dict.fromkeys(topic for topic, _, _ in ends):
        stops = {position_key(topic, number): end for own, number, end in ends if own == topic}
        reader = TopicReader(environment, [topic], features, _refuse, stops=stops)
        with closing(reader):
            reader.seek({})
            while not reader.has_reached_stops:
                for batch in reader.poll(wait_ms=20):
                    yield batch, (done + sum(reader.offsets.get(key, 0) for key in stops)) / whole
                if reader.problem:
                    raise ConnectionError(reader.problem)
                yield None
        done += sum(stops.values())


class Changed(Exception):
    """The topic lost messages while it was being read."""


def _refuse(warning: str) -> None:
    raise Changed(warning)
