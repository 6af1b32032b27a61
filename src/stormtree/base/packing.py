"""Nested values with arrays, as bytes: for the tuples between bolts, and for `serialization`."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import lz4.block
import msgpack
import numpy as np
import orjson
import xxhash

_NARROWED, _LONG_ROW = (np.float64, np.int32), 1_024
_POWERS = 10.0 ** np.arange(10)[:, None]


def pack(value: Any) -> bytes:
    """Storm copies a tuple a dozen times, so arrays take the smallest type that loses nothing."""
    return msgpack.packb(value, default=_pack_narrowly)


def pack_text(value: Any) -> bytes:
    """Like `pack`, but compressed, which pays for a value that is mostly text."""
    return pack({b"lz4": lz4.block.compress(pack(value), "fast", acceleration=4)})


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, object_hook=_unpack_parts)


def unpickle(learner: Any, packed: bytes, threads: int) -> Any:
    """Rebuild a learner whose `__reduce__` has packed its parts."""
    return learner.from_parts(unpack(packed), threads)


def digest(arrays: Iterable[np.ndarray]) -> str:
    hasher = xxhash.xxh3_128()
    for array in arrays:
        hasher.update(repr(array.shape).encode())
        hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def _pack_narrowly(array: Any) -> Any:
    if not isinstance(array, np.ndarray) or array.dtype not in _NARROWED or array.ndim > 2:
        return pack_array(array)
    if array.size < _LONG_ROW:
        return pack_array(array)
    lines = array if array.shape[-1] >= _LONG_ROW and array.ndim == 2 else [array.reshape(-1)]
    packed = list(map(_pack_line, lines))
    return {b"wide": array.dtype.str, b"shape": array.shape, b"lines": packed}


def _pack_line(line: np.ndarray) -> Any:
    with np.errstate(all="ignore"):
        for dtype in (np.int8, np.int16, np.float32)[: 2 + (line.itemsize == 8)]:
            if _fits(line[:: len(line) // 16], dtype) and _fits(line, dtype):
                return pack_array(line.astype(dtype))
        return (line.itemsize == 8 and _pack_decimals(line)) or pack_array(line)


def _pack_decimals(line: np.ndarray) -> Any:
    """Numbers that were read from text are mostly whole numbers over a power of ten."""
    sample = line[:: len(line) // 64]
    fits = (np.rint(sample * _POWERS) / _POWERS == sample).all(axis=1)
    if fits.any():
        power = float(_POWERS[fits.argmax(), 0])
        whole = np.rint(line * power).astype(np.int32)
        if (whole / power).tobytes() == line.tobytes():
            return {b"whole": _pack_line(whole), b"over": power}
    return None


def _fits(line: np.ndarray, dtype: type) -> bool:
    return line.astype(dtype).astype(line.dtype).tobytes() == line.tobytes()


def _unpack_parts(fields: dict[Any, Any]) -> Any:
    if b"lz4" in fields:
        return unpack(lz4.block.decompress(fields[b"lz4"]))
    if b"whole" in fields:
        return fields[b"whole"] / fields[b"over"]
    if b"wide" in fields:
        return np.concatenate(fields[b"lines"], dtype=fields[b"wide"], casting="unsafe").reshape(
            fields[b"shape"]
        )
    return unpack_array(fields)


def pack_array(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"cannot pack {type(array).__name__}")
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    # Keys in bytes cannot be mistaken for a user's column names, which are text.
    return {b"dtype": _describe(array.dtype), b"shape": array.shape, b"data": data}


def unpack_array(fields: dict[Any, Any]) -> Any:
    if b"dtype" not in fields:
        return fields
    data = bytearray(memoryview(fields[b"data"]))  # `bytearray` would take a number as a size.
    return np.frombuffer(data, _dtype(fields[b"dtype"])).reshape(fields[b"shape"])


@lru_cache
def _describe(dtype: np.dtype) -> bytes:
    return orjson.dumps(np.lib.format.dtype_to_descr(dtype))


@lru_cache  # numba keeps every record type that it meets, so equal ones must be one object.
def _dtype(description: bytes) -> np.dtype:
    fields = orjson.loads(description)
    return np.dtype(fields if isinstance(fields, str) else [tuple(field) for field in fields])
