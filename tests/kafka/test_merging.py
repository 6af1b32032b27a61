"""However a backlog's partitions are fetched, and wherever reading restarts, it has one order."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatchBuilder

from merged import merged_one_by_one
from stormtree.kafka.merging import PartitionQueue, awaited, merge
from stormtree.kafka.record_batches import Fetched


def fetch(queue, times, count):
    """Each message is a batch of its own, with its partition and offset as its value."""
    data, queue.end = b"", len(times)
    for offset in range(queue.offset, min(queue.offset + count, len(times))):
        builder = DefaultRecordBatchBuilder(2, offset % 2, False, -1, -1, -1, 1_000)
        builder.append(0, times[offset], None, bytes([queue.number, offset]) * 40, [])
        data += offset.to_bytes(8) + builder.build()[8:]
    if data:
        queue.add(Fetched("t", data, [], queue.offset))


def take(queues, hold=0, share=10_000):
    for queue in queues:
        queue.share = share
        queue.decode()
    if not (merged := merge(queues, awaited(queues, hold))):
        return []
    found = [tuple(value[:2]) for value in merged[0].messages().values.items()]
    assert merged[1].tolist() == [partition for partition, _ in found]
    return found


@settings(max_examples=200)
@given(st.lists(st.lists(st.integers(0, 6), max_size=9), min_size=1, max_size=4), st.randoms())
def test_the_order_is_that_of_taking_the_earliest_first_message(logs, rng):
    sent = [(number, time, at) for number, log in enumerate(logs) for at, time in enumerate(log)]
    rng, found, queues = np.random.default_rng(rng.getrandbits(32)), [], []
    while len(found) < len(sent):
        if not queues or rng.random() < 0.1:  # A crash: only some of what was read is committed.
            found = found[: max(len(found) - rng.integers(3), 0)]
            done = np.bincount([number for number, _ in found], minlength=len(logs)).tolist()
            queues = [PartitionQueue(number, offset, -1) for number, offset in enumerate(done)]
        number = rng.integers(len(logs))
        fetch(queues[number], logs[number], rng.integers(4))
        found += take(queues, share=200)
    assert found == [(number, offset) for number, _, offset in merged_one_by_one(sent)]


def test_a_partition_that_has_just_had_messages_is_waited_for_but_not_for_long():
    queues = [PartitionQueue(number, 0, -1) for number in range(3)]
    for queue, times in zip(queues, [[1], [2, 5], []], strict=True):
        fetch(queue, times, 9)
    assert take(queues, hold=60) + take(queues, hold=60) == [(0, 0)]
    fetch(queues[0], [1, 3], 9)
    assert take(queues, hold=60) == [(1, 0), (0, 1)]
    assert take(queues, hold=1e-9) == [(1, 1)]


def test_a_timestamp_far_ahead_is_forgotten_once_it_has_passed():
    queues, logs = [PartitionQueue(0, 0, -1), PartitionQueue(1, 0, -1)], [[999, 1, 3], [2, 4]]
    fetch(queues[0], logs[0][:1], 1), fetch(queues[1], [], 1)
    assert take(queues) == [(0, 0)]
    fetch(queues[0], logs[0], 9), fetch(queues[1], logs[1], 9)
    assert take(queues) + take(queues) + take(queues) == [(0, 1), (1, 0), (0, 2), (1, 1)]
