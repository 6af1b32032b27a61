"""Finding leaves in one process. While votes are counted, spare threads start on the next rows."""

import numpy as np

from stormtree.learners.pool import TaskQueue

from .ensemble import route
from .forest import Forest, Vote


class Router:
    """For one table of values, of which `foreseen` rows will be asked about in their order."""

    def __init__(self, forest: Forest, values: np.ndarray, foreseen: int = 0) -> None:
        self._forest, self._values = forest, values
        self._foreseen = foreseen if forest.pool.workers else 0
        self._ahead: tuple[Vote, np.ndarray, TaskQueue] | None = None

    def leaves(self, asked: Vote) -> np.ndarray:
        if self._ahead:
            (rows, found, _) = self._ahead
            self.settle()
            if rows.start == asked.start and asked.stop <= rows.stop:
                return np.ascontiguousarray(found[:, : asked.stop - asked.start])
        _, found, queue = self._start(asked)
        if asked.stop < self._foreseen and not self._forest.order:
            stop = min(asked.start + self._forest.rows_ahead(), self._foreseen)
            self._ahead = self._start(Vote(asked.stop, stop)) if stop > asked.stop else None
        queue.finish()
        return found

    def settle(self) -> None:
        """No thread may be reading the trees when they change."""
        if self._ahead:
            self._ahead[2].finish()
        self._ahead = None

    def _start(self, rows: Vote) -> tuple[Vote, np.ndarray, TaskQueue]:
        stand = self._forest.stand
        found = np.empty((len(stand.members), rows.stop - rows.start), np.int32)

        def find(hand: slice) -> None:
            route(stand.tests[hand], stand.subsets[hand], self._values, rows.start, found[hand])

        return rows, found, self._forest.pool.for_trees(find, *found.shape)
