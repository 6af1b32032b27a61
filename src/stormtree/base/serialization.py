"""The format of model files and Redis chunks: a mark, a version, and compressed MessagePack."""

import os
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from typing import Any

import msgpack

from .errors import StormtreeError
from .migrations import FORMAT, upgrade_parts
from .packing import pack_array, unpack_array

_MAGIC = b"stormtree\n"
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
# Loading holds a model twice, once packed and once as arrays.
_MOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
_DAMAGE = (
    zstd.ZstdError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError,
    SyntaxError, MemoryError, RecursionError,
)  # fmt: skip


def serialize(value: Any) -> bytes:
    packed = msgpack.packb(value, default=pack_array)
    return _MAGIC + FORMAT.to_bytes(2) + zstd.compress(packed, options=_OPTIONS)


def deserialize(stored: bytes, place: str) -> Any:
    """The value, in today's format. `place` names it in errors."""
    if not stored.startswith(_MAGIC):
        raise StormtreeError(f"{place} is not a stormtree model")
    body = len(_MAGIC) + 2
    check_format(version := int.from_bytes(stored[len(_MAGIC) : body]), place)
    with refusing_damage(place):
        frame = memoryview(stored)[body:]
        if (size := zstd.get_frame_info(frame).decompressed_size or 0) > _MOST_BYTES:
            raise ValueError(f"it claims to hold {size >> 20:,} MB, more than memory has room for")
        reader = zstd.ZstdDecompressor()
        packed = reader.decompress(frame, max_length=size + 1)
        if not reader.eof:
            raise ValueError("its compressed data does not end where it should")
        return upgrade_parts(msgpack.unpackb(packed, object_hook=unpack_array), version)


def check_format(version: int, place: str) -> None:
    if version > FORMAT:
        raise StormtreeError(
            f"{place} has format {version}, and this stormtree reads up to {FORMAT}; upgrade it"
        )


@contextmanager
def refusing_damage(place: str) -> Iterator[None]:
    """Turn whatever goes wrong while a stored model is read into an error that names it."""
    try:
        yield
    except _DAMAGE as error:
        raise StormtreeError(f"{place} is cut short or damaged ({error})") from error
