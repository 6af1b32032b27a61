"""Reading the end of a model's rejected topic."""

import time
from contextlib import closing, suppress
from typing import Any

import orjson
from kafka.errors import KafkaError

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError

from . import clients

_PATIENCE_SECONDS = 3.0


def recent_rejections(environment: Environment, topic: str, most: int = 20) -> list[dict[str, Any]]:
    """Newest first, each with its `time`. One that was delivered twice is given once."""
    found: dict[bytes, dict[str, Any]] = {}
    try:
        with closing(clients.consumer(environment)) as consumer:
            records = _last_records(consumer, topic, most)
    except KafkaError as error:
        raise StormtreeError(f"Kafka topic {topic} cannot be read: {error}") from error
    for record in sorted(records, key=lambda record: (record.timestamp, record.offset))[::-1]:
        with suppress(orjson.JSONDecodeError, TypeError):  # Anyone may write to a topic.
            rejection = orjson.loads(record.value) | {"time": record.timestamp / 1_000}
            found.setdefault(record.key, rejection)
    return list(found.values())[:most]


def _last_records(consumer: Any, topic: str, most: int) -> list[Any]:
    if not (partitions := clients.partitions_of(consumer, topic)):
        return []
    consumer.assign(partitions)
    first, last = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    for part in partitions:
        consumer.seek(part, max(first[part], last[part] - most))
    records, deadline = [], time.monotonic() + _PATIENCE_SECONDS
    while any(consumer.position(p) < last[p] for p in partitions) and time.monotonic() < deadline:
        records += [record for some in consumer.poll(timeout_ms=200).values() for record in some]
    return records
