"""Kafka's idempotent writes: a broker drops a batch whose sequence number it has already stored.

A leader may die after its followers have a batch, and before the writer hears of that.
"""

import struct
from collections import Counter
from queue import SimpleQueue
from typing import Any

from crc32c import crc32c
from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest

from .brokers import Brokers

# After these errors a broker no longer knows where the numbers stand, so they must start again.
LOST_TRACK = (
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
)
# Where a record batch has its checksum, the bytes that this covers, and its producer
_CHECKSUM_AT, _CHECKED_FROM, _PRODUCER_AT = 17, 21, 43


class Sequences:
    """A new producer id, and how many messages each partition has taken from it."""

    def __init__(self, brokers: Brokers) -> None:
        reply, fields = SimpleQueue[Any](), {"producer_id": -1, "producer_epoch": -1}
        request = InitProducerIdRequest(
            transactional_id=None, transaction_timeout_ms=0, max_version=4, **fields
        )
        brokers.send(request, None, reply.put)
        if isinstance(response := reply.get(), BaseException):
            raise response
        if response.error_code:
            raise errors.for_code(response.error_code)("no producer id")
        self._producer = response.producer_id, response.producer_epoch
        self.written = Counter[int]()

    def stamped(self, batch: bytes, partition: int) -> bytes:
        """The batch, numbered as the partition's next."""
        stamped, first = bytearray(batch), self.written[partition] % 2**31
        struct.pack_into(">qhi", stamped, _PRODUCER_AT, *self._producer, first)
        struct.pack_into(">I", stamped, _CHECKSUM_AT, crc32c(memoryview(stamped)[_CHECKED_FROM:]))
        return bytes(stamped)
