"""These fail when a kafka-python release drops or changes a private name that we use."""

import uuid
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from kafka.net.transport import KafkaTCPTransport
from kafka.protocol.metadata import MetadataRequest

from stormtree.base.environment import load_environment
from stormtree.kafka import clients, internals
from stormtree.kafka.brokers import Brokers, is_passing
from support import wait_until


@pytest.fixture
def part(cluster):
    topic = f"internals-{uuid.uuid4().hex}"
    clients.create_topics(load_environment(), [topic], 1)
    return TopicPartition(topic, 0)


def slow_producer():
    return clients.open_client(KafkaProducer, load_environment(), linger_ms=20_000)


def test_a_request_of_our_own_is_answered_in_bulk(part, monkeypatch):
    original = KafkaTCPTransport._sock_recv
    monkeypatch.setattr(KafkaTCPTransport, "_sock_recv", original)  # This undoes the next line.
    internals.receive_in_bulk()
    bulk, transports = KafkaTCPTransport._sock_recv, []
    KafkaTCPTransport._sock_recv = lambda transport: transports.append(transport) or bulk(transport)
    with closing(Brokers(load_environment())) as brokers:
        assert brokers.described([part.topic, "absent"]).keys() == {part.topic}
        brokers.send(MetadataRequest(topics=[]), 12345, (replies := []).append)
        assert is_passing(wait_until(lambda: replies)[0])
    assert transports and all(hasattr(transport, "buffer") for transport in transports)


def test_a_stopped_producer_gives_up_what_it_has_not_sent(part):
    producer = slow_producer()
    future = producer.send(part.topic, b"unsent")
    internals.stop_sending(producer)
    with pytest.raises(KafkaError):
        future.get(timeout=10)
    assert future.is_done
    producer.close(timeout=0)
