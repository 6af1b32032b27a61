import time
from typing import Any

from stormtree.redis.tuning import created_tuning, read_tuning
from stormtree.storm.tasks import ModelSpout

_POLL_SECONDS = 0.5


class TuningSpout(ModelSpout):
    """Reads the live settings. It repeats them, so that a restarted trainer soon knows too."""

    outputs = ("tuning", "assignment")
    holds_work = False

    def prepare(self, conf: dict[str, Any]) -> None:
        self.tuning = self.model.record(self.job).get("tuning") or created_tuning(self.model)

    def assignment(self) -> list[Any]:
        """The work of each parallel task. The forest assigns its trees by itself."""
        return self.task_ids("trees")

    def next_tuple(self) -> None:
        self.tuning = read_tuning(self.model, self.tuning)
        self.emit([self.tuning, self.assignment()])
        with self.waiting():  # It has no acks to hold up.
            time.sleep(_POLL_SECONDS)
