"""What P-HT and the forest have in common on a cluster: batches come in, and commits go out."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stormtree.data.codebook import TOO_MANY_CLASSES
from stormtree.data.rejections import rebuilt
from stormtree.data.rows import Rows
from stormtree.kafka.batches import Origin
from stormtree.learners.encoding.classes import NO_ROOM, WAITING
from stormtree.learners.encoding.encoder import Encoder, StoredRows
from stormtree.learners.encoding.recoding import Recoding
from stormtree.redis.snapshots import Progress, with_progress
from stormtree.redis.tuning import (
    Tuning,
    changes_between,
    created_tuning,
    retuning_event,
    values_of,
)

from .batches import without_repeats
from .driver import Inbox, Steps, TrainingJob

# Under load, commits are spaced so that they take a fortieth of the time, within these seconds.
_COMMIT_SECONDS = (1.0, 4.0)
# A stream that pauses this long is committed at once.
_QUIET_SECONDS = 0.3
_KEPT_RETUNINGS = 100
_REASONS = {
    WAITING: "a stray label: among many new ones, it becomes a class only if it comes again",
    NO_ROOM: TOO_MANY_CLASSES,
}


class StreamTraining(TrainingJob):
    encoder: Encoder
    stored_rows: StoredRows
    record: dict[str, Any]

    def run(self, inbox: Inbox) -> Steps:
        while inbox.allocation is None:
            yield None
        counts = dict.fromkeys(
            ["rows_rejected", "rows_without_label", "unknown_fields", "tombstones"], 0
        )
        self.record = {"offsets": {}, "tuning": created_tuning(self.model), **counts, **self.record}
        self.assignment: list[Any] = []
        self._commits, self._uncommitted = 0, False
        self._next_commit = self._quiet_from = 0.0
        self.resume(self.record.get("checkpoint"))
        while True:
            yield from self._follow(*inbox.allocation)
            if self._uncommitted and time.monotonic() >= min(self._next_commit, self._quiet_from):
                yield from self._checkpoint()
            if not inbox.has_batch():
                yield from self.use_pause()
            if (batch := inbox.take_batch()) is None:
                yield None
            else:
                yield from self._learn(batch)
                inbox.finish_batch()

    @abstractmethod
    def resume(self, checkpoint: dict[str, Any] | None) -> None:
        """Load the learner, or start it, and set `encoder` and `stored_rows`."""

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @abstractmethod
    def retune(self, values: dict[str, Any]) -> None: ...

    @abstractmethod
    def assign_shards(self, assignment: list[Any]) -> Steps:
        """Have each parallel task load its shard from the committed checkpoint."""

    @abstractmethod
    def learn_rows(self, values: np.ndarray, labels: np.ndarray) -> Steps: ...

    @abstractmethod
    def recode(self, recoding: Recoding) -> Steps: ...

    @abstractmethod
    def save(self, name: str) -> Steps[Progress]:
        """Write the chunks of a checkpoint. Their names contain `name`, which is new each time."""

    def use_pause(self) -> Steps:
        """Do any work that was put off. This is called when no batch is waiting."""
        yield from ()

    def _follow(self, tuning: Tuning, assignment: list[Any]) -> Steps:
        """Apply the live settings, and the assignment of the work to the parallel tasks.

        A change is committed, with its row number, before another row is learned.
        """
        if not self.assignment:
            yield from self._assign(assignment)
        if tuning != self.record["tuning"]:
            changes = changes_between(self.record["tuning"], tuning, self.rows)
            self.retune(values_of(tuning))
            retunings = self.record.get("retunings", []) + changes
            self.record |= {"tuning": tuning, "retunings": retunings[-_KEPT_RETUNINGS:]}
            yield from self._checkpoint(map(retuning_event, changes))
        if assignment != self.assignment:  # The tasks pass their state on through a checkpoint.
            if self._uncommitted:
                yield from self._checkpoint()
            yield from self._assign(assignment)

    def _learn(self, batch: dict[str, Any]) -> Steps:
        """Learn what TransformBolt made of a batch."""
        origin = Origin(*batch["origin"])
        rows, places, rejections = without_repeats(batch, self.record.setdefault("joined", {}))
        labelled = rows.labelled
        skipped = yield from self._learn_labelled(rows.select(labelled), places[labelled])
        rejections = rejections + skipped
        self.reject(origin, rejections)
        self.record["offsets"] |= origin.position
        self.record["rows_rejected"] += len(rejections)
        self.record["rows_without_label"] += int(np.count_nonzero(~labelled))
        self.record["unknown_fields"] += batch["unknown_fields"]
        self.record["tombstones"] += batch["tombstones"]
        self._uncommitted, self._quiet_from = True, time.monotonic() + _QUIET_SECONDS

    def _learn_labelled(self, rows: Rows, places: np.ndarray) -> Steps[list[Any]]:
        """Returns a rejection for each row whose label is no class."""
        rejections: list[Any] = []
        as_read = replace(rows, values=rows.values.copy())  # The encoder overwrites them.
        for step in self.encoder.encode(rows, self.stored_rows):
            if isinstance(step, Recoding):
                yield from self.recode(step)
                continue
            for row in np.flatnonzero(step.skipped).tolist():
                quoted = rebuilt(as_read, step.start + row, self.model.schema, self.model.form)
                place, reason = places[step.start + row].tolist(), _REASONS[step.labels[row]]
                rejections.append((*place, reason, quoted))
            yield from self.learn_rows(*step.learnable()[:2])
        return rejections

    def _assign(self, assignment: list[Any]) -> Steps:
        yield from self.assign_shards(assignment)
        self.assignment = assignment

    def _checkpoint(self, events: Iterable[Mapping[str, Any]] = ()) -> Steps:
        started = time.monotonic()
        self._commits += 1
        name = f"{self.epoch}.{self._commits}"
        progress = yield from self.save(name)
        self.record = with_progress(self.model, self.record, progress, name, events=events)
        self.commit(self.record)
        shortest, longest = _COMMIT_SECONDS
        self._next_commit = started + min(max(40 * (time.monotonic() - started), shortest), longest)
        self._uncommitted = False
