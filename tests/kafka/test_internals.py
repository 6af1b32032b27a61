"""These fail when a kafka-python release drops or changes a private name that we use."""

import time
import uuid
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from kafka.net.transport import KafkaTCPTransport

from stormtree.base.environment import load_environment
from stormtree.kafka import clients, internals
from support import wait_until


@pytest.fixture
def part(cluster):
    topic = f"internals-{uuid.uuid4().hex}"
    clients.create_topics(load_environment(), [topic], 1)
    return TopicPartition(topic, 0)


def slow_producer():
    return clients.open_client(KafkaProducer, load_environment(), linger_ms=20_000)


def test_a_message_that_joins_an_open_batch_is_read_back_in_bulk(part, monkeypatch):
    with closing(slow_producer()) as producer:
        assert internals.append_to_open_batch(producer, part, 0, b"key", b"early") is None
        producer.send(part.topic, b"first", partition=0)
        now = int(time.time() * 1_000)
        future = internals.append_to_open_batch(producer, part, now, b"key", b"second")
        producer.flush()
        assert future.succeeded()
    original = KafkaTCPTransport._sock_recv
    monkeypatch.setattr(KafkaTCPTransport, "_sock_recv", original)  # This undoes the next line.
    internals.receive_in_bulk()
    bulk, transports = KafkaTCPTransport._sock_recv, []
    KafkaTCPTransport._sock_recv = lambda transport: transports.append(transport) or bulk(transport)
    with closing(clients.consumer(load_environment())) as consumer:
        consumer.assign([part])
        internals.refresh_metadata(consumer)
        internals.seek_checked(consumer, part, 1, -1)
        records = wait_until(lambda: consumer.poll(timeout_ms=200))[part]
        assert [record.value for record in records] == [b"second"]
        assert internals.topic_id(consumer, part.topic)
    assert transports and all(hasattr(transport, "buffer") for transport in transports)


def test_a_changed_fetch_option_reaches_the_broker(part):
    with closing(slow_producer()) as producer:
        producer.send(part.topic, b"only")
        producer.flush()
    with closing(clients.consumer(load_environment())) as consumer:
        internals.change_fetch_options(consumer, {"fetch_max_wait_ms": 20_000})
        consumer.assign([part])
        consumer.seek(part, 0)
        assert not consumer.poll(timeout_ms=1_500)


def test_a_stopped_producer_gives_up_what_it_has_not_sent(part):
    producer = slow_producer()
    future = producer.send(part.topic, b"unsent")
    internals.stop_sending(producer)
    with pytest.raises(KafkaError):
        future.get(timeout=10)
    assert future.is_done
    producer.close(timeout=0)
