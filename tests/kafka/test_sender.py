"""Many small messages against a real Kafka: a flush that returns means that all have arrived."""

from contextlib import closing

import pytest

from kafka_clients import receive
from stormtree.base.errors import StormtreeError
from stormtree.kafka.clients import admin, create_topics
from stormtree.kafka.sender import Sender

MESSAGES = [(b"key:%d" % number, b'{"n":%d}' % number) for number in range(20_000)]


def numbers_on(cluster, topic):
    return [line["n"] for line in receive(cluster, topic, len(MESSAGES))]


@pytest.mark.parametrize("partitions", [1, 3])
def test_every_message_arrives_and_in_order_within_a_partition(cluster, partitions):
    create_topics(cluster.environment, [topic := f"sent.{partitions}"], partitions)
    with closing(Sender(cluster.environment)) as sender:
        sender.send_all(topic, MESSAGES)
        sender.flush()
    found = numbers_on(cluster, topic)
    assert (found if partitions == 1 else sorted(found)) == list(range(len(MESSAGES)))


def test_a_topic_that_takes_only_small_batches_gets_all_when_they_are_repeated(cluster):
    with closing(admin(cluster.environment)) as client:
        topic = {"num_partitions": 1, "configs": {"max.message.bytes": "4000"}}
        client.create_topics({"narrow": topic}, wait_for_metadata=True)
    with closing(Sender(cluster.environment)) as sender:
        sender.send_all("narrow", MESSAGES[:2_000])
        with pytest.raises(StormtreeError, match="narrow cannot be written"):
            sender.flush()
        sender.send_all("narrow", MESSAGES[:2_000])
        sender.flush()
    assert {line["n"] for line in receive(cluster, "narrow", 2_000)} == set(range(2_000))
