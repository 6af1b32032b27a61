"""The bolts that carry a training job's requests to its shards, and their replies back."""

import time
from typing import Any

from streamparse import Stream

from stormtree.base.errors import StormtreeError
from stormtree.base.packing import pack, unpack
from stormtree.jobs.training.driver import START, Replies, Superseded, TrainingJob
from stormtree.kafka.sender import Sender
from stormtree.learners.registry import warm_up
from stormtree.redis.commit import FENCED

from .tasks import ModelBolt, OrderedBolt

# The fields of a request and of its reply. `shard` is the receiver's place among the `shards`.
CALL = ("epoch", "step", "method", "shard", "shards", "payload")


def gather(replies: Replies, tup: Any) -> list[Any]:
    epoch, step, _, shard, shards, payload = tup.values
    return replies.add((epoch, step), shard, shards, unpack(payload))


class TrainerBolt(OrderedBolt):
    """Runs a `TrainingJob` and is its `Inbox`. It is the one task of its topology that commits."""

    training: type[TrainingJob]
    shard_component: str
    outputs = (Stream(CALL, name="requests", direct=True),)
    commits = True

    def prepare(self, conf: dict[str, Any]) -> None:
        self._sender, self._tasks = Sender(self.environment), self.task_ids(self.shard_component)
        self.shards, self._step, self._replies = len(self._tasks), 0, Replies()
        self.allocation: Any = None
        self._batch: Any = None
        warm_up(self.model.settings.family)

    def start_over(self, record: dict[str, Any]) -> None:
        self.finish_batch()
        job = self.training(self.model, self.lease, self._sender, self.epoch, record)
        self._steps = job.run(self)
        self._asked_at: float | None = None

    def process(self, tup: Any) -> None:
        if hasattr(tup.values, "serial"):
            super().process(tup)
            return
        self.ack(tup)
        if hasattr(tup.values, "tuning"):
            self.allocation = tup.values
            self.advance()
        elif tup.values[:2] == (self.epoch, self._step) and (replies := gather(self._replies, tup)):
            self._resume(replies)

    def advance(self) -> None:
        if self.epoch == FENCED:
            return
        if self._asked_at is None:
            self._resume(None)
        elif self.has_lost_tuples(self._asked_at):
            self.end_epoch()

    def take_batch(self) -> Any:
        self._batch = self.next_batch()
        return self._batch and unpack(self._batch.values.payload)

    def finish_batch(self) -> None:
        if self._batch is not None:
            self.ack(self._batch)
        self._batch = None

    def _resume(self, replies: list[Any] | None) -> None:
        try:
            request = self._steps.send(replies)
        except StopIteration, Superseded:
            self.end_epoch()
            return
        self._asked_at = request and time.monotonic()
        if request:
            self._step += 1
            method, calls = request
            for shard, arguments in enumerate(calls):
                if not shard or arguments is not calls[shard - 1]:  # Pack shared arguments once.
                    payload = pack(arguments)
                values = [self.epoch, self._step, method, shard, len(calls), payload]
                self.emit(values, stream="requests", direct_task=self._tasks[shard])


class ShardBolt(ModelBolt):
    """Holds one shard of a learner, and calls the method of it that each request names."""

    outputs = CALL

    def prepare(self, conf: dict[str, Any]) -> None:
        self.epoch = FENCED
        self.shard: Any = None
        warm_up(self.model.settings.family)

    def start(self, *arguments: Any, **_: Any) -> None:
        """Set `shard` for a new epoch, or for a new share of the work."""
        raise NotImplementedError

    def call(self, method: str, arguments: list[Any]) -> Any:
        return getattr(self.shard, method)(*arguments)

    def process(self, tup: Any) -> None:
        epoch, _, method, *_, payload = tup.values
        reply = None
        if method == START:
            try:
                self.start(*unpack(payload))
            except StormtreeError:
                if self.lease.follow().epoch == epoch:
                    raise
                return  # A later epoch has replaced the checkpoint that was to be loaded.
            self.epoch = epoch
        elif epoch == self.epoch:
            reply = self.call(method, unpack(payload))
        else:
            return  # The request was for the process that this one has replaced.
        self.emit([*tup.values[:-1], pack(reply)])
