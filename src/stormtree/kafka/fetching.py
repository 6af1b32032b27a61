"""Keeps the partitions' queues filled, with one fetch at a time under way to each broker."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.consumer import FetchRequest

from stormtree.base.environment import Environment

from .brokers import NO_LEADER, Brokers, Topic, is_passing, topics_in
from .merging import FOREVER, PartitionQueue
from .record_batches import Fetched

# Each batch costs a trip through Storm, so the broker is asked to wait a little for more messages.
_BUSY = {"min_bytes": 256 << 10, "max_wait_ms": 40}
# Empty fetches cost CPU too. On a silent topic a fetch waits longer, but only for one message.
_IDLE, _IDLE_SECONDS = {"min_bytes": 1, "max_wait_ms": 500}, 3
_AT_ONCE = {"min_bytes": 1, "max_wait_ms": 5}
_RESPONSE_BYTES, _USUAL_BATCH_LIMIT = 24 << 20, 1_100_000
_READ_COMMITTED = 1
# From this version on a fetch names a topic by its id, so one that was made anew is never read.
_VERSION_WITH_IDS = 13
_DESCRIBE_SECONDS, _RETRY_SECONDS, _PATIENCE_SECONDS = 5, 0.2, 5

type Queues = Mapping[str, Sequence[PartitionQueue]]


class Gap(NamedTuple):
    """A partition cannot be read on from its queue's offset."""

    topic: str
    queue: PartitionQueue
    diverges_at: int | None  # where its log was cut, or None if the offset is out of range


class Fetcher:
    def __init__(self, environment: Environment, topics: Sequence[str]) -> None:
        self._environment, self._names, self.brokers = environment, topics, Brokers(environment)
        self.topics: dict[str, Topic] | None = None  # a new object whenever it was described
        self._replies = SimpleQueue[tuple[Any, Any, Any]]()
        self._busy_until: dict[int | None, float] = {}  # by broker; None is for describing
        self._asked_at: dict[int, float] = {}
        self._failures: dict[tuple[str, int], tuple[float, str]] = {}  # since when, and why
        self._describe_at, self._described, self._last_message = (time.monotonic(),) * 3

    @property
    def problem(self) -> str:
        failures, long_ago = self._failures.copy(), time.monotonic() - _PATIENCE_SECONDS
        if not (away := sorted(part for part, (since, _) in failures.items() if since < long_ago)):
            return ""
        others = f" and {len(away) - 1} more" if away[1:] else ""
        (topic, number), (_, cause) = away[0], failures[away[0]]
        return f"Kafka cannot serve partition {number} of {topic}{others}: {cause}."

    def request(self, queues: Queues) -> None:
        """Fetch for each queue that has room."""
        now = time.monotonic()
        if now >= max(self._describe_at, self._busy_until.get(None, 0)):
            self._busy_until[None], self._describe_at = FOREVER, now + _DESCRIBE_SECONDS
            self.brokers.describe(self._names, partial(self._deliver, None, None))
        wanted = defaultdict[int, dict[tuple[str, int], PartitionQueue]](dict)
        for name, topic in (self.topics or {}).items():
            for queue in queues.get(name, ()):
                leader, _ = topic.leaders.get(queue.number, (NO_LEADER, 0))
                if queue.offset >= queue.stop:
                    continue
                if not queue.has_room:
                    queue.end = FOREVER  # More may have come by the time that it has room.
                elif leader == NO_LEADER:
                    self._fail((name, queue.number), "it has no leader")
                elif now >= self._busy_until.get(leader, 0):
                    wanted[leader][name, queue.number] = queue
        pace = _IDLE if now > self._last_message + _IDLE_SECONDS else _BUSY
        # A fetch that waits for new messages would hold up the next one, which a backlog needs.
        has_backlog = any(queue.is_behind for own in queues.values() for queue in own)
        for leader, asked in wanted.items():
            is_early = now < self._asked_at.get(leader, 0) + _BUSY["max_wait_ms"] / 1_000
            if has_backlog and is_early and not any(queue.is_behind for queue in asked.values()):
                continue
            request = self._fetch_request(asked, _AT_ONCE if has_backlog else pace)
            self._asked_at[leader] = now
            self._busy_until[leader] = FOREVER
            self.brokers.send(request, leader, partial(self._deliver, leader, (asked, request)))

    def receive(self, seconds: float) -> list[Gap]:
        """Wait up to this long for a response, and take all that have come."""
        gaps: list[Gap] = []
        with suppress(Empty):
            while True:
                leader, fetch, response = self._replies.get(timeout=seconds)
                is_failure, seconds = isinstance(response, BaseException), 0
                self._busy_until[leader] = time.monotonic() + _RETRY_SECONDS * is_failure
                if is_failure and not is_passing(response):
                    raise response
                if fetch is None:
                    self._take_description(response)
                elif is_failure or response.error_code:
                    error = response if is_failure else errors.for_code(response.error_code)()
                    for part in fetch[0]:
                        self._fail(part, str(error))
                else:
                    gaps += self._take_fetch(leader, fetch[0], fetch[1], response)
        return gaps

    def _deliver(self, leader: int | None, fetch: Any, response: Any) -> None:
        self._replies.put((leader, fetch, response))

    def _fetch_request(
        self, asked: Mapping[tuple[str, int], PartitionQueue], pace: Mapping[str, int]
    ) -> Any:
        assert self.topics is not None
        partitions = defaultdict(list)
        # A full response leaves out the last partitions, so those that the merge awaits go first.
        for (name, number), queue in sorted(asked.items(), key=lambda item: item[1].bound):
            wanted = FetchRequest.FetchTopic.FetchPartition(
                partition=number,
                current_leader_epoch=self.topics[name].leaders[number][1],
                fetch_offset=queue.offset,
                last_fetched_epoch=queue.epoch,
                partition_max_bytes=max(queue.share, queue.batch_bytes),
            )
            partitions[name].append(wanted)
        topics = [
            FetchRequest.FetchTopic(topic=name, topic_id=self.topics[name].id, partitions=own)
            for name, own in partitions.items()
        ]
        return FetchRequest(
            topics=topics,
            max_bytes=_RESPONSE_BYTES,
            isolation_level=_READ_COMMITTED,
            max_version=_VERSION_WITH_IDS - (not all(topic.topic_id for topic in topics)),
            **pace,
        )

    def _take_description(self, response: Any) -> None:
        now = time.monotonic()
        self._busy_until[None] = now + _RETRY_SECONDS
        if not isinstance(response, BaseException):
            self.topics, self._described = topics_in(response), FOREVER
            return
        self._describe_at, self._described = now, min(self._described, now)
        if now > self._described + _PATIENCE_SECONDS:
            raise self._environment.unreachable("Kafka", response) from response

    def _take_fetch(
        self,
        leader: int,
        asked: Mapping[tuple[str, int], PartitionQueue],
        request: Any,
        response: Any,
    ) -> Iterator[Gap]:
        names = {topic.topic_id: topic.topic for topic in request.topics}
        for topic in response.responses:
            name = topic.topic or names[topic.topic_id]
            for reply in topic.partitions:
                queue = asked[part := (name, reply.partition_index)]
                error, cut = errors.for_code(reply.error_code), reply.diverging_epoch
                if error is errors.OffsetOutOfRangeError:
                    yield Gap(name, queue, None)
                elif reply.error_code:
                    if not is_passing(error()):
                        raise error(f"topic {name}")
                    self._fail(part, error.__name__)
                    # Otherwise the same error would come back at once, over and over.
                    self._busy_until[leader] = time.monotonic() + _RETRY_SECONDS
                    continue
                elif cut is not None and cut.end_offset >= 0:
                    yield Gap(name, queue, cut.end_offset)
                else:
                    self._fill(name, queue, reply)
                self._failures.pop(part, None)

    def _fill(self, topic: str, queue: PartitionQueue, reply: Any) -> None:
        queue.end = reply.last_stable_offset
        if reply.records:
            aborted = [(t.first_offset, t.producer_id) for t in reply.aborted_transactions or ()]
            source = f"{topic}:{queue.number}"
            fetched = Fetched(source, reply.records, aborted, queue.offset)
            if fetched:
                queue.add(fetched)
                queue.batch_bytes, self._last_message = fetched.largest_batch, time.monotonic()
                return
        if queue.is_behind:  # A broker sends only one partition a batch that is over its share.
            queue.batch_bytes = min(max(2 * queue.batch_bytes, 1 << 17), _USUAL_BATCH_LIMIT)

    def _fail(self, part: tuple[str, int], cause: str) -> None:
        since, _ = self._failures.get(part, (time.monotonic(), ""))
        self._failures[part], self._describe_at = (since, cause), 0
