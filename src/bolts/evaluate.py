from dataclasses import replace
from typing import Any

from stormtree.base.packing import pack, unpack
from stormtree.jobs.serving.evaluation import Evaluation
from stormtree.jobs.serving.waiting import warm_up
from stormtree.redis.commit import FENCED
from stormtree.storm.tasks import OrderedBolt


class EvaluateBolt(OrderedBolt):
    """Joins late labels to their rows, and scores the answers of all ClassifyBolts.

    It emits the records that OutputBolt is to commit, each with the number of batches in it.
    """

    outputs = ("epoch", "batches", "payload")

    def prepare(self, conf: dict[str, Any]) -> None:
        self.model = replace(self.model, serving=self.model.serving.with_options(conf))
        warm_up()

    def start_over(self, record: dict[str, Any]) -> None:
        self._batches = 0
        self._evaluation: Any = None  # The old one gives back its memory first.
        if self.epoch != FENCED:
            self._evaluation = Evaluation(self.model, self.epoch, record)

    def advance(self) -> None:
        while (tup := self.next_batch()) is not None:
            self._evaluation.take(unpack(tup.values.payload))
            self._batches += 1
            self.ack(tup)
        if record := self._evaluation.checkpoint_if_due():
            self.emit([self.epoch, self._batches, pack(record)])
        elif (since := self._evaluation.uncommitted_since) and self.has_lost_tuples(since):
            self.end_epoch()
