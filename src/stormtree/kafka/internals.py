"""Every use of kafka-python's private names. pyproject.toml caps its version for their sake."""

import mmap
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.net.transport import KafkaTCPTransport

FETCH_BYTES = 8 << 20
_REQUEST_MS = 15_000


def receive_in_bulk() -> None:
    """kafka-python reads a socket 4 KB at a time, which would be most of what a spout costs."""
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


def send_request(consumer: KafkaConsumer, request: Any, broker: int | None) -> Any:
    """Returns the future of the response."""
    manager = consumer._manager
    if broker is not None and manager.cluster.broker_metadata(broker) is None:
        manager.cluster.request_update()
    return manager.call_soon(manager.send, request, broker, _REQUEST_MS)


def stop_sending(producer: KafkaProducer) -> None:
    """The public `close` leaves the producer's thread running while anything is unsent."""
    producer._sender.force_close()
