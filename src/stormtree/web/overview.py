"""Reads all that the dashboard shows of a model."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from stormtree.redis.journal import events_of, journal_of
from stormtree.redis.models import SERVING, TRAINING, StoredModel
from stormtree.redis.versions import versions_of
from stormtree.storm.status import status_of

# A busy job commits at least this often, so a longer silence means that no row came.
_SILENCE_SECONDS = 6.0


@dataclass
class Overview:
    """A model at one `time`. `history` has each job's figures at its past commits."""

    model: StoredModel
    time: float
    status: dict[str, Any]
    history: dict[str, list[dict[str, Any]]]
    events: list[dict[str, Any]]
    versions: list[dict[str, Any]]

    @classmethod
    def of(cls, model: StoredModel) -> Overview:
        status = status_of(model)
        history = {job: journal_of(model, job)["history"] for job in (TRAINING, SERVING)}
        return cls(model, time.time(), status, history, events_of(model), versions_of(model))

    def is_running(self, job: str) -> bool:
        tasks = [task for task in self.status["tasks"] if task.get("job") == job]
        return bool(tasks) and all(task["state"] == "running" for task in tasks)

    def rate(self, job: str) -> float:
        """Rows a second, over the last few seconds."""
        points, since = self.history[job], self.time - _SILENCE_SECONDS
        before = next((point for point in reversed(points) if point["time"] <= since), None)
        if not points or before is points[-1]:
            return 0.0
        if before is None or before["time"] < since - _SILENCE_SECONDS:
            before = {"time": since, "rows": before["rows"] if before else 0}
        rows = max(points[-1]["rows"] - before["rows"], 0)
        return rows / max(points[-1]["time"] - before["time"], _SILENCE_SECONDS / 2)

    def rates(self, job: str) -> list[tuple[float, float]]:
        """Rows a second between each two commits, and up to now."""
        points = self.history[job]
        line: list[tuple[float, float]] = []
        for old, new in pairwise(points):
            rate = max(new["rows"] - old["rows"], 0) / max(new["time"] - old["time"], 0.5)
            line += (old["time"], rate), (new["time"], rate)
        if points and self.time > points[-1]["time"] + _SILENCE_SECONDS:
            line += (points[-1]["time"], 0), (self.time, 0)
        return line
