from typing import Any

from spouts.tuning import TuningSpout
from stormtree.learners.pool import assign


class AttAllocateSpout(TuningSpout):
    """Reads the live settings, and divides the attributes among the first Pnum ParallelBolts."""

    def assignment(self) -> list[Any]:
        pnum, tasks = self.tuning["Pnum"], len(self.task_ids("parallel"))
        assignment = assign(range(len(self.model.schema.features)), min(pnum["value"], tasks))
        pnum["in_use"] = len(assignment)
        return assignment + [[]] * (tasks - len(assignment))
