"""A file or a pipe as blocks of whole lines, uncompressed."""

import codecs
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from stormtree.base.errors import StormtreeError

from .options import ReadOptions

MAX_ROW_BYTES = 8 << 20
BLOCK_BYTES = 2 << 20
NOT_TEXT = "not UTF-8 text. Save it as such, or give --read encoding=cp1252, utf-16 or the like"

_CODECS = {
    b"\x1f\x8b": "gzip",
    b"(\xb5/\xfd": "zstd",
    b'\x04"M\x18': "lz4",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}
_UNREADABLE = (OSError, UnicodeError, pa.ArrowInvalid)


class Block(NamedTuple):
    text: bytes  # ends with a line end
    offset: int
    share: float  # of the file, read so far
    is_last: bool


class Source:
    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.name = self.path = str(path)
        self.options = options
        if self.name == "-":
            self.name = "standard input"
            self._spool(sys.stdin.buffer)
        elif Path(path).is_fifo():
            with open(path, "rb") as pipe:
                self._spool(pipe)
        elif not Path(path).is_file():
            raise StormtreeError(f"{path}: no such file")
        with open(self.path, "rb") as file:
            start = file.read(10)
        self._codec = next((_CODECS[magic] for magic in _CODECS if start.startswith(magic)), None)

    def start(self) -> bytes:
        with self._refusing_damage(), self._opened(as_text=False) as (stream, _):
            return stream.read(16)

    def unpacked_path(self) -> str:
        """The path of the uncompressed file, for a format that is read from its end."""
        if self._codec:
            with self._opened(as_text=False) as (stream, _):
                self._spool(stream)
            self._codec = None
        return self.path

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
        return StormtreeError(f"{self.name}, line {self.line_at(offset) + lines_on}: {cause}")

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
            stream = pa.input_stream(file, self._codec)
            encoding = self.options.encoding if as_text else "utf-8"
            yield pa.transcoding_input_stream(stream, encoding, "utf-8"), file

    @contextmanager
    def _refusing_damage(self, good_bytes: Callable[[], int] = int) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            line = self.line_at(good_bytes(), to_damage=True)
            cause = f"cannot be read to its end: {error}"
            raise StormtreeError(f"{self.name}, line {line}: {cause}") from error

    def _spool(self, stream: Any) -> None:
        """A pipe is kept in a file, since the schema and the rows are read in two passes."""
        copy = tempfile.NamedTemporaryFile(prefix="stormtree-")  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.flush()
        self._copy, self.path = copy, copy.name


def after_last_line(text: bytes, stop: int) -> int:
    """The offset after the last line end before `stop`, or 0 if there is none."""
    return text.rfind(b"\n", 0, stop) + 1 or text.rfind(b"\r", 0, stop) + 1
