"""Which task holds which tree. A tree stays where it grew, and no deal changes the model.

An errand covers the rows up to the renewal after next, and candidates vote before it is known
which of them join. So with rows in hand, a period takes one round trip.
"""

from typing import Any

import numpy as np

from stormtree.base.packing import pack
from stormtree.learners.forest.forest import Forest, Vote
from stormtree.learners.forest.growing import Candidate, Order
from stormtree.learners.forest.renewal import ranking
from stormtree.learners.forest.shard import Errand, expanded

from .driver import Request, Steps, relay


class Dealer:
    """Turns what the forest asks into errands, and the tasks' replies into answers."""

    def __init__(self, forest: Forest, tasks: int) -> None:
        self._forest, self._tasks = forest, tasks
        self._homes: dict[int, int] = {}
        self._started: Order | None = None
        self._harvested: list[Candidate] | None = None
        # By serial, the leaves of some rows of the stream
        self._found: dict[int, np.ndarray] = {}
        self._rows = range(0)

    def learn(self, values: np.ndarray, labels: np.ndarray) -> Steps:
        forest, first = self._forest, self._forest.rows

        def ask(asked: Vote | Order) -> Steps[Any]:
            while (answer := self._answer(asked)) is None:
                at = forest.rows - first
                yield from self._send(values[:, at : at + forest.rows_ahead()])
            return answer

        return relay(forest.learn(values, labels, np.ones(len(labels))), ask)

    def use_pause(self) -> Steps:
        """Let the trees that are on order grow while no rows come."""
        if self._forest.order and self._forest.order is not self._started:
            yield from self._send(np.empty((len(self._forest.buffer.values), 0)))

    def _answer(self, asked: Vote | Order) -> Any:
        """None if the tasks have not given it yet."""
        if isinstance(asked, Order):
            return self._harvested if asked is self._started else None
        start = self._forest.rows - self._rows.start
        rows, serials = slice(start, start + asked.stop - asked.start), self._serials()
        if rows.stop > len(self._rows) or not self._found.keys() >= set(serials):
            return None
        return np.array([self._found[serial][rows] for serial in serials], np.int32)

    def _send(self, values: np.ndarray) -> Steps:
        forest, order = self._forest, self._forest.order
        rows = range(forest.rows, forest.rows + values.shape[1])
        due = bool(order and forest.clock["join_at"] <= rows.stop)
        is_new = order is not self._started
        errands = self._errands(pack((values, order if is_new else None)), due)
        if order is not None and is_new:
            self._started, self._harvested = order, None
            hands = np.array_split(np.arange(order.candidates), self._tasks)
            # Those with fewest trees get the larger hands.
            for errand, hand in zip(sorted(errands, key=_trees), hands, strict=True):
                errand.numbers.extend(hand.tolist())
        replies = yield Request("run", list(errands))
        self._rows, self._found, candidates = rows, {}, []
        for task, (found, harvest) in enumerate(replies):
            candidates += (grown := expanded(harvest))
            serials = [*errands[task].serials, *(tree.serial for tree in grown)]
            self._found |= zip(serials, found, strict=True)
            self._homes |= dict.fromkeys(serials, task)
        if due:
            self._harvested = candidates

    def _errands(self, common: bytes, due: bool) -> list[Errand]:
        errands = [Errand(common, [], [], [], due) for _ in range(self._tasks)]
        homes, self._homes = self._homes, {}
        forest, serials = self._forest, self._serials()
        slots: Any = range(len(serials))
        if forest.order and forest.rows == forest.clock["join_at"]:  # The rest vote no more.
            slots = ranking(forest.stand, forest.order)[: forest.order.staying].tolist()
        for slot in slots:
            serial = serials[slot]
            errand = errands[homes.get(serial, slot % self._tasks)]
            errand.serials.append(serial)
            if serial not in homes:
                errand.new_trees.append((serial, *forest.stand.tree(slot)[:2]))
        return errands

    def _serials(self) -> list[int]:
        return self._forest.stand.members["serial"].tolist()


def _trees(errand: Errand) -> int:
    return len(errand.serials)
