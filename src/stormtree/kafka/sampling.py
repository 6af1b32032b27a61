"""Looks at a topic's newest messages: to infer a schema, or to show recent rejections."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, BinaryIO

import orjson

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.data import records
from stormtree.data.registered.declarations import Declarations
from stormtree.data.registered.decoder import FramedDecoder, header

from . import clients
from .registry import Registry

_SAMPLE_MESSAGES, _SAMPLE_ROWS, _SAMPLE_SECONDS = 5_000, 20_000, 20
_REJECTIONS_SECONDS = 3
_NO_REGISTRY = (
    "its messages are in a Schema Registry's framing: give --registry URL, or an --env that has "
    "stormtree.registry"
)


def write_sample(environment: Environment, topic: str, output: BinaryIO) -> Declarations:
    """Write the newest rows as JSON Lines, and leave out the messages that are not rows.

    A last line names every column of their registered schemas, since a row may lack some.
    """
    sample = _Sample(environment)
    with closing(clients.consumer(environment)) as consumer, clients.explained(f"read {topic}"):
        partitions = clients.required_partitions(consumer, topic)
        each = _SAMPLE_MESSAGES // len(partitions) + 1
        for fetched in _fetch_newest(consumer, partitions, each, _SAMPLE_SECONDS):
            found = [row for record in fetched for row in sample.rows_in(record.value or b"")]
            output.writelines(records.dumps(row) + b"\n" for row in found)
            if sample.rows >= _SAMPLE_ROWS:
                break
    if not sample.rows and not sample.reason:
        sample.declare_latest(f"{topic}-value")
    if blank := sample.declarations.blank_row():
        output.write(records.dumps(blank) + b"\n")
    elif not sample.rows:
        cause = f" ({sample.reason})" if sample.reason else ""
        raise StormtreeError(f"topic {topic} holds no row to look at{cause}; use --like FILE")
    return sample.declarations


class _Sample:
    def __init__(self, environment: Environment) -> None:
        self._registry = Registry(environment) if environment.registry else None
        self._decoder = FramedDecoder(self._registry.schema) if self._registry else None
        self._openings: set[bytes] = set()
        self.declarations, self.rows = Declarations(), 0
        self.reason = ""  # why the last framed message was left out

    def rows_in(self, message: bytes) -> list[records.Record]:
        found = self._framed(message) if message[:1] == b"\0" else _rows_in(message)
        self.rows += len(found)
        return found

    def declare_latest(self, subject: str) -> None:
        if self._registry and self._decoder and (number := self._registry.latest_id(subject)):
            try:
                self.declarations.add(*self._decoder.columns(header(number)))
            except records.BadRecord as error:
                self.reason = str(error)

    def _framed(self, message: bytes) -> list[records.Record]:
        if self._decoder is None:
            self.reason = _NO_REGISTRY
            return []
        try:
            row = records.from_json(self._decoder.as_json(message))
            if (opening := self._decoder.opening(message)) not in self._openings:
                self.declarations.add(*self._decoder.columns(opening))
                self._openings.add(opening)
        except records.BadRecord as error:
            self.reason = str(error)
            return []
        return [row]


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
