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
from stormtree.kafka.writing import TopicWriter
from stormtree.redis.models import StoredModel

from .answers import Written, as_messages
from .destinations import KAFKA, VARIABLE, writing_to
from .predictions import id_name


class Output(Protocol):
    def write(self, batch: Written) -> None:
        """Write a batch that has answers."""

    def flush(self) -> None:
        """Return only once all that was written is safe."""


class TopicOutput:
    def __init__(self, writer: TopicWriter, encode: Encoder | None) -> None:
        self._writer, self._encode = writer, encode

    def write(self, batch: Written) -> None:
        messages, partitions = as_messages(batch, self._encode)
        self._writer.write(messages, batch.origin.topic, partitions)

    def flush(self) -> None:
        """Each write waits for Kafka."""


class FileOutput:
    """Appends whole lines, in turn with any other process that does."""

    def __init__(self, path: Path, id_name: str = "id") -> None:
        self._path, self._answer_start = path, b"{%b:" % orjson.dumps(id_name)
        with writing_to(path, OSError):
            self._file = path.open("a+b", buffering=0)
        self._append(b"")

    def write(self, batch: Written) -> None:
        assert batch.answers
        self._append(batch.answers.text)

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
        if _is_torn_answer(last, self._answer_start):
            self._file.truncate(end - len(last))
        else:
            self._file.write(b"\n")


def _is_torn_answer(line: bytes, start: bytes) -> bool:
    with suppress(orjson.JSONDecodeError):
        orjson.loads(line)
        return False
    return start.startswith(line[: len(start)])


def open_output(destination: str, model: StoredModel) -> Output:
    if destination.startswith(VARIABLE):
        variable = destination.removeprefix(VARIABLE)
        if not (destination := os.environ.get(variable, "")):
            raise StormtreeError(f"the output is to be in ${variable}, which this host has not set")
    if destination == KAFKA:
        return TopicOutput(
            TopicWriter(model.environment, model.topics["predictions"]), encoder_of(model)
        )
    if "://" in destination:
        from .sql import TableOutput  # SQLAlchemy is slow to import.

        return TableOutput(destination, f"{model.name}_predictions", id_name(model.schema))
    return FileOutput(Path(destination), id_name(model.schema))
