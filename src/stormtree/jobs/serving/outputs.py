"""Where answers go: the predictions topic, a JSON Lines file or a SQL table."""

import fcntl
import mmap
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import orjson

from stormtree.base.errors import StormtreeError
from stormtree.jobs.codecs import Encoder, encoder_of
from stormtree.kafka.batches import Origin
from stormtree.kafka.sender import Sender
from stormtree.redis.models import StoredModel

from .answers import Answers, as_messages
from .destinations import KAFKA, VARIABLE, writing_to

_ANSWER_START = b'{"id":'


class Output(Protocol):
    def write(self, origin: Origin, answers: Answers) -> None: ...

    def flush(self) -> None:
        """Return only once all that was written is safe."""


class TopicOutput:
    def __init__(self, sender: Sender, topic: str, encode: Encoder | None) -> None:
        self._sender, self._topic, self._encode = sender, topic, encode

    def write(self, origin: Origin, answers: Answers) -> None:
        self._sender.send_all(self._topic, as_messages(origin, answers, self._encode))

    def flush(self) -> None:
        self._sender.flush()


class FileOutput:
    """Appends whole lines, in turn with any other process that does."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with writing_to(path, OSError):
            self._file = path.open("a+b", buffering=0)
        self._append(b"")

    def write(self, origin: Origin, answers: Answers) -> None:
        self._append(answers.text)

    def flush(self) -> None:
        with writing_to(self._path, OSError):
            os.fsync(self._file.fileno())

    def _append(self, lines: bytes) -> None:
        with writing_to(self._path, OSError):
            fcntl.flock(self._file, fcntl.LOCK_EX)
            try:
                self._repair_end()
                while lines:
                    lines = lines[self._file.write(lines) :]
            except OSError:
                self._repair_end()
                raise
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def _repair_end(self) -> None:
        """Remove an answer that a kill or a full disk has cut short. It will be written again."""
        end = self._file.seek(0, os.SEEK_END)
        if not end or os.pread(self._file.fileno(), 1, end - 1) == b"\n":
            return
        with mmap.mmap(self._file.fileno(), end, access=mmap.ACCESS_READ) as text:
            last = text[text.rfind(b"\n") + 1 :]
        if _is_torn_answer(last):
            self._file.truncate(end - len(last))
        else:
            self._file.write(b"\n")


def _is_torn_answer(line: bytes) -> bool:
    with suppress(orjson.JSONDecodeError):
        orjson.loads(line)
        return False
    return _ANSWER_START.startswith(line[: len(_ANSWER_START)])


def open_output(destination: str, model: StoredModel, sender: Sender) -> Output:
    if destination.startswith(VARIABLE):
        variable = destination.removeprefix(VARIABLE)
        if not (destination := os.environ.get(variable, "")):
            raise StormtreeError(f"the output is to be in ${variable}, which this host has not set")
    if destination == KAFKA:
        return TopicOutput(sender, model.topics["predictions"], encoder_of(model))
    if "://" in destination:
        from .sql import TableOutput  # SQLAlchemy is slow to import.

        return TableOutput(destination, f"{model.name}_predictions")
    return FileOutput(Path(destination))
