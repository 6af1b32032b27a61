"""The spout's reader against a real Kafka."""

import os
from contextlib import closing

import psutil
from kafka import KafkaAdminClient, TopicPartition

from kafka_clients import send
from stormtree.base import folders
from stormtree.cluster import processes, status, up
from stormtree.kafka.clients import create_topics
from stormtree.kafka.reading import TopicReader
from support import wait_until


class Reading:
    def __init__(self, cluster, topic, offsets):
        self.warnings = []
        self._reader = TopicReader(
            cluster.environment, [topic, "not.made.yet"], 10, self.warnings.append
        )
        self._reader.seek(offsets)

    def take(self, count):
        batches = []

        def enough():
            batches.extend(self._reader.poll(100))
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
    early = Reading(cluster, "cut", saved)  # while the log is still shorter than it was
    send(cluster, "cut", more := [b"1", b"2", b"3", b"4"])
    for reading in (early, Reading(cluster, "cut", saved), running):
        assert messages_of(reading.take(5)) == new + more
        assert "Reading goes on from 2" in reading.warnings[-1]
