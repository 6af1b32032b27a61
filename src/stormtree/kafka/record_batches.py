"""Kafka's record batches, read into arrays and written from them, with no object per message."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from kafka import codec
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatch

from stormtree.base import folders
from stormtree.data.message_columns import ByteStrings, Messages

from . import record_kernels as kernels
from .record_kernels import (
    BASE,
    CODEC,
    CONTROL,
    COUNT,
    DAMAGED,
    EPOCH,
    FLAGS,
    HEADER_BYTES,
    HEADERS,
    KEY,
    LAST,
    MAGIC,
    OFFSET,
    PRODUCER,
    RECORD_COLUMNS,
    START,
    STOP,
    TIME,
    TRANSACTIONAL,
    VALUE,
)

_DECOMPRESS = bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode


class Records(NamedTuple):
    data: bytes
    table: np.ndarray  # a row for each record, with the columns of `record_kernels`

    @classmethod
    def joined(cls, parts: Sequence[Records]) -> Records:
        """The records of all parts, with only the bytes that they need."""
        if len(parts) == 1:
            return parts[0]
        table, pieces, shifts, size = np.concatenate([part.table for part in parts]), [], [], 0
        for data, own in parts:
            start, stop = own[0, KEY], own[-1, HEADERS] + max(own[-1, HEADERS + 1], 0)
            pieces.append(memoryview(data)[start:stop])
            shifts.append(size - start)
            size += stop - start
        shift = np.repeat(shifts, [len(part.table) for part in parts])
        for field in (KEY, VALUE, HEADERS):
            table[:, field] += shift
        return cls(b"".join(pieces), table)

    def messages(self) -> Messages:
        table = self.table
        fields = (gathered(self.data, *table[:, at : at + 2].T) for at in (VALUE, KEY, HEADERS))
        values, keys, headers = fields
        return Messages(values, keys, headers, table[:, TIME].copy())


class Fetched:
    """One partition's part of a fetch. It is decompressed bit by bit, since that takes memory.

    `end` is the offset that follows its last whole batch, with that batch's leader epoch.
    """

    def __init__(
        self, source: str, data: bytes, aborted: Iterable[tuple[int, int]], offset: int
    ) -> None:
        """`aborted` has the first offset and the producer of each transaction that was aborted."""
        self._source, self._offset = source, offset
        batches = kernels.find_batches(np.frombuffer(data, np.uint8))
        if len(batches) and batches[-1, MAGIC] == DAMAGED:
            if len(batches) == 1:  # Otherwise the next fetch starts with it.
                raise self._damage(offset, "its checksum or its size is wrong")
            batches = batches[:-1]
        unread = batches[:, LAST] >= offset
        self.data, self._batches = data, batches[unread]
        self._is_wanted = _is_committed(batches, sorted(aborted))[unread]
        self.end = (int(batches[-1, LAST]) + 1, int(batches[-1, EPOCH])) if self else (offset, -1)
        sizes = batches[:, STOP] - batches[:, START] + HEADER_BYTES
        self.largest_batch = int(sizes.max(initial=0))

    def __bool__(self) -> bool:
        return bool(len(self._batches))

    def decode(self, most_bytes: int) -> Records:
        """The next batches' records. It stops at the batch that passes `most_bytes`."""
        data, batches, taken = self.data, self._batches[self._is_wanted], len(self._batches)
        if (batches[:, FLAGS] & CODEC).any() or (batches[:, MAGIC] < 2).any():
            data, batches = self._decompressed(batches, most_bytes)
            taken = int(np.flatnonzero(self._is_wanted)[len(batches) - 1]) + 1
        room = (batches[:, STOP] - batches[:, START]) // kernels.SMALLEST_RECORD
        if len(wrong := batches[(batches[:, COUNT] < 0) | (batches[:, COUNT] > room)]):
            raise self._damage(wrong[0, BASE], "it cannot hold as many records as it says")
        table = np.empty((batches[:, COUNT].sum(), RECORD_COLUMNS), np.int64)
        sound = kernels.find_records(np.frombuffer(data, np.uint8), batches, table)
        if sound < len(batches):
            raise self._damage(batches[sound, BASE], "its records do not fit their sizes")
        table = table[table[:, OFFSET].searchsorted(self._offset) :]
        self._batches, self._is_wanted = self._batches[taken:], self._is_wanted[taken:]
        return Records(data, table)

    def _decompressed(self, batches: np.ndarray, most_bytes: int) -> tuple[bytes, np.ndarray]:
        bodies, size = list[bytes](), 0
        for batch in batches:
            start, stop, base, _, _, magic, flags = batch[: FLAGS + 1].tolist()
            try:
                if magic < 2:
                    bodies.append(_upgraded(self.data[start:stop], magic, batch))
                else:
                    bodies.append(_DECOMPRESS[flags & CODEC](self.data[start:stop]))
            except Exception as error:  # Each codec has errors of its own.
                raise self._damage(base, f"it cannot be unpacked: {error!r}") from error
            batch[START], batch[STOP] = size, (size := size + len(bodies[-1]))
            if size > most_bytes:
                break
        return b"".join(bodies), batches[: len(bodies)]

    def _damage(self, offset: int, cause: str) -> CorruptRecordError:
        return CorruptRecordError(f"the batch at {self._source}:{offset} is damaged: {cause}")


def _is_committed(batches: np.ndarray, aborted: list[tuple[int, int]]) -> np.ndarray:
    """Which batches hold messages. A control batch holds none, and ends a transaction."""
    wanted, aborting, known = batches[:, FLAGS] & CONTROL == 0, set[int](), 0
    for index in np.flatnonzero(batches[:, FLAGS] & TRANSACTIONAL).tolist() if aborted else ():
        while known < len(aborted) and aborted[known][0] <= batches[index, LAST]:
            aborting.add(aborted[known][1])
            known += 1
        if not wanted[index]:
            aborting.discard(batches[index, PRODUCER])
        elif batches[index, PRODUCER] in aborting:
            wanted[index] = False
    return wanted


def _upgraded(data: bytes, magic: int, batch: np.ndarray) -> bytes:
    """A topic may still hold batches from before Kafka 0.11. This also fills in their `batch`."""
    old = LegacyRecordBatch(data, magic)
    if not old.validate_crc():
        raise ValueError("wrong checksum")
    records, builder = list(old), DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**31 - 1)
    for record in records:
        offset = record.offset - records[0].offset
        builder.append(offset, record.timestamp or 0, record.key, record.value, [])
    batch[[BASE, kernels.FIRST_TIME, COUNT]] = (
        records[0].offset,
        records[0].timestamp or 0,
        len(records),
    )
    return bytes(builder.build()[HEADER_BYTES:])


def gathered(data: bytes, starts: np.ndarray, sizes: np.ndarray) -> ByteStrings:
    if sizes.max(initial=-1) < 0:
        return ByteStrings.nulls(len(sizes))
    sizes = sizes.astype(np.int32)
    target = np.empty(int(np.maximum(sizes, 0).sum()) + len(sizes), np.uint8)
    kernels.gather(np.frombuffer(data, np.uint8), starts.astype(np.int64), sizes, target)
    return ByteStrings(target.tobytes(), sizes)


def taken(strings: ByteStrings, indices: np.ndarray | slice) -> ByteStrings:
    return gathered(strings.data, strings.spans()[indices, 0], strings.sizes[indices])


def key_hashes(keys: ByteStrings) -> np.ndarray:
    hashes, starts = np.empty(len(keys.sizes), np.int32), keys.spans()[:, 0].astype(np.int64)
    kernels.murmur2(np.frombuffer(keys.data, np.uint8), starts, keys.sizes, hashes)
    return hashes


class BatchEncoder:
    """Writes any of some messages as a record batch. `sizes` has the most that each may take."""

    def __init__(self, messages: Messages) -> None:
        columns = messages.keys, messages.values, messages.headers
        self._data = np.frombuffer(b"".join(column.data for column in columns), np.uint8)
        self._fields, start = np.empty((messages.size, 6), np.int64), 0
        self.sizes = np.full(messages.size, kernels.RECORD_OVERHEAD + len(columns))
        for at, column in enumerate(columns):
            self._fields[:, 2 * at] = column.spans()[:, 0] + start
            self._fields[:, 2 * at + 1] = column.sizes
            self.sizes += column.sizes
            start += len(column.data)

    def encode(self, indices: np.ndarray, milliseconds: int) -> bytes:
        target = np.empty(HEADER_BYTES + self.sizes[indices].sum(), np.uint8)
        size = kernels.write_batch(self._data, self._fields.take(indices, 0), milliseconds, target)
        return target[:size].tobytes()


def warm_up(writing: bool) -> None:
    with folders.compiling("record batches"):
        if writing:
            messages = Messages.of([b""], [b""])
            BatchEncoder(messages).encode(np.arange(1), 0)
            key_hashes(messages.keys)
        else:
            builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1_000)
            builder.append(0, 0, b"", b"", [])
            Fetched("", bytes(builder.build()), (), 0).decode(1)
        gathered(b"", np.zeros(1), np.zeros(1))
