import time
from typing import Any

from stormtree.pht.orders import deal
from stormtree.store.tuning import created_tuning, read_tuning
from stormtree.storm.jobs import ModelSpout

_POLL_SECONDS = 0.5


class AttAllocateSpout(ModelSpout):
    """Reads the live settings, and deals the attributes to the first Pnum ParallelBolts.

    It says the same again and again, so that a PHTBolt which has restarted soon knows too.
    """

    outputs = ("tuning", "hands")
    holds_work = False

    def prepare(self, conf: dict[str, Any]) -> None:
        self._tuning = self.model.record(self.job).get("tuning") or created_tuning(self.model)
        self._tasks = len(self.task_ids("parallel"))

    def next_tuple(self) -> None:
        self._tuning = read_tuning(self.model, self._tuning)
        pnum = self._tuning["Pnum"]
        hands = deal(len(self.model.schema.features), min(pnum["value"], self._tasks))
        pnum["in_use"] = len(hands)
        self.emit([self._tuning, hands + [[]] * (self._tasks - len(hands))])
        with self.waiting():  # It has no acks to hold up.
            time.sleep(_POLL_SECONDS)
