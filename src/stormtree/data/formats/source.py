"""A file or a pipe as blocks of whole lines, uncompressed."""

import codecs
import lzma
import os
import sys
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import pyarrow as pa

from stormtree.base.errors import StormtreeError
from stormtree.base.writing import naming

from . import archives
from .options import ReadOptions

MAX_ROW_BYTES = 8 << 20
BLOCK_BYTES = 2 << 20
NOT_TEXT = "not UTF-8 text. Save it as such, or give --read encoding=cp1252, utf-16 or the like"

# No table packs this well, and what does would fill the disk.
MAX_PACKING, _ALWAYS_UNPACKED = 500, 256 << 20
_MAX_LAYERS = 4

_CODECS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": partial(pa.input_stream, compression="gzip"),
    b"(\xb5/\xfd": partial(pa.input_stream, compression="zstd"),
    b'\x04"M\x18': partial(pa.input_stream, compression="lz4"),
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY&SY" % n: partial(pa.input_stream, compression="bz2") for n in range(1, 10)},
}
_UNREADABLE = (
    *(OSError, UnicodeError, EOFError, NotImplementedError, pa.ArrowInvalid),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)


class Block(NamedTuple):
    text: bytes  # ends with a line end
    offset: int
    share: float  # of the file, read so far
    is_last: bool


class Source:
    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.name = self.path = str(path)
        self.options = options
        self.notes: list[str] = []  # which part of the file is read
        self.place: Callable[[int], str] = "line {}".format
        # What to open in turn, from the file inwards
        self._layers: list[Callable[[Any], Any]] = []
        if self.name == "-":
            self.name = "standard input"
            self._spool(cast(Any, sys.stdin.buffer).read1)  # `read` would hold a signal back.
        elif Path(path).is_fifo():
            with open(path, "rb", buffering=0) as pipe:
                self._spool(pipe.read)
        elif not Path(path).is_file():
            raise StormtreeError(f"{path}: no such file")
        with open(self.path, "rb") as file:
            self._most_bytes = max(MAX_PACKING * file.seek(0, os.SEEK_END), _ALWAYS_UNPACKED)
        try:
            for _ in range(_MAX_LAYERS + 1):
                if not (layer := self._next_layer()):
                    return
                self._layers.append(layer)
        except archives.ArchiveError as error:
            raise self.refusal(str(error)) from None
        except StormtreeError:
            raise
        except (*_UNREADABLE, ValueError) as error:
            raise self.refusal(f"cannot be unpacked, and may be cut short: {error}") from error
        raise self.refusal(f"is packed more than {_MAX_LAYERS} times")

    def start(self, size: int = 512, as_text: bool = False) -> bytes:
        with self._refusing_damage(), self._opened(as_text) as (stream, _):
            return stream.read(size)

    def unpacked_path(self) -> str:
        """The path of the uncompressed file, for a format that is read from its end."""
        if self._layers:
            with self._refusing_damage(), self._opened(as_text=False) as (stream, _):
                self._spool(stream.read, self._check_size)
        return self.path

    @contextmanager
    def replacement(self) -> Iterator[IO[bytes]]:
        """A temporary file to write, which is read in place of this one from then on."""
        copy = tempfile.NamedTemporaryFile(prefix="stormtree-")  # noqa: SIM115
        weakref.finalize(self, copy.close)  # at the latest when Python exits
        with naming(copy.name):
            yield copy
            copy.flush()
        self.path, self._layers = copy.name, []

    def pieces(self) -> Iterator[tuple[str, float]]:
        """The text, cut anywhere, for a format whose lines have no limit. Each has its share."""
        offset, decoder = 0, codecs.getincrementaldecoder("utf-8-sig")()
        with self._refusing_damage(lambda: offset), self._opened() as (stream, file):
            while data := stream.read(BLOCK_BYTES):
                try:
                    text = decoder.decode(data)
                except UnicodeDecodeError as error:
                    raise self.error(offset + error.start, NOT_TEXT) from None
                offset += len(data)
                if text:
                    yield text, file.tell() / file.size() if len(data) == BLOCK_BYTES else 1.0

    def blocks(self) -> Iterator[Block]:
        offset, rest = 0, b""
        with self._refusing_damage(lambda: offset), self._opened() as (stream, file):
            data = stream.read(BLOCK_BYTES)
            offset = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
            data = data[offset:]
            while data:
                share, more = file.tell() / max(file.size(), 1), stream.read(BLOCK_BYTES)
                if len(more) < BLOCK_BYTES:  # So that the last block holds the whole footer.
                    text = b"".join([rest, data, more])
                    yield Block(text if text.endswith(b"\n") else text + b"\n", offset, 1.0, True)
                    return
                if end := after_last_line(data, len(data) - 1):
                    text, rest = b"".join([rest, memoryview(data)[:end]]), b""
                    yield Block(text, offset, min(share, 1.0), False)
                    offset += len(text)
                rest, data = rest + data[end:], more
                if len(rest) > MAX_ROW_BYTES:
                    raise self.error(offset, f"a row is longer than {MAX_ROW_BYTES >> 20} MB")

    def decode(self, text: bytes, offset: int) -> str:
        try:
            return text.decode()
        except UnicodeDecodeError as error:
            raise self.error(offset + error.start, NOT_TEXT) from None

    def refusal(self, cause: str) -> StormtreeError:
        """An error about the whole file, such as "is empty"."""
        return StormtreeError(f"{self.name} {cause}")

    def error(self, offset: int, cause: str, lines_on: int = 0) -> StormtreeError:
        return StormtreeError(
            f"{self.name}, {self.place(self.line_at(offset) + lines_on)}: {cause}"
        )

    def line_at(self, offset: int, to_damage: bool = False) -> int:
        """The line at a byte offset. This rereads the file, so that only errors count lines."""
        line, last = 1, b""
        with suppress(*_UNREADABLE), self._opened() as (stream, _):
            # A read that meets damage returns nothing, so those near it are short.
            while data := stream.read(min(offset, BLOCK_BYTES) if offset > 0 else 32 * to_damage):
                line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                offset, last = offset - len(data), data[-1:]
        return line

    @contextmanager
    def _opened(self, as_text: bool = True) -> Iterator[tuple[Any, Any]]:
        with pa.OSFile(os.fsencode(self.path)) as file:
            stream = file
            for layer in self._layers:
                stream = layer(stream)
            encoding = self.options.encoding if as_text else "utf-8"
            yield (
                pa.transcoding_input_stream(pa.input_stream(stream, None), encoding, "utf-8"),
                file,
            )

    @contextmanager
    def _refusing_damage(self, good_bytes: Callable[[], int] = int) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            line = self.line_at(good_bytes(), to_damage=True)
            cause = f"cannot be read to its end: {error}"
            raise StormtreeError(f"{self.name}, line {line}: {cause}") from error

    def _next_layer(self) -> Callable[[Any], Any] | None:
        start = self.start()
        if archives.is_zip(start):
            sizes, open_member = archives.zip_sizes(self.unpacked_path()), archives.open_in_zip
            if archives.is_workbook(sizes):
                self._check_size(sum(sizes.values()))
                return None
        elif archives.is_tar(start):
            sizes, open_member = archives.tar_sizes(self.unpacked_path()), archives.open_in_tar
        else:
            return next((_CODECS[magic] for magic in _CODECS if start.startswith(magic)), None)
        member = archives.table_among(sizes, "" if self.notes else self.options.member)
        self._check_size(sizes[member])
        self.notes.append(f"member {member!r}")
        return partial(open_member, member)

    def _check_size(self, unpacked: int) -> None:
        if unpacked > self._most_bytes:
            raise self.refusal(f"unpacks to over {MAX_PACKING} times its size. Unpack it yourself")

    def _spool(self, read: Callable[[int], bytes], check: Callable[[int], Any] = int) -> None:
        """A pipe is kept in a file, since the schema and the rows are read in two passes."""
        with self.replacement() as copy:
            while data := read(BLOCK_BYTES):
                check(copy.tell() + copy.write(data))


def after_last_line(text: bytes, stop: int) -> int:
    """The offset after the last line end before `stop`, or 0 if there is none."""
    return text.rfind(b"\n", 0, stop) + 1 or text.rfind(b"\r", 0, stop) + 1
