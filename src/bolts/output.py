import time
from typing import Any

from stormtree.packing import unpack
from stormtree.storm.jobs import OrderedBolt
from stormtree.transport.answers import Answers
from stormtree.transport.batches import Origin
from stormtree.transport.clients import Sender
from stormtree.transport.destinations import destination
from stormtree.transport.outputs import open_output

_COMMIT_SECONDS = 1.0


class OutputBolt(OrderedBolt):
    """Writes the answers and rejections and, once they are safe, commits their offsets."""

    commits = True

    def prepare(self, conf: dict[str, Any]) -> None:
        self._sender = Sender(self.environment)
        self._output = open_output(destination(conf), self.model, self._sender)
        self._next_commit = 0.0

    def start_over(self, record: dict[str, Any]) -> None:
        self._record: dict[str, Any] = {"offsets": {}} | record
        self._uncommitted = False

    def advance(self) -> None:
        while (tup := self.next_batch()) is not None:
            batch = unpack(tup.values.payload)
            origin = Origin(*batch["origin"])
            self._output.write(origin, Answers(*batch["answers"]))
            for key, value in origin.rejections(batch["rejections"]):
                self._sender.send(self.model.topics["rejected"], value, key)
            self._record["offsets"] |= origin.position
            self._record["totals"], self._uncommitted = batch["totals"], True
            self.ack(tup)
        if self._uncommitted and time.monotonic() >= self._next_commit:
            self._output.flush()
            self._sender.flush()
            self.ledger.commit(self.epoch, self._record)  # If refused, the next epoch repeats it.
            self._uncommitted, self._next_commit = False, time.monotonic() + _COMMIT_SECONDS
