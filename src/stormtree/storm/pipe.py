"""Python's end of the binary pipe to Storm."""

import faulthandler
import fcntl
import functools
import os
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

import msgpack
from pystorm.exceptions import StormWentAwayError

PIPE_BYTES = 2**19
MAX_PRINTED_BYTES = 2**14  # This much stray output is reported at a time.


class Pipe:
    """Takes over the standard streams, and stands in for pystorm's serializer.

    That serializer drops any message that it cannot encode, and refuses dicts with integer keys.
    """

    def __init__(self) -> None:
        self._input = os.dup(0)
        self.output_stream = open(os.dup(1), "wb")  # noqa: SIM115
        self._stderr = os.dup(2)
        self._write_lock = threading.Lock()
        self._unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=0)
        self._packer = msgpack.Packer(autoreset=False)
        self._chunk = memoryview(bytearray(PIPE_BYTES))
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            for descriptor in (0, 1):
                with suppress(OSError):  # Past the user's quota the pipe is only slower.
                    fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        # A print would corrupt stdout, and 64 KB would fill stderr, which Storm seldom reads.
        # Both go to a file instead, where writing never blocks, even from C code.
        self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._printed_lock = threading.Lock()
        self._reported_bytes = 0
        descriptor = self._printed.fileno()
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
        os.dup2(descriptor, 1)
        os.dup2(descriptor, 2)
        faulthandler.enable(self._stderr)

    def read_message(self) -> Any:
        while True:
            for message in self._unpacker:
                return message
            size = os.readv(self._input, [self._chunk])
            if not size:
                raise StormWentAwayError
            self._unpacker.feed(self._chunk[:size])

    def send_message(self, message: dict[str, Any]) -> None:
        try:
            with self._write_lock:
                self._packer.reset()
                self._packer.pack(message)
                self.output_stream.write(self._packer.getbuffer())
                self.output_stream.flush()
        except OSError as error:
            raise StormWentAwayError from error

    def take_printed(self) -> str:
        """The end of what was written to stdout and stderr since the last call."""
        sys.stdout.flush()
        descriptor = self._printed.fileno()
        with self._printed_lock:
            end = os.fstat(descriptor).st_size
            start = max(self._reported_bytes, end - MAX_PRINTED_BYTES)
            text = os.pread(descriptor, end - start, start)
            if skipped := start - self._reported_bytes:
                text = b"[%d bytes of output left out] %b" % (skipped, text)
            self._reported_bytes = end
            if end > 2**20:
                os.ftruncate(descriptor, 0)
                self._reported_bytes = 0
        return text.decode(errors="replace").strip()

    def write_fatal_error(self, text: str) -> None:
        """Storm adds the real stderr to the error that it reports for a process that ended."""
        os.write(self._stderr, text.encode(errors="replace")[-MAX_PRINTED_BYTES:])


@functools.cache
def open_pipe() -> Pipe:
    """The process's one pipe."""
    return Pipe()
