import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from stormtree.data.files import DataFile
from stormtree.data.matching import require_columns
from stormtree.data.message_columns import Messages
from stormtree.jobs.feeding import lines_of
from stormtree.kafka.batches import Batch, Origin, position_key
from stormtree.storm.tasks import BatchSpout
from stormtree.storm.topology import FILE_OPTION

READ_OPTION = "stormtree.read"
_BATCH_ROWS = 4_000


class FileSpout(BatchSpout):
    """Reads a file in place of Kafka. Each row is a message, and its offset is its number."""

    def prepare(self, conf: dict[str, Any]) -> None:
        self._file = DataFile(conf[FILE_OPTION], conf.get(READ_OPTION, {}))
        require_columns(self._file.reader, self.model.schema)

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._rest = self._batches_from(offsets.get(position_key(self._file.name, 0), 0))

    def read(self) -> Iterable[Batch]:
        if not (batches := list(islice(self._rest, 1))):
            with self.waiting():
                time.sleep(0.1)
        return batches

    def _batches_from(self, first: int) -> Iterator[Batch]:
        for chunk in self._file.chunks(self.model.schema):
            end = chunk.start + chunk.length
            lines = lines_of(chunk, self.model.schema, self.model.form) if end > first else []
            for start in range(max(first, chunk.start), end, _BATCH_ROWS):
                stop = min(start + _BATCH_ROWS, end)
                messages = Messages.of(lines[start - chunk.start : stop - chunk.start])
                yield Batch(Origin.of_range(self._file.name, start, stop), messages)
