"""Filling topics quickly, and the plain kafka-python loops that the cluster is compared with."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import batched, cycle, islice, repeat

import confluent_kafka
import numpy as np
import orjson
import pyarrow as pa
from kafka import KafkaConsumer, TopicPartition

from benchmarks import river_peer


def json_lines(table: pa.Table, rows: int) -> Iterator[bytes]:
    """The table's rows, repeated as often as needed."""
    batches = table.to_batches(10_000)
    return islice(cycle(orjson.dumps(row) for batch in batches for row in batch.to_pylist()), rows)


def fill(
    kafka: str,
    topic: str,
    lines: Iterator[bytes],
    rows_per_message: int = 1,
    keys: Iterator[bytes] | None = None,
    times: Iterator[int] | None = None,
) -> None:
    producer = confluent_kafka.Producer({"bootstrap.servers": kafka, "enable.idempotence": True})
    messages = (
        lines
        if rows_per_message == 1
        else map(b"\n".join, batched(lines, rows_per_message, strict=False))
    )
    sent = 0
    for message, key, timestamp in zip(
        messages, keys or repeat(None), times or repeat(0), strict=False
    ):
        producer.produce(topic, message, key, timestamp=timestamp)
        if (sent := sent + len(message)) > 2_000_000:
            sent = producer.flush()
    producer.flush()


def consuming_rate(
    kafka: str, topic: str, messages: int, use: Callable[[bytes], object] | None = None
) -> float:
    """Messages a second through kafka-python, from the first one's arrival."""
    with closing(KafkaConsumer(bootstrap_servers=kafka, max_poll_records=10_000)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        while not consumer.poll(timeout_ms=1_000, max_records=1):
            pass
        start, taken = time.perf_counter(), 0
        while taken < messages - 1:
            for records in consumer.poll(timeout_ms=1_000).values():
                taken += len(records)
                for record in records if use else ():
                    use(record.value)
        return taken / (time.perf_counter() - start)


def river_loop_rate(kafka: str, topic: str, schema: pa.Schema, rows: int) -> float:
    """What a Python user would write: each row is predicted, then learned."""
    tree, target = river_peer.adaptive_tree(schema), schema.names[-1]

    def learn(message: bytes) -> None:
        row = json.loads(message)
        label = row.pop(target)
        tree.predict_one(row)
        tree.learn_one(row, label)

    return consuming_rate(kafka, topic, rows, learn)


def answer_delays(
    kafka: str, topics: dict[str, str], table: pa.Table, rate: int, seconds: int
) -> np.ndarray:
    """Send one-row messages at a steady rate. Returns each one's seconds from due to answered."""
    rows = rate * seconds
    lines = list(json_lines(table.slice(0, 50_000), rows))
    producer = confluent_kafka.Producer({"bootstrap.servers": kafka, "linger.ms": 5})
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": kafka, "group.id": "benchmark", "enable.auto.commit": False}
    )
    answers = confluent_kafka.TopicPartition(topics["predictions"], 0)
    answers.offset = consumer.get_watermark_offsets(answers)[1]
    consumer.assign([answers])
    consumer.poll(1)
    answered, sent, start = np.full(rows, np.nan), 0, time.perf_counter()
    while np.isnan(answered[-1]) and time.perf_counter() < start + 10 * seconds:
        due = min(int((time.perf_counter() - start) * rate), rows)
        for row in range(sent, due):
            producer.produce(topics["classify"], b'{"id":%d,%s' % (row, lines[row][1:]))
        sent = due
        producer.poll(0)
        ids = [orjson.loads(message.value())["id"] for message in consumer.consume(10_000, 0.01)]
        answered[ids] = time.perf_counter() - start
    consumer.close()
    return np.nan_to_num(answered - np.arange(rows) / rate, nan=np.inf)
