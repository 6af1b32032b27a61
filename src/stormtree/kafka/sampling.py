"""Looks at a topic's newest messages: to infer a schema, or to show recent rejections."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, BinaryIO

import orjson

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.data import records

from . import clients

_SAMPLE_MESSAGES, _SAMPLE_ROWS, _SAMPLE_SECONDS = 5_000, 20_000, 20
_REJECTIONS_SECONDS = 3


def write_sample(environment: Environment, topic: str, output: BinaryIO) -> None:
    """Write the newest rows as JSON Lines. Lines that are not JSON objects are left out."""
    rows = 0
    with closing(clients.consumer(environment)) as consumer, clients.explained(f"read {topic}"):
        partitions = clients.required_partitions(consumer, topic)
        each = _SAMPLE_MESSAGES // len(partitions) + 1
        for fetched in _fetch_newest(consumer, partitions, each, _SAMPLE_SECONDS):
            found = [row for record in fetched for row in _rows_in(record.value or b"")]
            output.writelines(orjson.dumps(row) + b"\n" for row in found)
            if (rows := rows + len(found)) >= _SAMPLE_ROWS:
                break
    if not rows:
        raise StormtreeError(f"topic {topic} holds no JSON object to look at; use --like FILE")


def recent_rejections(environment: Environment, topic: str, most: int = 20) -> list[dict[str, Any]]:
    """The newest come first, each with its `time`. One that was delivered twice is given once."""
    with closing(clients.consumer(environment)) as consumer, clients.explained(f"read {topic}"):
        partitions = clients.partitions_of(consumer, topic)
        fetches = _fetch_newest(consumer, partitions, most, _REJECTIONS_SECONDS)
        newest = [record for fetched in fetches for record in fetched] if partitions else []
    found: dict[bytes, dict[str, Any]] = {}
    for record in sorted(newest, key=lambda record: (record.timestamp, record.offset))[::-1]:
        with suppress(orjson.JSONDecodeError, TypeError):  # Anyone may write to a topic.
            rejection = orjson.loads(record.value) | {"time": record.timestamp / 1_000}
            found.setdefault(record.key, rejection)
    return list(found.values())[:most]


def _fetch_newest(consumer: Any, partitions: list[Any], each: int, seconds: int) -> Iterator[list]:
    """Yield the last `each` records of every partition, a fetch at a time."""
    consumer.assign(partitions)
    first, last = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    for part in partitions:
        consumer.seek(part, max(first[part], last[part] - each))
    deadline = time.monotonic() + seconds
    while any(consumer.position(p) < last[p] for p in partitions) and time.monotonic() < deadline:
        fetched = sorted(consumer.poll(timeout_ms=200).items())
        yield [record for _, some in fetched for record in some]


def _rows_in(message: bytes) -> list[records.Record]:
    with suppress(records.BadRecord):
        return [records.from_json(message)]
    rows = []
    for line in message.split(b"\n"):
        with suppress(records.BadRecord):
            rows.append(records.from_json(line))
    return rows
