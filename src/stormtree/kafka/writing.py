"""Writes batches of messages to a topic, as whole record batches."""

import time
from collections import defaultdict
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from kafka import errors
from kafka.protocol.producer import ProduceRequest

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages

from .brokers import NO_LEADER, Brokers, Topic, is_passing
from .record_batches import BatchEncoder, key_hashes, warm_up
from .sequences import LOST_TRACK, Sequences

# This is under the size that a broker takes by default. It is lowered if the topic takes less.
_BATCH_BYTES = 1_000_000
_REQUEST_BYTES = 8 << 20
_DESCRIBE_SECONDS, _RETRY_SECONDS, _PATIENCE_SECONDS = 10, 0.1, 15
_ALL_REPLICAS = -1
# The versions of a request that take this format of batch, and a topic by its name
_VERSIONS = {"min_version": 3, "max_version": 9}


class TopicWriter:
    def __init__(self, environment: Environment, topic: str) -> None:
        self._environment, self._name, self._batch_bytes = environment, topic, _BATCH_BYTES
        self._brokers: Brokers | None = Brokers(environment)
        self._topics: dict[str, Topic] = {}
        self._sequences: Sequences | None = None
        self._describe_at, self._source = 0.0, topic
        warm_up(writing=True)

    def write(self, messages: Messages, source: str, source_partitions: np.ndarray) -> None:
        """Return once Kafka has all the messages, which derive from those of a `source` topic.

        If the topics have equally many partitions, each message keeps its source's partition.
        Otherwise it goes where Kafka's Java client would put its key.
        """
        if not messages.size:
            return
        if source != self._source:
            self._source, self._describe_at = source, 0
        encoder, unsent = BatchEncoder(messages), None
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while unsent != {}:
            try:
                self._describe_if_due()
                unsent = unsent or self._divide(messages, source_partitions)
                self._send_round(encoder, unsent)
                deadline = time.monotonic() + _PATIENCE_SECONDS
            except (errors.KafkaError, OSError) as error:
                self._describe_at = 0
                may_pass = is_passing(error)
                if isinstance(error, LOST_TRACK):
                    self._sequences, may_pass = None, True
                if not may_pass or time.monotonic() > deadline:
                    self.close()  # Some errors end a client for good.
                    message = f"Kafka topic {self._name} cannot be written: {error}"
                    raise StormtreeError(message) from error
                time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        brokers, self._brokers, self._describe_at = self._brokers, None, 0
        self._sequences = None  # The next batch may not be the one whose fate is unknown.
        if brokers:
            brokers.close()

    def _describe_if_due(self) -> None:
        if time.monotonic() >= self._describe_at:
            self._brokers = self._brokers or Brokers(self._environment)
            self._topics = self._brokers.described(list({self._name, self._source}))
            if self._name not in self._topics:
                raise errors.UnknownTopicOrPartitionError("or this account may not see it")
            self._describe_at = time.monotonic() + _DESCRIBE_SECONDS

    def _divide(self, messages: Messages, partitions: np.ndarray) -> dict[int, np.ndarray]:
        """The indices of each partition's messages."""
        count, source = len(self._topics[self._name].leaders), self._topics.get(self._source)
        if count == 1:
            return {0: np.arange(messages.size)}
        if not source or len(source.leaders) != count or partitions.max() >= count:
            partitions = key_hashes(messages.keys) % count
        order = np.argsort(partitions, kind="stable")
        shares = np.split(order, np.bincount(partitions).cumsum()[:-1])
        return {number: share for number, share in enumerate(shares) if len(share)}

    def _send_round(self, encoder: BatchEncoder, unsent: dict[int, np.ndarray]) -> None:
        """Send each partition its next batch, and remove from `unsent` what has arrived."""
        assert self._brokers is not None
        sequences = self._sequences = self._sequences or Sequences(self._brokers)
        now, leaders = int(time.time() * 1_000), self._topics[self._name].leaders
        batches, counts, size = defaultdict(list), {}, 0
        for number, indices in unsent.items():
            if (leader := leaders.get(number, (NO_LEADER, 0))[0]) == NO_LEADER:
                raise errors.LeaderNotAvailableError(f"partition {number}")
            fitting = encoder.sizes[indices].cumsum().searchsorted(self._batch_bytes)
            counts[number] = max(int(fitting), 1)
            batch = sequences.stamped(encoder.encode(indices[: counts[number]], now), number)
            data = ProduceRequest.TopicProduceData.PartitionProduceData(index=number, records=batch)
            batches[leader].append(data)
            if (size := size + len(batch)) > _REQUEST_BYTES:
                break
        replies = SimpleQueue[Any]()
        request = partial(ProduceRequest, acks=_ALL_REPLICAS, timeout_ms=10_000, **_VERSIONS)
        for leader, own in batches.items():
            topic = ProduceRequest.TopicProduceData(name=self._name, partition_data=own)
            self._brokers.send(request(topic_data=[topic]), leader, replies.put)
        responses = [replies.get() for _ in batches]
        failures = [response for response in responses if isinstance(response, BaseException)]
        for response in (response for response in responses if response not in failures):
            for reply in response.responses[0].partition_responses:
                error, indices = errors.for_code(reply.error_code), unsent[reply.index]
                sent, rest = np.split(indices, [counts[reply.index]])
                if error is errors.MessageSizeTooLargeError and len(sent) > 1:
                    self._batch_bytes = min(self._batch_bytes, encoder.sizes[sent].sum() // 2)
                elif reply.error_code and error is not errors.DuplicateSequenceNumberError:
                    failures.append(error(f"partition {reply.index}"))
                else:
                    sequences.written[reply.index] += len(sent)
                    unsent[reply.index] = rest
                    if not len(rest):
                        del unsent[reply.index]
        if failures:
            raise failures[0]
