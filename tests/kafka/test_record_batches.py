"""Our reading and writing of record batches, against kafka-python's own."""

import os
import random
import struct
from contextlib import suppress
from types import SimpleNamespace

import crc32c
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.partitioner import murmur2
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from stormtree.data.message_columns import ByteStrings
from stormtree.kafka.record_batches import BatchEncoder, Fetched, key_hashes
from stormtree.kafka.record_kernels import APPEND_TIME, CONTROL, LINES, OFFSET

ROUNDS = int(os.environ.get("STORMTREE_FUZZ_ROUNDS", 80))

field = st.none() | st.binary(max_size=9) | st.sampled_from([b"row\n" * 40, b"x" * 9_000])
headers = st.lists(st.tuples(st.text(max_size=4), field), max_size=2)
# The gap before it, which compaction leaves, and its timestamp, key, value and headers
record = st.tuples(st.integers(0, 70), st.integers(0, 2**42), field, field, headers)
batch = st.tuples(
    st.sampled_from(["plain", "appended", "in a transaction", "commit", "abort", "old"]),
    st.integers(0, 4),  # the codec
    st.integers(1, 2),  # the producer
    st.lists(record, max_size=4),
    st.integers(0, 2),  # how many records compaction has removed from its end
)


def with_checksum(data):
    data[17:21] = crc32c.crc32c(bytes(data[21:])).to_bytes(4)
    return data


def log_of(batches):
    """The bytes of a partition, its end, and each aborted transaction's start, producer and end."""
    log, offset, opened, aborted = b"", 0, {}, []
    for kind, codec, producer, records, removed in batches:
        if kind == "old":
            builder = LegacyRecordBatchBuilder(1, 0, 1 << 20)
            for _, time, key, value, _ in records:
                builder.append(offset, time, key, value)
                offset += 1
            log += builder.build()
            continue
        is_marker = kind in ("commit", "abort")
        if is_marker:
            codec, removed = 0, 0
            records = [(0, 1, struct.pack(">hh", 0, kind == "commit"), b"\0" * 6, [])]
            if (first := opened.pop(producer, None)) is not None and kind == "abort":
                aborted.append((first, producer, offset))
        elif kind == "in a transaction":
            opened.setdefault(producer, offset)
        is_transactional = is_marker or kind == "in a transaction"
        writer = (producer, 0, 0) if is_transactional else (-1, -1, -1)
        builder = DefaultRecordBatchBuilder(2, codec, is_transactional, *writer, 1 << 20)
        last = -1
        for gap, *fields in records:
            builder.append(last := last + 1 + gap, *fields)
        data, last = builder.build(), max(last + removed, 0)
        data[22] |= CONTROL * is_marker | APPEND_TIME * (kind == "appended")
        data[:8], data[23:27] = offset.to_bytes(8), last.to_bytes(4)
        log, offset = log + with_checksum(data), offset + last + 1
    return bytes(log), offset, aborted


def read_by_kafka_python(data, aborted, offset):
    listed = [SimpleNamespace(first_offset=first, producer_id=who) for first, who in aborted]
    part = Fetcher.PartitionRecords(
        offset, TopicPartition("t", 0), MemoryRecords(data), None, None, True, 1, listed
    )
    return [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in part.take()]


def read_by_kernels(data, aborted, offset, most_bytes):
    """The headers are only copied, so they are read by writing them out for kafka-python."""
    fetched, found = Fetched("t:0", data, aborted, offset), []
    while fetched:
        records = fetched.decode(most_bytes)
        if not len(records.table):
            continue
        messages = records.messages()
        written = BatchEncoder(messages).encode(np.arange(messages.size), 7)
        again = read_by_kafka_python(written, [], 0)
        assert [record[:2] for record in again] == [(at, 7) for at in range(messages.size)]
        places = zip(records.table[:, OFFSET], messages.timestamps, strict=True)
        found += [(*place, *record[2:]) for place, record in zip(places, again, strict=True)]
        for lines, value in zip(records.table[:, LINES], messages.values.items(), strict=True):
            assert lines == 1 + (value.count(b"\n") if value and value[0] else 0)
    return found, fetched.end[0]


@settings(max_examples=250)
@given(st.lists(batch, max_size=8), st.integers(0, 100), st.integers(0, 80), st.integers(0, 500))
def test_a_fetch_is_read_as_kafka_python_reads_it(batches, offset, cut, most_bytes):
    log, end, transactions = log_of(batches)
    data = log[: max(len(log) - cut, 0)]
    aborted = [(first, producer) for first, producer, _ in transactions]
    found, reached = read_by_kernels(data, aborted, offset, most_bytes)
    assert found == read_by_kafka_python(data, aborted, offset)
    rest, reached = read_by_kernels(log, aborted, reached, most_bytes)
    assert found + rest == read_by_kafka_python(log, aborted, offset)
    assert reached == max(end, offset)


@pytest.mark.parametrize("codec", [0, 1])
@pytest.mark.parametrize("magic", [0, 1])
def test_batches_from_before_kafka_0_11_are_read(magic, codec):
    builder = LegacyRecordBatchBuilder(magic, codec, 1 << 20)
    for number in range(3):
        builder.append(number, 5 + number, b"k", b"%d" % number * 99)
    data = builder.build()
    if codec:
        data[:8] = (2).to_bytes(8)  # A broker gives the wrapper its last record's offset.
    expected = [(n, (5 + n) * magic, b"k", b"%d" % n * 99, []) for n in (1, 2)]
    assert read_by_kernels(bytes(data), [], 1, 1) == (expected, 3)


def test_the_batches_before_a_damaged_one_are_read_and_then_it_is_named():
    log, *_ = log_of([("plain", 0, 1, [(0, 1, None, b"row", [])], 0)] * 2)
    damaged = log[:-2] + b"??"
    assert read_by_kernels(damaged, [], 0, 1)[1] == 1
    with pytest.raises(CorruptRecordError, match="t:0:1 is damaged"):
        Fetched("t:0", damaged[len(log) // 2 :], [], 1)


def test_a_mangled_batch_is_refused_or_read_within_its_bytes():
    """With NUMBA_BOUNDSCHECK=1, a stray index raises. Most get a valid checksum, to get further."""
    rng, outcomes = random.Random(0), set()
    records = [(n, n, b"k" * n, b"value\n" * 9 * n, [("h", b"1")] * (n % 2)) for n in range(4)]
    sound = [log_of([("plain", codec, 1, records, 0)])[0] for codec in (0, 0, 0, 0, 1, 2, 3, 4)]
    for _ in range(25 * ROUNDS):
        data = bytearray(rng.choice(sound))
        for _ in range(rng.choice([1, 1, 2, 6])):
            at = rng.randrange(len(data) + 1)
            junk = rng.choice([b"", b"\0", b"\1", b"\x7f", b"\xff" * 11, rng.randbytes(1)])
            data[at : at + rng.choice([1, 1, len(junk), 30, 999])] = junk
        if len(data) > 21 and rng.random() < 0.9:
            data[8:12] = (len(data) - 12).to_bytes(4)
            with_checksum(data)
        outcome = "refused"
        with suppress(CorruptRecordError):
            fetched = Fetched("t:0", bytes(data), [(0, 1)], 0)
            while fetched:
                messages = (found := fetched.decode(1)).messages()
                assert len(messages.values.data) + len(messages.keys.data) <= len(found.data)
                outcome = "read"
        outcomes.add(outcome)
    assert outcomes == {"read", "refused"}


@given(st.lists(st.binary(max_size=21)))
def test_a_key_has_the_hash_that_kafka_s_clients_give_it(keys):
    assert key_hashes(ByteStrings.of(keys)).tolist() == [murmur2(key) % 2**31 for key in keys]
