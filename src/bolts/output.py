from typing import Any

from stormtree.base.migrations import upgrade_topics
from stormtree.base.packing import unpack
from stormtree.jobs.serving.answers import Written
from stormtree.jobs.serving.destinations import destination
from stormtree.jobs.serving.outputs import open_output
from stormtree.jobs.serving.record import chunks_in, joined_messages
from stormtree.kafka.clients import create_topics
from stormtree.kafka.sender import Sender
from stormtree.redis.commit import FENCED
from stormtree.storm.tasks import OrderedBolt


class OutputBolt(OrderedBolt):
    """Writes the answers and rejections, commits once they are safe, and sends on joined rows."""

    commits = True

    def prepare(self, conf: dict[str, Any]) -> None:
        self._sender = Sender(self.environment)
        self._output = open_output(destination(conf), self.model)
        joined = [self.model.joined_topic]
        upgrade_topics(self.model.format, lambda: create_topics(self.environment, joined, 1))

    def start_over(self, record: dict[str, Any]) -> None:
        self._written = 0
        self._checkpoint: Any = None
        if self.epoch != FENCED:
            self._send_joined(record)

    def process(self, tup: Any) -> None:
        if tup.component != "evaluate":
            super().process(tup)
            return
        self.ack(tup)
        if tup.values.epoch > self.epoch:
            self.follow()
        if tup.values.epoch == self.epoch:
            self._checkpoint = tup.values
            self.advance()

    def advance(self) -> None:
        while (tup := self.next_batch()) is not None:
            self._write(Written.from_parts(unpack(tup.values.payload)))
            self._written += 1
            self.ack(tup)
        if self._checkpoint and self._written >= self._checkpoint.batches:
            record, self._checkpoint = unpack(self._checkpoint.payload), None
            self._commit(record)

    def _write(self, batch: Written) -> None:
        if batch.answers and batch.answers.text:
            self._output.write(batch)
        for key, value in batch.origin.rejections(batch.rejections):
            self._sender.send(self.model.topics["rejected"], value, key)

    def _commit(self, record: dict[str, Any]) -> None:
        self._output.flush()
        self._sender.flush()
        # If it is refused, the next epoch repeats the work.
        if self.lease.commit(self.epoch, record, chunks_in(record)):
            self._send_joined(record)

    def _send_joined(self, record: dict[str, Any]) -> None:
        """The next commit flushes these rows before it deletes their chunk, so none is lost."""
        for message in joined_messages(self.model, record):
            self._sender.send(self.model.joined_topic, message)
