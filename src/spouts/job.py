import time
from collections.abc import Iterable, Mapping
from typing import Any

from stormtree.data.messages import warm_up
from stormtree.jobs.training.build_input import Batches, read_job
from stormtree.kafka import record_batches
from stormtree.kafka.internals import receive_in_bulk
from stormtree.redis.builds import next_job
from stormtree.storm.tasks import BatchSpout

_IDLE_SECONDS = 0.2
# Typed batches are large, and reading is faster than appending them to lists.
_MOST_IN_FLIGHT = 4


class JobSpout(BatchSpout):
    """Takes the next job and reads its rows. An epoch is one attempt at one job."""

    def prepare(self, conf: dict[str, Any]) -> None:
        receive_in_bulk()
        warm_up()
        record_batches.warm_up(writing=False)

    def seek(self, offsets: Mapping[str, int]) -> None:
        # After a job has ended, no other is read until SprintBolt opens the next epoch.
        self._record = self.model.record(self.job)
        self._rest: Batches | None = None

    def read(self) -> Iterable[Any]:
        if self._rest is None and (job := next_job(self.model, self._record)):
            self._rest = read_job(self.model, job)
        for batch in self._rest if self._rest and self.in_flight < _MOST_IN_FLIGHT else ():
            return [] if batch is None else [batch]
        with self.waiting():
            time.sleep(0.005 if self.in_flight else _IDLE_SECONDS)
        return []
