"""Batches of messages against a real Kafka: a write that returns means that all have arrived."""

from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaConsumer
from kafka.partitioner import murmur2

from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages
from stormtree.kafka.clients import admin, create_topics
from stormtree.kafka.writing import TopicWriter
from support import wait_until

KEYS = [b"key:%d" % number for number in range(3_000)]
MESSAGES = Messages.of([key * 60 for key in KEYS], KEYS)
SOURCES = np.arange(len(KEYS)) % 3


def written(cluster, topic, source):
    """The keys on each partition."""
    with closing(TopicWriter(cluster.environment, topic)) as writer:
        writer.write(MESSAGES, source, SOURCES)
    found = {}

    def has_all():
        for part, records in consumer.poll(timeout_ms=500).items():
            assert all(record.value == record.key * 60 for record in records)
            found.setdefault(part.partition, []).extend(record.key for record in records)
        return sum(map(len, found.values())) >= len(KEYS)

    consumer = KafkaConsumer(topic, bootstrap_servers=cluster.kafka, auto_offset_reset="earliest")
    with closing(consumer):
        wait_until(has_all, interval=0)
    return found


def test_a_message_keeps_its_source_s_partition_or_else_goes_by_its_key(cluster):
    create_topics(cluster.environment, ["source", "alike"], 3)
    create_topics(cluster.environment, ["fewer"], 2)
    assert written(cluster, "alike", "source") == {number: KEYS[number::3] for number in range(3)}
    assert written(cluster, "fewer", "source") == {
        number: [key for key in KEYS if murmur2(key) % 2 == number] for number in range(2)
    }


def test_a_topic_that_takes_only_small_batches_gets_every_message_that_fits(cluster):
    with closing(admin(cluster.environment)) as client:
        topic = {"num_partitions": 1, "configs": {"max.message.bytes": "40000"}}
        client.create_topics({"narrow": topic}, wait_for_metadata=True)
    assert written(cluster, "narrow", "absent") == {0: KEYS}
    with pytest.raises(StormtreeError, match=r"narrow cannot be written.*MessageSizeTooLarge"):
        TopicWriter(cluster.environment, "narrow").write(Messages.of([b"x" * 50_000]), "a", SOURCES)
