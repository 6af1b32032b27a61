"""The spout's reader against a real Kafka."""

from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition

from kafka_clients import send
from stormtree.transport.clients import create_topics
from stormtree.transport.reading import TopicReader
from support import wait_until


def read(cluster, topic, offsets, count):
    warnings, batches = [], []
    reader = TopicReader(cluster.environment, topic, warnings.append)
    reader.seek(offsets)

    def enough():
        batches.extend(reader.poll(100))
        return sum(len(batch.messages) for batch in batches) >= count

    wait_until(enough, interval=0)
    return batches, warnings


def test_every_codec_and_partition_is_read_in_bounded_batches(cluster):
    create_topics(cluster.environment, ["codecs"], partitions=3)
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        send(cluster, "codecs", [codec.encode() * 100_000] * 5, compression_type=codec)
    batches, _ = read(cluster, "codecs", {}, 20)
    messages = [message for batch in batches for message in batch.messages]
    assert sorted(messages) == sorted(codec.encode() * 100_000 for codec in codecs * 5)
    assert max(sum(map(len, batch.messages)) for batch in batches) < 2 << 20
    assert all(batch.origin.end == batch.origin.offsets[-1] + 1 for batch in batches)


def test_offsets_that_are_gone_are_reported(cluster):
    create_topics(cluster.environment, ["gaps"], partitions=1)
    send(cluster, "gaps", [b"%d" % number for number in range(10)])
    with closing(KafkaAdminClient(bootstrap_servers=cluster.kafka)) as admin:
        admin.delete_records({TopicPartition("gaps", 0): 6})
    for saved, cause in [(2, "expired unread"), (50, "may have been lost")]:
        (batch,), (warning,) = read(cluster, "gaps", {"gaps:0": saved}, 4)
        assert batch.messages == [b"6", b"7", b"8", b"9"]
        assert cause in warning
