"""One attempt at one of SPRINT's builds on a cluster."""

import time
from collections import Counter
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.kafka.batches import Origin
from stormtree.learners.pool import assign
from stormtree.learners.sprint.encoding import RowEncoder
from stormtree.learners.sprint.grower import Call, grow
from stormtree.learners.sprint.learner import Learner
from stormtree.redis.builds import DONE, FAILED
from stormtree.redis.checkpoints import write_learner
from stormtree.redis.snapshots import Progress, with_progress

from .batches import without_repeats
from .driver import START, Inbox, Request, Steps, TrainingJob, relay

# A job that exhausts its workers' memory must not block the queue for good.
MOST_ATTEMPTS = 30
_REPORT_SECONDS = 1.0
_KEPT_FAILURES = 20


class _Failure(Exception):
    """The job cannot succeed."""


class SprintBuild(TrainingJob):
    def run(self, inbox: Inbox) -> Steps:
        """The batches are those of `read_job`."""
        self._inbox, self._encoder, self._next_report = inbox, RowEncoder(self.model.schema), 0.0
        job, last = (yield from self._next_batch()), self.record.get("build", {})
        attempt = 1 + (last["attempt"] if last.get("job") == job["number"] else 0)
        self._build = {"job": job["number"], "source": job["source"], "attempt": attempt}
        self._started = time.monotonic()
        try:
            if attempt > MOST_ATTEMPTS:
                raise _Failure(f"it was cut short {MOST_ATTEMPTS} times; see the tasks' errors")
            # The numeric attributes are shared out first, since they are the most work.
            schema = self.model.schema
            order = sorted(range(len(schema.features)), key=set(schema.categorical).__contains__)
            assignment = assign(order, inbox.shards)
            counts = yield from self._read(assignment)
            learner = yield from self._grow(len(assignment))
        except _Failure as failure:
            self._build["error"] = str(failure)
            failures = [*self.record.get("failed_builds", []), self._build | {"state": FAILED}]
            self.record |= {"failed_builds": failures[-_KEPT_FAILURES:]}
            self._commit_state(FAILED, 1)
        else:
            self._publish(learner, counts)

    def _next_batch(self) -> Steps[Any]:
        while (batch := self._inbox.take_batch()) is None:
            yield None
        self._inbox.finish_batch()
        return batch

    def _read(self, assignment: list[list[int]]) -> Steps[dict[str, Any]]:
        """Send each task its columns. Returns the record's entries for what was read."""
        self._report("reading", 0)
        yield from self._ask(START, [(share,) for share in assignment])
        counts: Counter[str] = Counter(rows_rejected=0, rows_without_label=0, unknown_fields=0)
        offsets: dict[str, Any] = {}
        seen: dict[str, Any] = {}
        while batch := (yield from self._next_batch()):
            if "error" in batch:
                raise _Failure(batch["error"])
            origin, (rows, _, rejections) = Origin(*batch["origin"]), without_repeats(batch, seen)
            self.reject(origin, rejections)
            offsets |= origin.position if origin.topic else {}
            labelled = rows.select(rows.labelled)
            counts.update(
                rows_rejected=len(rejections),
                rows_without_label=len(rows) - len(labelled),
                unknown_fields=batch["unknown_fields"],
                tombstones=batch["tombstones"],
            )
            values, labels = self._checked(self._encoder.encode, labelled)
            yield from self._ask("append", [(values[share], labels) for share in assignment])
            self._report("reading", batch["share"])
        return {**counts, "offsets": self.record.get("offsets", {}) | offsets}

    def _grow(self, tasks: int) -> Steps[Learner]:
        def ask(call: Call) -> Steps[list[Any]]:
            return self._ask(call.method, [call.arguments] * tasks)

        encoder, settings = self._encoder, self.model.settings
        class_codes, rows = self._checked(encoder.finish)
        tree = yield from relay(grow(encoder, class_codes, rows, settings, self._report), ask)
        return Learner(encoder.codebook, tree, rows, settings, encoder.rows - rows)

    def _ask(self, method: str, arguments: list[tuple[Any, ...]]) -> Steps[list[Any]]:
        replies = yield Request(method, arguments)
        for reply in replies:
            if isinstance(reply, str):
                raise _Failure(reply)
        return replies

    def _checked(self, action: Any, *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except StormtreeError as error:
            raise _Failure(str(error)) from error

    def _publish(self, learner: Learner, counts: dict[str, Any]) -> None:
        name = str(self.epoch)
        checkpoint = write_learner(self.model, learner, name)
        progress = Progress(
            learner.rows, learner.fingerprint(), learner.summary(), checkpoint, learner.predictor
        )
        self.record = with_progress(self.model, self.record, progress, name, anew=True) | counts
        self._commit_state(DONE, 1)

    def _report(self, stage: str, share: float) -> None:
        if time.monotonic() >= self._next_report or stage == "sorting":
            self._commit_state(stage, share)
            self._next_report = time.monotonic() + _REPORT_SECONDS

    def _commit_state(self, state: str, share: float) -> None:
        seconds = round(time.monotonic() - self._started, 1)
        progress = dict(state=state, progress=share, rows=self._encoder.rows, seconds=seconds)
        self.commit(self.record | {"build": self._build | progress})
