"""Where answers go: the predictions topic, a JSON Lines file or a SQL table."""

import os
from pathlib import Path
from typing import Protocol

from stormtree.errors import StormtreeError
from stormtree.store.models import StoredModel
from stormtree.transport.answers import Answers, as_messages
from stormtree.transport.batches import Origin
from stormtree.transport.clients import Sender
from stormtree.transport.destinations import KAFKA, VARIABLE


class Output(Protocol):
    def write(self, origin: Origin, answers: Answers) -> None: ...

    def flush(self) -> None:
        """Return only once all that was written is safe."""


class TopicOutput:
    def __init__(self, sender: Sender, topic: str) -> None:
        self._sender, self._topic = sender, topic

    def write(self, origin: Origin, answers: Answers) -> None:
        for key, value in as_messages(origin, answers):
            self._sender.send(self._topic, value, key)

    def flush(self) -> None:
        self._sender.flush()


class FileOutput:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        if self._file.tell():
            self._file.seek(-1, os.SEEK_END)
            if self._file.read(1) != b"\n":  # A line that was cut short must not spoil the next.
                self._file.write(b"\n")

    def write(self, origin: Origin, answers: Answers) -> None:
        self._file.write(b"".join(text + b"\n" for text in answers.texts))
        self._file.flush()

    def flush(self) -> None:
        os.fsync(self._file.fileno())


def open_output(destination: str, model: StoredModel, sender: Sender) -> Output:
    if destination.startswith(VARIABLE):
        variable = destination.removeprefix(VARIABLE)
        if not (destination := os.environ.get(variable, "")):
            raise StormtreeError(f"the output is to be in ${variable}, which this host has not set")
    if destination == KAFKA:
        return TopicOutput(sender, model.topics["predictions"])
    if "://" in destination:
        from stormtree.transport.sql import TableOutput  # SQLAlchemy is large

        return TableOutput(destination, f"{model.name}_predictions")
    return FileOutput(Path(destination))
