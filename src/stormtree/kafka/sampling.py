"""A topic's newest rows as a file, from which to infer a schema. The topic is only read."""

import time
from contextlib import closing, suppress
from typing import BinaryIO

import orjson

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.data import records

from . import clients

_MESSAGES, _ROWS, _SECONDS = 5_000, 20_000, 20


def write_sample(environment: Environment, topic: str, output: BinaryIO) -> None:
    """Lines that are no JSON objects are left out, as training will set them aside."""
    with closing(clients.consumer(environment)) as consumer, clients.explained(f"read {topic}"):
        partitions = clients.required_partitions(consumer, topic)
        first, last = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        consumer.assign(partitions)
        for part in partitions:
            consumer.seek(part, max(first[part], last[part] - _MESSAGES // len(partitions) - 1))
        rows, deadline = 0, time.monotonic() + _SECONDS
        while rows < _ROWS and time.monotonic() < deadline:
            if all(consumer.position(part) >= last[part] for part in partitions):
                break
            for _, fetched in sorted(consumer.poll(timeout_ms=200).items()):
                found = [row for record in fetched for row in _rows_in(record.value or b"")]
                output.writelines(orjson.dumps(row) + b"\n" for row in found)
                rows += len(found)
    if not rows:
        raise StormtreeError(f"topic {topic} holds no JSON object to look at; use --like FILE")


def _rows_in(message: bytes) -> list[records.Record]:
    with suppress(records.BadRecord):
        return [records.from_json(message)]
    rows = []
    for line in message.split(b"\n"):
        with suppress(records.BadRecord):
            rows.append(records.from_json(line))
    return rows
