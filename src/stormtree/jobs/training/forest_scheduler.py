"""Which task holds which tree. A tree stays where it grew, and no assignment changes the model.

A request covers the rows up to the renewal after next, and candidates route them before it is
known which will join. So when rows are waiting, a period takes one round trip.
"""

from typing import Any

import numpy as np

from stormtree.base.packing import pack
from stormtree.learners.forest.forest import Forest, LeafRequest
from stormtree.learners.forest.growing import Candidate, GrowRequest
from stormtree.learners.forest.renewal import ranking
from stormtree.learners.forest.shard import ShardRequest, decompress

from .driver import Request, Steps, relay


class Scheduler:
    """Turns the forest's requests into requests to the shards, and their replies into answers."""

    def __init__(self, forest: Forest, tasks: int) -> None:
        self._forest, self._tasks = forest, tasks
        self._started: GrowRequest | None = None
        self._grown: list[Candidate] | None = None
        # By serial, these hold each tree's task and its leaves for `_rows` of the stream.
        self._task_of: dict[int, int] = {}
        self._found: dict[int, np.ndarray] = {}
        self._rows = range(0)

    def learn(self, values: np.ndarray, labels: np.ndarray) -> Steps:
        forest, first = self._forest, self._forest.rows

        def ask(asked: LeafRequest | GrowRequest) -> Steps[Any]:
            while (answer := self._answer(asked)) is None:
                at = forest.rows - first
                yield from self._send(values[:, at : at + forest.rows_ahead()])
            return answer

        return relay(forest.steps(values, labels, np.ones(len(labels))), ask)

    def use_pause(self) -> Steps:
        """Let the requested trees grow while no rows come."""
        if self._forest.request and self._forest.request is not self._started:
            yield from self._send(np.empty((len(self._forest.buffer.values), 0)))

    def _answer(self, asked: LeafRequest | GrowRequest) -> Any:
        """Returns None if the shards have not sent the answer yet."""
        if isinstance(asked, GrowRequest):
            return self._grown if asked is self._started else None
        start = self._forest.rows - self._rows.start
        rows = slice(start, start + asked.stop - asked.start)
        serials = self._forest.ensemble.members["serial"].tolist()
        if rows.stop > len(self._rows) or not self._found.keys() >= set(serials):
            return None
        return np.array([self._found[serial][rows] for serial in serials], np.int32)

    def _send(self, values: np.ndarray) -> Steps:
        forest, request = self._forest, self._forest.request
        rows = range(forest.rows, forest.rows + values.shape[1])
        due = bool(request and forest.clock["join_at"] <= rows.stop)
        new = None if request is self._started else request
        calls = self._assign_trees(pack((values, new)), due)
        if new:
            self._started, self._grown = new, None
            parts = np.array_split(new.first_serial + np.arange(new.candidates), self._tasks)
            # The first parts are the larger ones, so they go to the shards with the fewest trees.
            for call in sorted(calls, key=lambda call: len(call.serials)):
                call.to_grow.extend(parts.pop(0).tolist())
        replies = yield Request("run", list(calls))
        self._rows, self._found, candidates = rows, {}, []
        for task, (found, compressed) in enumerate(replies):
            candidates += (grown := decompress(compressed))
            serials = [*calls[task].serials, *(tree.serial for tree in grown)]
            self._found |= zip(serials, found, strict=True)
            self._task_of |= dict.fromkeys(serials, task)
        if due:
            self._grown = candidates

    def _assign_trees(self, common: bytes, due: bool) -> list[ShardRequest]:
        calls = [ShardRequest(common, [], [], [], due) for _ in range(self._tasks)]
        task_of, self._task_of = self._task_of, {}
        forest, members = self._forest, self._forest.ensemble.members
        slots = np.arange(len(members))
        if forest.request and forest.rows == forest.clock["join_at"]:  # The rest vote no more.
            slots = ranking(members, forest.request)[: forest.request.staying]
        for slot, serial in zip(slots.tolist(), members["serial"][slots].tolist(), strict=True):
            call = calls[task_of.get(serial, slot % self._tasks)]
            call.serials.append(serial)
            if serial not in task_of:
                call.new_trees.append((serial, *forest.ensemble.tree(slot)[:2]))
        return calls
