"""Finding leaves in one process. While a block is learned, spare threads start on the next one."""

import numpy as np

from stormtree.learners.pool import TaskQueue

from .ensemble import route
from .forest import Forest, LeafRequest


class Router:
    """Routes one table of values, whose first `prefetch` rows will be requested in order."""

    def __init__(self, forest: Forest, values: np.ndarray, prefetch: int = 0) -> None:
        self._forest, self._values = forest, values
        self._prefetch = prefetch if forest.pool.workers else 0
        self._ahead: tuple[LeafRequest, np.ndarray, TaskQueue] | None = None

    def leaves(self, asked: LeafRequest) -> np.ndarray:
        if self._ahead:
            rows, found, _ = self._ahead
            self.wait()
            if rows.start == asked.start and asked.stop <= rows.stop:
                return np.ascontiguousarray(found[:, : asked.stop - asked.start])
        _, found, queue = self._start(asked)
        if asked.stop < self._prefetch and not self._forest.request:
            stop = min(asked.start + self._forest.rows_ahead(), self._prefetch)
            self._ahead = self._start(LeafRequest(asked.stop, stop)) if stop > asked.stop else None
        queue.finish()
        return found

    def wait(self) -> None:
        """Call this before the trees change, so that no thread is reading them."""
        if self._ahead:
            self._ahead[2].finish()
        self._ahead = None

    def _start(self, rows: LeafRequest) -> tuple[LeafRequest, np.ndarray, TaskQueue]:
        trees = self._forest.ensemble
        found = np.empty((len(trees.members), rows.stop - rows.start), np.int32)

        def find(part: slice) -> None:
            route(trees.tests[part], trees.subsets[part], self._values, rows.start, found[part])

        return rows, found, self._forest.pool.for_trees(find, *found.shape)
