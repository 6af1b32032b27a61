"""Every use of kafka-python's private names. pyproject.toml caps its version for their sake."""

import mmap
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.net.transport import KafkaTCPTransport

FETCH_BYTES = 8 << 20


def receive_in_bulk() -> None:
    """kafka-python reads a socket 4 KB at a time, which is half of all that a spout costs."""
    in_pieces = KafkaTCPTransport._sock_recv

    def receive(transport: Any) -> Any:
        # `recv` would allocate this much on each call and free most of it, fragmenting the heap.
        if not hasattr(transport, "buffer"):
            transport.buffer = memoryview(mmap.mmap(-1, FETCH_BYTES, mmap.MAP_PRIVATE))
        with suppress(OSError):
            if size := transport._sock.recv_into(transport.buffer):
                return bytes(transport.buffer[:size]), None
        return in_pieces(transport)  # The original handles errors and a closed connection.

    KafkaTCPTransport._sock_recv = receive


def change_fetch_options(consumer: KafkaConsumer, options: Mapping[str, int]) -> None:
    consumer._fetcher.config.update(options)


def refresh_metadata(consumer: KafkaConsumer) -> None:
    """Fetch the metadata of the consumer's own topics. The public `topics` would fetch them all."""
    consumer._net.run(consumer._manager.wait_for, consumer._cluster.request_update(), 15_000)


def topic_id(consumer: KafkaConsumer, topic: str) -> str:
    """A topic that is deleted and made again has a new id. Brokers before 2.8 give none."""
    return str(consumer._cluster.topic_id(topic) or "")


def seek_checked(consumer: KafkaConsumer, part: TopicPartition, offset: int, epoch: int) -> None:
    """Like `seek`, but a poll raises if the log does not reach the offset in this leader epoch."""
    consumer._subscription.seek(part, OffsetAndMetadata(offset, "", epoch))


def append_to_open_batch(
    producer: KafkaProducer, part: TopicPartition, milliseconds: int, key: bytes, value: bytes
) -> Any:
    """Returns the future of the batch that took the message, or None if no batch has room."""
    with producer._accumulator._tp_lock(part):
        batches = producer._accumulator._batches[part]
        if batches and batches[-1].records.append(milliseconds, key, value):
            return batches[-1].produce_future
    return None


def stop_sending(producer: KafkaProducer) -> None:
    """The public `close` leaves the producer's thread running while anything is unsent."""
    producer._sender.force_close()
