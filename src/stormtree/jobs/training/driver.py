"""Runs a learner whose shards are in other processes.

A job is a generator, so that its process stays free to take tuples while it waits. It yields a
`Request` and is resumed with the shards' replies, or yields None when it has nothing to do.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, Protocol

from stormtree.kafka.batches import Origin
from stormtree.kafka.sender import Sender
from stormtree.redis.checkpoints import chunks_named
from stormtree.redis.commit import Lease
from stormtree.redis.models import StoredModel

# This is the first request of an epoch. It makes each task replace its shard.
START = "start"


class Request(NamedTuple):
    """Calls a method of the first few shards. `arguments` has a tuple for each of them."""

    method: str
    arguments: list[tuple[Any, ...]]


type Steps[Result = None] = Generator[Request | None, Any, Result]


def relay[Asked, Result](
    core: Generator[Asked, Any, Result], ask: Callable[[Asked], Steps[Any]]
) -> Steps[Result]:
    """Answer each request of a learner's core with the steps of `ask`, and return its result."""
    reply = None
    while True:
        try:
            asked = core.send(reply)
        except StopIteration as done:
            return done.value
        reply = yield from ask(asked)


class Replies:
    """Gathers the shards' replies to the newest request. Those to earlier ones are dropped."""

    def __init__(self) -> None:
        self._request, self._replies = (0, 0), dict[int, Any]()

    def add(self, request: tuple[int, int], shard: int, shards: int, reply: Any) -> list[Any]:
        """`request` is its epoch and step. Returns all replies in order, or none until all came."""
        if request < self._request:
            return []
        if request > self._request:
            self._request, self._replies = request, {}
        self._replies[shard] = reply
        if len(self._replies) < shards:
            return []
        return [self._replies.pop(shard) for shard in range(shards)]


class Inbox(Protocol):
    """What reaches a job from the rest of its topology."""

    shards: int  # how many tasks can hold a shard
    allocation: Any  # the live settings and each shard's work, or None until they come

    def has_batch(self) -> bool: ...

    def take_batch(self) -> Any:
        """The next batch in the spout's order, or None if it has not come."""

    def finish_batch(self) -> None:
        """Let the spout send another batch in place of the last one taken."""


class Superseded(Exception):
    """A commit was refused, so this epoch is over."""


class TrainingJob(ABC):
    """One epoch of training, which starts from the committed `record`."""

    def __init__(
        self, model: StoredModel, lease: Lease, sender: Sender, epoch: int, record: dict[str, Any]
    ) -> None:
        self.model, self.epoch, self.record = model, epoch, record
        self._lease, self._sender = lease, sender

    @abstractmethod
    def run(self, inbox: Inbox) -> Steps: ...

    def reject(self, origin: Origin, rejections: Iterable[Any]) -> None:
        for key, value in origin.rejections(rejections):
            self._sender.send(self.model.topics["rejected"], value, key)

    def commit(self, record: dict[str, Any]) -> None:
        self._sender.flush()  # A row counts as rejected only once Kafka has its rejection.
        if not self._lease.commit(self.epoch, record, chunks_named(record)):
            raise Superseded
