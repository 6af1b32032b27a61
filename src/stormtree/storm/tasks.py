"""Spouts and bolts that work for a stored model, and their parts in the commit protocol."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.base.packing import pack_text
from stormtree.kafka.batches import Batch
from stormtree.redis import activity
from stormtree.redis.claiming import claimed
from stormtree.redis.commit import FENCED, JobState, Lease
from stormtree.redis.models import open_model

from .components import Bolt, Spout, Task
from .outages import explained, is_outage
from .topology import JOB_OPTION, LEARNER_OPTION, LONGEST_STEP_SECONDS

# Every tuple that carries a batch has these fields.
BATCH = ("epoch", "serial", "payload")
_FOLLOW_SECONDS = 0.25
_FULL_SECONDS = 0.03
# This limit is counted per epoch. Storm's own would count lost tuples until they time out.
_MOST_IN_FLIGHT = 16
# After a failure a task pauses, twice as long each time that the failure comes straight back.
_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 8.0
# With no failure for this long after the pause, a problem has passed.
_PROBLEM_SECONDS = 6
# A task's report of how busy it is covers this long.
_LOAD_WINDOW_SECONDS = 10


class ModelTask(Task):
    """Has the model, and the lease of the topology's job. Subclasses start in `prepare`."""

    commits = False
    # Such a task opens a new epoch when it starts, since the process before it may have lost work.
    holds_work = True

    _problem, _pause, _problem_until, _next_check = "", _PAUSE_SECONDS, 0.0, 0.0

    def set_up(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self._retry_in_outages(lambda: self.initialize(conf, context))

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.model = claimed(
            open_model(self.model_name, self.environment), conf.get(LEARNER_OPTION)
        )
        self.job, self.topology_id = conf[JOB_OPTION], conf["storm.id"]
        writer = uuid.uuid4().hex if self.commits else ""
        self.lease = Lease(self.model, self.job, self.topology_id, writer, self.task_id)
        self.prepare(conf)
        if self.holds_work:
            self.lease.join()

    def prepare(self, conf: dict[str, Any]) -> None:
        pass

    def details(self) -> dict[str, Any]:
        """What `stormtree status` shows of this task, besides its load."""
        return {}

    def report_load(self, load: dict[str, float]) -> None:
        details = {"component": self.component_name, "job": self.job, **load, **self.details()}
        if time.monotonic() < self._problem_until:
            details |= {"state": "waiting", "problem": self._problem}
        activity.publish_load(self.model, self.topology_id, self.task_id, details)
        if self.holds_work:
            self.lease.follow()  # A live task keeps its lease, however long its work takes.

    def recover(self, error: Exception) -> None:
        """Open a new epoch instead of exiting, because an exit would restart the whole worker."""
        if not (isinstance(error, StormtreeError) or is_outage(error)):
            raise error
        self._wait_after(error)
        if self.holds_work:
            self._retry_in_outages(self.lease.restart)
        self.leave_epoch()

    def leave_epoch(self) -> None:
        """Do no more for the present epoch, in which something has failed."""

    def has_lost_tuples(self, since: float) -> bool:
        """Whether all tasks are alive and idle, though this one has waited for them `since` then.

        Storm drops tuples for a worker that is out of reach, and cannot tell them from slow ones.
        """
        now = time.monotonic()
        if now < max(since + _LOAD_WINDOW_SECONDS, self._next_check):
            return False
        self._next_check = now + 1
        loads = activity.read_loads(self.model).get(self.topology_id, {}).values()
        tasks = sum(not name.startswith("__") for name in self.context["task->component"].values())
        idle = len(loads) == tasks and sum(load["busy"] for load in loads) < 0.8
        return idle or now > since + LONGEST_STEP_SECONDS

    def _retry_in_outages(self, action: Callable[[], None]) -> None:
        while True:
            try:
                return action()
            except Exception as error:
                if not is_outage(error):
                    raise
                self._wait_after(error)

    def _wait_after(self, error: Exception) -> None:
        problem = explained(error, self.environment)
        is_repeat = time.monotonic() < self._problem_until
        if problem != self._problem or not is_repeat:
            self.report_error(f"Waiting: {problem}")
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS) if is_repeat else _PAUSE_SECONDS
        self._problem, self._problem_until = (
            problem,
            time.monotonic() + self._pause + _PROBLEM_SECONDS,
        )
        with self.waiting():
            time.sleep(self._pause)


class ModelBolt(ModelTask, Bolt):
    pass


class ModelSpout(ModelTask, Spout):
    pass


class BatchSpout(ModelSpout):
    """Numbers the batches of each epoch, which starts at the committed offsets."""

    outputs = BATCH

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(conf, context)
        self._job_state = JobState(FENCED, {}, self.topology_id)
        self._batches: deque[Batch] = deque()
        self._serial, self._followed, self._progressed = 0, 0.0, 0.0
        self.in_flight, self._acked = 0, (FENCED, 0)

    def seek(self, offsets: Mapping[str, int]) -> None:
        raise NotImplementedError

    def read(self) -> Iterable[Batch]:
        raise NotImplementedError

    def next_tuple(self) -> None:
        if time.monotonic() > self._followed + _FOLLOW_SECONDS:
            self._follow()
        epoch = self._job_state.epoch
        if epoch == FENCED or self.in_flight >= _MOST_IN_FLIGHT:
            with self.waiting():  # Storm would ask again at once.
                time.sleep(_FULL_SECONDS)
            return
        if not self._batches:
            self._batches.extend(self.read())
        if self._batches:
            payload = pack_text(self._batches.popleft())
            self.emit([epoch, self._serial, payload], tup_id=f"{epoch}:{self._serial}")
            self._serial += 1
            self.in_flight += 1

    def ack(self, tup_id: str) -> None:
        self.in_flight -= self._is_current(tup_id)

    def fail(self, tup_id: str) -> None:
        if self._is_current(tup_id):
            self.lease.restart()
            self._follow()

    def leave_epoch(self) -> None:
        self._job_state, self._followed = self._job_state._replace(epoch=FENCED), 0.0

    def details(self) -> dict[str, Any]:
        return {"state": "fenced"} if self._job_state.epoch == FENCED else {}

    def _is_current(self, tup_id: str) -> bool:
        return tup_id.startswith(f"{self._job_state.epoch}:")

    def _follow(self) -> None:
        if self._is_stuck():
            self.lease.restart()
        before, self._job_state = self._job_state, self.lease.follow()
        self._followed = time.monotonic()
        epoch, record, owner = self._job_state
        if epoch == FENCED and owner != before.owner:
            self.report_error(f"Waiting: {owner} is {self.job} model {self.model_name}.")
        if epoch != before.epoch:
            self._batches.clear()
            self._serial = self.in_flight = 0
            if epoch != FENCED:
                self.seek(record.get("offsets", {}))

    def _is_stuck(self) -> bool:
        acked = self._job_state.epoch, self._serial - self.in_flight
        if acked != self._acked or not self.in_flight or self._job_state.epoch == FENCED:
            self._acked, self._progressed = acked, time.monotonic()
        return self.has_lost_tuples(self._progressed)


class OrderedBolt(ModelBolt):
    """Takes an epoch's batches in the spout's order, and starts over when the epoch changes."""

    auto_ack = auto_anchor = False

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(conf, context)
        self.epoch, self._serial = FENCED, 0
        self._early: dict[int, Any] = {}

    def start_over(self, record: dict[str, Any]) -> None:
        """Drop all that was not committed, and go on from `record`."""
        raise NotImplementedError

    def advance(self) -> None:
        """Do what can be done now. Called after each tuple and each tick."""
        raise NotImplementedError

    def has_batch(self) -> bool:
        return self._serial in self._early

    def next_batch(self) -> Any:
        """The tuple whose turn it is, if it has come. The caller acks it."""
        tup = self._early.pop(self._serial, None)
        self._serial += tup is not None
        return tup

    def process(self, tup: Any) -> None:
        if tup.values.epoch > self.epoch:
            self.follow()
        if tup.values.epoch == self.epoch:
            self._early[tup.values.serial] = tup
            self.advance()
        else:
            self.ack(tup)

    def process_tick(self, tup: Any) -> None:
        self.follow()
        if self.epoch != FENCED:
            self.advance()

    def leave_epoch(self) -> None:
        self.epoch, self._early = FENCED, {}

    def end_epoch(self) -> None:
        """Open the next epoch, unless another task has already done so."""
        if self.lease.follow().epoch == self.epoch:
            self.lease.restart()
        self.follow()

    def follow(self) -> None:
        epoch, record, _ = self.lease.follow()
        if epoch != self.epoch:
            for tup in self._early.values():
                self.ack(tup)
            self.epoch, self._serial, self._early = epoch, 0, {}
            self.start_over(record)
