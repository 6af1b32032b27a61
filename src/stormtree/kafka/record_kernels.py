"""Kernels that read and write Kafka's record batches (message format 2).

The format is described at https://kafka.apache.org/documentation/#recordbatch. The bytes come from
the network, so unlike other kernels these check every length.
"""

import numpy as np

from stormtree.base.jit import inline, kernel, lean_kernel

# The columns of a table of batches. Its records lie between START and STOP.
START, STOP, BASE, LAST, EPOCH, MAGIC, FLAGS, FIRST_TIME, MAX_TIME, PRODUCER, COUNT = range(11)
# The columns of a table of records. KEY, VALUE and HEADERS are starts, and a size follows each.
OFFSET, TIME, KEY, VALUE, HEADERS, LINES, LEADER_EPOCH = 0, 1, 2, 4, 6, 8, 9
BATCH_COLUMNS, RECORD_COLUMNS = COUNT + 1, LEADER_EPOCH + 1

CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20  # the bits of FLAGS
DAMAGED = -1  # the MAGIC of a batch whose size or checksum is wrong
HEADER_BYTES, SMALLEST_RECORD = 61, 7
# A record takes at most this much besides its key, its value and its headers.
RECORD_OVERHEAD = 23
_PREFIX_BYTES, _MAGIC_AT, _CHECKSUM_AT, _CHECKED_FROM, _SMALLEST_BATCH = 12, 16, 17, 21, 26
_NEWLINE, _NULL, _WORD = 10, -1, 0xFFFFFFFF


def _crc_tables() -> np.ndarray:
    """For CRC-32C, eight bytes at a time."""
    tables = np.tile(np.arange(256, dtype=np.uint32), (8, 1))
    for _ in range(8):
        tables[0] = (tables[0] >> 1) ^ (tables[0] & 1) * np.uint32(0x82F63B78)
    for table in range(1, 8):
        tables[table] = (tables[table - 1] >> 8) ^ tables[0, tables[table - 1] & 0xFF]
    return tables


_CRC = _crc_tables()


@inline
def _byte(data: np.ndarray, at: int) -> int:
    return np.int64(data[np.uintp(at)])  # type: ignore[return-value]


@inline
def _crc32c(data: np.ndarray, at: int, stop: int) -> int:
    crc = _WORD
    while at + 8 <= stop:
        mixed = 0
        for place in range(8):
            letter = (_byte(data, at + place) ^ (crc >> 8 * place)) & 0xFF
            mixed ^= _CRC[7 - place, np.uintp(letter)]
        crc, at = mixed, at + 8
    for place in range(at, stop):
        crc = _CRC[0, np.uintp((crc ^ _byte(data, place)) & 0xFF)] ^ (crc >> 8)
    return crc ^ _WORD


@inline
def _integer(data: np.ndarray, at: int, size: int) -> int:
    """A signed big-endian integer."""
    number = (_byte(data, at) ^ 0x80) - 0x80
    for place in range(at + 1, at + size):
        number = number << 8 | _byte(data, place)
    return number


@inline
def _varint(data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """A zigzag integer and where it ends, which is past `stop` if it is cut short."""
    bits = shift = 0
    while at < stop and shift < 64:
        letter = _byte(data, at)
        bits, shift, at = bits | (letter & 0x7F) << shift, shift + 7, at + 1
        if letter < 0x80:
            return (bits >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(bits & 1), at
    return 0, stop + 1


@inline
def _copy(source: np.ndarray, start: int, size: int, target: np.ndarray, at: int) -> int:
    for place in range(size):
        target[np.uintp(at + place)] = source[np.uintp(start + place)]
    return at + max(size, 0)


@kernel
def find_batches(data: np.ndarray) -> np.ndarray:
    """The table of a fetch's whole batches. It ends early at one that is DAMAGED."""
    batches = np.empty((len(data) // _SMALLEST_BATCH + 1, BATCH_COLUMNS), np.int64)
    found = at = 0
    while at + _PREFIX_BYTES <= len(data):
        stop = at + _PREFIX_BYTES + _integer(data, at + 8, 4)
        if stop > len(data):
            break
        batch, found = batches[found], found + 1
        batch[:] = 0
        batch[BASE] = batch[LAST] = _integer(data, at, 8)
        magic = _byte(data, at + _MAGIC_AT) if stop >= at + _SMALLEST_BATCH else DAMAGED
        batch[MAGIC], batch[START], batch[STOP], batch[EPOCH] = magic, at, stop, _NULL
        if magic == 2 and stop >= at + HEADER_BYTES:
            checksum = _integer(data, at + _CHECKSUM_AT, 4) & _WORD
            if checksum != _crc32c(data, at + _CHECKED_FROM, stop):
                batch[MAGIC] = DAMAGED
            batch[START], batch[EPOCH] = at + HEADER_BYTES, _integer(data, at + 12, 4)
            batch[FLAGS] = _integer(data, at + 21, 2)
            batch[LAST] += _integer(data, at + 23, 4)
            batch[FIRST_TIME] = _integer(data, at + 27, 8)
            batch[MAX_TIME] = _integer(data, at + 35, 8)
            batch[PRODUCER], batch[COUNT] = _integer(data, at + 43, 8), _integer(data, at + 57, 4)
        elif magic >= 2:
            batch[MAGIC] = DAMAGED
        if batch[MAGIC] == DAMAGED:
            break
        at = stop
    return batches[:found].copy()


@lean_kernel
def find_records(data: np.ndarray, batches: np.ndarray, records: np.ndarray) -> int:
    """Fill in the table of uncompressed batches' records. Returns how many batches were sound."""
    found = 0
    for number in range(len(batches)):
        batch = batches[number]
        at = batch[START]
        for _ in range(batch[COUNT]):
            size, at = _varint(data, at, batch[STOP])
            if size <= 0 or size > batch[STOP] - at:
                return number
            record, found, stop = records[found], found + 1, at + size
            time, at = _varint(data, at + 1, stop)
            offset, at = _varint(data, at, stop)
            record[OFFSET], record[LEADER_EPOCH] = batch[BASE] + offset, batch[EPOCH]
            is_appended = batch[FLAGS] & APPEND_TIME
            record[TIME] = batch[MAX_TIME] if is_appended else batch[FIRST_TIME] + time
            for field in (KEY, VALUE):
                size, at = _varint(data, at, stop)
                if at >= stop or size >= stop - at:
                    return number
                record[field], record[field + 1] = at, max(size, _NULL)
                at += max(size, 0)
            record[HEADERS], record[HEADERS + 1] = at, stop - at if _byte(data, at) else _NULL
            breaks = np.int32(0)
            for place in range(record[VALUE], at):
                breaks = np.int32(breaks + (data[np.uintp(place)] == _NEWLINE))
            # A message in a Schema Registry's framing is one row, whatever bytes it has.
            record[LINES], at = 1 + breaks * (_byte(data, record[VALUE]) != 0), stop
        if at != batch[STOP]:
            return number
    return len(batches)


@lean_kernel
def gather(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, target: np.ndarray) -> None:
    """Copy byte strings to the target, with a line break after each."""
    at = 0
    for item in range(len(starts)):
        at = _copy(data, starts[item], sizes[item], target, at) + 1
        target[at - 1] = _NEWLINE


@inline
def _put_integer(target: np.ndarray, at: int, size: int, number: int) -> None:
    for place in range(size):
        target[at + place] = number >> 8 * (size - 1 - place) & 0xFF


@inline
def _put_varint(target: np.ndarray, at: int, number: int) -> int:
    bits = number << 1 ^ number >> 63
    while bits >= 0x80:
        target[at], bits, at = bits & 0x7F | 0x80, bits >> 7, at + 1
    target[at] = bits
    return at + 1


@inline
def _varint_size(number: int) -> int:
    return 1 + (number >= 1 << 6) + (number >= 1 << 13) + (number >= 1 << 20) + (number >= 1 << 27)


@lean_kernel
def write_batch(data: np.ndarray, fields: np.ndarray, time: int, target: np.ndarray) -> int:
    """Write one uncompressed batch, and return its size.

    For each record, `fields` has the start in `data` and the size of its key, value and headers.
    """
    at = HEADER_BYTES
    for number in range(len(fields)):
        record = fields[number]
        size = 2 + _varint_size(number) + max(record[5], 1)
        for field in (0, 2):
            size += _varint_size(record[field + 1]) + max(record[field + 1], 0)
        at = _put_varint(target, at, size)
        target[at] = target[at + 1] = 0  # no attributes, and the batch's own time
        at = _put_varint(target, at + 2, number)
        for field in (0, 2):
            at = _put_varint(target, at, record[field + 1])
            at = _copy(data, record[field], record[field + 1], target, at)
        target[at] = 0  # the number of headers, if there are none
        at = max(_copy(data, record[4], record[5], target, at), at + 1)
    target[:HEADER_BYTES] = 0
    target[12:16] = target[43:57] = 0xFF  # no leader epoch, producer or sequence number
    target[_MAGIC_AT] = 2
    _put_integer(target, 8, 4, at - _PREFIX_BYTES)
    _put_integer(target, 23, 4, len(fields) - 1)
    _put_integer(target, 27, 8, time)
    _put_integer(target, 35, 8, time)
    _put_integer(target, 57, 4, len(fields))
    _put_integer(target, _CHECKSUM_AT, 4, _crc32c(target, _CHECKED_FROM, at))
    return at


@lean_kernel
def murmur2(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, hashes: np.ndarray) -> None:
    """The hash by which Kafka's Java client chooses a key's partition."""
    factor = 0x5BD1E995
    for item in range(len(starts)):
        at, stop = starts[item], starts[item] + max(sizes[item], 0)
        state = 0x9747B28C ^ (stop - at)
        while at < stop:
            word = 0
            for place in range(min(stop - at, 4)):
                word |= _byte(data, at + place) << 8 * place
            if at + 4 <= stop:
                word = word * factor & _WORD
                state = (state * factor ^ (word ^ word >> 24) * factor) & _WORD
            else:
                state = (state ^ word) * factor & _WORD
            at += 4
        state = (state ^ state >> 13) * factor & _WORD
        hashes[item] = (state ^ state >> 15) & 0x7FFFFFFF
