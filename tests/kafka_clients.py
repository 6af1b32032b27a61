"""Ordinary Kafka clients, as a user would write them."""

import json
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer

from support import wait_until


def send(cluster, topic, messages, **options):
    """A message is a dict, or bytes to be sent as they are."""
    with closing(
        KafkaProducer(bootstrap_servers=cluster.kafka, linger_ms=20, **options)
    ) as producer:
        for message in messages:
            value = json.dumps(message).encode() if isinstance(message, dict) else message
            producer.send(topic, value, key=b"k" if value is None else None)
        producer.flush()


def receive(cluster, topic, count):
    """The lines of a topic's first `count` keys. Delivery is at least once, with the same key."""
    found = {}
    consumer = KafkaConsumer(topic, bootstrap_servers=cluster.kafka, auto_offset_reset="earliest")

    def enough():
        for records in consumer.poll(timeout_ms=500).values():
            for record in records:
                found.setdefault(
                    record.key, [json.loads(line) for line in record.value.splitlines()]
                )
        return len(found) >= count

    with closing(consumer):
        wait_until(enough, timeout=120, interval=0, what=f"{count} messages on {topic}")
    return [line for lines in found.values() for line in lines]
