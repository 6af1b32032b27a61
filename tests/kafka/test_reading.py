"""The spout's reader against a real Kafka."""

import json
import os
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from kafka_clients import send
from merged import merged_one_by_one
from stored import store
from stormtree import PHTClassifier
from stormtree.base import folders
from stormtree.cli.creating import set_up
from stormtree.cluster import processes, status, up
from stormtree.jobs.status import gather_status
from stormtree.kafka import fetching
from stormtree.kafka.backlog import read_backlog
from stormtree.kafka.clients import consumer, create_topics
from stormtree.kafka.progress import progress
from stormtree.kafka.reading import TopicReader
from stormtree.kafka.record_batches import warm_up
from stormtree.redis.lifecycle import delete
from stormtree.web.overview import Overview
from stormtree.web.prometheus import exposition
from support import mixed_table, wait_until

OPEN = []


@pytest.fixture(autouse=True)
def close_readers():
    yield
    while OPEN:
        OPEN.pop().close()


class Reading:
    def __init__(self, cluster, topic, offsets, hold=0):
        self.warnings = []
        self._reader = TopicReader(
            cluster.environment, [topic, "not.made.yet"], 10, self.warnings.append, hold
        )
        self._reader.seek(offsets)
        OPEN.append(self._reader)

    @property
    def offsets(self):
        return self._reader.offsets

    def take(self, count):
        batches = []

        def enough():
            batches.extend(batch for batch in self._reader.poll(100) if batch.messages.size)
            return sum(batch.messages.size for batch in batches) >= count

        wait_until(enough, interval=0)
        return batches


def read(cluster, topic, offsets, count):
    reading = Reading(cluster, topic, offsets)
    return reading.take(count), reading.warnings


def messages_of(batches):
    return [message for batch in batches for message in batch.messages.values.items()]


def test_every_codec_and_partition_is_read_in_bounded_batches(cluster):
    create_topics(cluster.environment, ["codecs"], partitions=3)
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        send(cluster, "codecs", [codec.encode() * 100_000] * 5, compression_type=codec)
    batches, _ = read(cluster, "codecs", {}, 20)
    messages = [message for batch in batches for message in batch.messages.values.items()]
    assert sorted(messages) == sorted(codec.encode() * 100_000 for codec in codecs * 5)
    assert max(len(batch.messages.values.data) for batch in batches) < 5 << 20


def send_timed(cluster, topic, messages, **options):
    """Each message is a partition, a timestamp and a value."""
    with closing(KafkaProducer(bootstrap_servers=cluster.kafka, linger_ms=50, **options)) as sender:
        for partition, timestamp, value in messages:
            sender.send(topic, value, partition=partition, timestamp_ms=timestamp)
        sender.flush()


def test_a_backlog_has_one_order_from_whichever_commit_it_is_read(cluster, monkeypatch):
    monkeypatch.setattr("stormtree.kafka.merging._SHARED_BYTES", 1)
    monkeypatch.setattr("stormtree.kafka.reading._BATCH_BYTES", 300_000)
    create_topics(cluster.environment, ["merged"], partitions=5)
    rng, now = np.random.default_rng(0), int(time.time() * 1_000)
    partitions = rng.choice(4, 3_000, p=[0.7, 0.2, 0.09, 0.01]).tolist()  # The last stays empty.
    times = (now + np.arange(3_000) // 9 + rng.integers(0, 4, 3_000)).tolist()
    values = [b"%d" % n + b" " * 1_500 * (p == 1) for n, p in enumerate(partitions)]
    sent = list(zip(partitions, times, values, strict=True))
    send_timed(cluster, "merged", sent, batch_size=100_000)
    expected = [value for *_, value in merged_one_by_one(sent)]
    batches, _ = read(cluster, "merged", {}, 3_000)
    assert messages_of(batches) == expected and len(batches) > 4
    offsets, done = {}, 0
    for batch in batches[:3]:
        offsets, done = offsets | batch.origin.position, done + batch.messages.size
        assert messages_of(read(cluster, "merged", offsets, 3_000 - done)[0]) == expected[done:]
    ends = [("merged", number, partitions[:2_000].count(number)) for number in range(4)]
    built = [found[0] for found in read_backlog(cluster.environment, ends, 1) if found]
    assert messages_of(built) == [value for *_, value in merged_one_by_one(sent[:2_000])]


def test_a_backlog_on_256_partitions_takes_bounded_memory(cluster):
    create_topics(cluster.environment, ["wide"], partitions=256)
    now, filling = int(time.time() * 1_000), b" " * 100_000
    # The partitions follow each other in time, so all but one must wait. They hold 256 MB.
    sent = [(n // 10, now - n // 10 * 10 + n % 10, b"%5d" % n + filling) for n in range(2_560)]
    send_timed(cluster, "wide", sent, compression_type="lz4")
    expected = [int(value[:5]) for *_, value in sorted(sent, key=lambda message: message[1])]
    reading, found = Reading(cluster, "wide", {}), []
    warm_up(writing=False)
    sizes = [psutil.Process().memory_info().rss]
    while len(found) < len(sent):
        found += (int(value[:5]) for value in messages_of(reading.take(1)))
        sizes.append(psutil.Process().memory_info().rss)
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        admin.delete_topics(["wide"])
    assert found == expected
    assert max(sizes) - sizes[0] < 100 << 20


def test_a_quiet_partition_holds_back_only_briefly_and_a_new_one_is_taken_up(cluster, monkeypatch):
    monkeypatch.setattr(fetching, "_DESCRIBE_SECONDS", 0.3)
    create_topics(cluster.environment, ["live"], partitions=3)
    reading, now = Reading(cluster, "live", {}, hold=0.3), int(time.time() * 1_000)
    send_timed(cluster, "live", [(0, now, b"a"), (1, now + 60_000, b"b")])
    assert messages_of(reading.take(2)) == [b"a", b"b"]
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        admin.create_partitions({"live": 4})
        wait_until(lambda: len(admin.describe_topics(["live"])[0]["partitions"]) == 4)
    send_timed(cluster, "live", [(3, now - 5, b"c")])
    assert messages_of(reading.take(1)) == [b"c"]


def test_aborted_messages_are_left_out_and_leave_no_lag(cluster):
    create_topics(cluster.environment, ["aborted"], partitions=1)
    options = {"bootstrap_servers": cluster.kafka, "transactional_id": "shop"}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        for value in (b"no", b"yes", b"no"):
            producer.begin_transaction()
            producer.send("aborted", value).get()
            producer.commit_transaction() if value == b"yes" else producer.abort_transaction()
    reading = Reading(cluster, "aborted", {})
    assert messages_of(reading.take(1)) == [b"yes"]
    wait_until(lambda: not reading.take(0) and reading.offsets["aborted:0"] == 6)
    with closing(consumer(cluster.environment)) as client:
        assert progress(client, "aborted", reading.offsets) == (0, 0)


def test_what_expires_before_the_first_commit_is_a_problem_and_is_counted_once(cluster):
    def expire(partition, offset):
        with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
            admin.delete_records({TopicPartition(topic, partition): offset})

    def lost():
        status = gather_status(model, list)
        return status["messages_lost"], [text for text in status["problems"] if topic in text]

    delete(model := store(cluster, PHTClassifier().fit(*mixed_table(10)), learned=False))
    create_topics(cluster.environment, [topic := model.topics["train"]], partitions=2)
    send_timed(cluster, topic, [(number % 2, None, b"{}") for number in range(20)])
    expire(0, 2)  # These were gone before there was a model.
    set_up(model)
    assert lost() == (0, [])
    expire(0, 5), expire(1, 4)
    assert lost() == (7, [f"{topic} has lost 7 messages, which expired unread."])
    offsets = model.record("training")["offsets"]
    for _ in range(2):  # The first epoch ends before its commit.
        reading = Reading(cluster, topic, offsets)
        assert len(messages_of(reading.take(11))) == 11
    model.client.hset(model.key("training"), "record", json.dumps({"offsets": reading.offsets}))
    assert lost() == (7, reading.warnings[-1:])
    metrics = exposition({"m": Overview.of(model)})
    assert f'stormtree_kafka_messages_lost_total{{model="m",topic="{topic}"}} 7' in metrics


def test_a_message_with_too_many_lines_becomes_its_reason(cluster):
    create_topics(cluster.environment, ["lines"], partitions=1)
    send(cluster, "lines", [b"{}\n" * 300_000, b"{}"])
    (batch,), _ = read(cluster, "lines", {}, 2)
    assert batch.messages.refused == [(0, "300,001 lines; the limit is 186,413")]


def test_batches_leave_room_for_the_probabilities_of_many_classes(cluster):
    create_topics(cluster.environment, ["classes"], partitions=1)
    send(cluster, "classes", [b"{}\n" * 1_999 + b"{}"] * 5 + [b"{}\n" * 3_000])
    reading = Reading(cluster, "classes", {})
    reading._reader.classes["classes"] = 1_000
    batches = reading.take(6)
    assert [batch.messages.size for batch in batches] == [1] * 6
    assert batches[-1].messages.refused == [(0, "3,001 lines; the limit is 2,073")]


def test_offsets_that_are_gone_are_reported(cluster):
    create_topics(cluster.environment, ["gaps"], partitions=1)
    send(cluster, "gaps", [b"%d" % number for number in range(10)])
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        admin.delete_records({TopicPartition("gaps", 0): 6})
    for saved, cause in [(2, "expired unread"), (50, "may have been lost")]:
        (batch,), (warning,) = read(cluster, "gaps", {"gaps:0": saved}, 4)
        assert messages_of([batch]) == [b"6", b"7", b"8", b"9"]
        assert cause in warning


def test_a_topic_made_anew_is_read_from_its_start_though_it_is_longer(cluster):
    create_topics(cluster.environment, ["anew"], partitions=1)
    send(cluster, "anew", [b"old"] * 3)
    running = Reading(cluster, "anew", {})
    saved = running.take(3)[-1].origin.position
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        admin.delete_topics(["anew"])
        wait_until(lambda: "anew" not in admin.list_topics())
    create_topics(cluster.environment, ["anew"], partitions=1)
    send(cluster, "anew", new := [b"%d" % number for number in range(5)])
    for reading in (Reading(cluster, "anew", saved), running):
        assert messages_of(reading.take(5)) == new
        assert "made anew" in reading.warnings[0]


def test_messages_that_take_the_offsets_of_lost_ones_are_read_once(cluster):
    create_topics(cluster.environment, ["cut"], partitions=1)
    send(cluster, "cut", [b"kept"] * 2)
    (log,) = folders.data().glob("kafka/topics/cut-0/*.log")
    kept = log.stat().st_size
    send(cluster, "cut", [b"lost"] * 3)
    running = Reading(cluster, "cut", {})
    saved = running.take(5)[-1].origin.position
    broker = psutil.Process(status()["daemons"]["kafka"]["pid"])
    broker.kill()
    wait_until(lambda: not processes.is_alive(broker))
    os.truncate(log, kept)
    up()
    send(cluster, "cut", new := [b"0"])
    early = Reading(cluster, "cut", saved)
    assert messages_of(early.take(1)) == new  # The log is still shorter than it was.
    send(cluster, "cut", more := [b"1", b"2", b"3", b"4"])
    for reading in (early, Reading(cluster, "cut", saved), running):
        expected = more if reading is early else new + more
        assert messages_of(reading.take(len(expected))) == expected
        assert "Reading goes on from 2" in reading.warnings[-1]
