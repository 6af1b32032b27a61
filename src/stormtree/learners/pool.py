"""Sharing out work: attributes among shards, and tasks among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

# A function that yields a result for each task that it is given
type Work = Callable[[Iterator[Any]], Iterable[Any]]
# Finding fewer leaves than this is quicker than waking a thread.
_LEAST_SHARED_LEAVES = 6_000


def assign(features: Sequence[int], shards: int) -> list[list[int]]:
    """Give the features to the shards in turn. Shards that would get none are left out."""
    shards = max(min(shards, len(features)), 1)
    return [sorted(features[first::shards]) for first in range(shards)]


class WorkerPool:
    """Threads that work beside the calling thread, which counts as one of the `threads`."""

    def __init__(self, threads: int) -> None:
        self.workers = threads - 1
        self.executor = ThreadPoolExecutor(self.workers) if self.workers else None

    def for_trees(self, action: Callable[[slice], None], trees: int, rows: int) -> TaskQueue:
        """Start calling `action` with slices that together cover the trees."""
        if not self.workers or trees * rows < _LEAST_SHARED_LEAVES:
            return TaskQueue(NO_WORKERS, partial(map, action), [slice(None)])
        size = -(-trees // (4 * (self.workers + 1)))
        slices = (slice(first, first + size) for first in range(0, trees, size))
        return TaskQueue(self, partial(map, action), slices)


NO_WORKERS = WorkerPool(threads=1)


class TaskQueue:
    """Tasks that a pool's workers start on at once. The caller joins in when it calls `finish`."""

    def __init__(self, pool: WorkerPool, work: Work, tasks: Iterable[Any]) -> None:
        self._work, self._tasks, executor = work, deque(tasks), pool.executor
        self._futures = [executor.submit(self._run) for _ in range(pool.workers) if executor]

    def finish(self) -> list[Any]:
        """The results, in no particular order."""
        results = self._run()
        for future in self._futures:
            results += [] if future.cancel() else future.result()
        return results

    def cancel(self) -> None:
        self._tasks.clear()

    def _run(self) -> list[Any]:
        return list(self._work(self._take())) if self._tasks else []

    def _take(self) -> Iterator[Any]:
        with suppress(IndexError):
            while True:
                yield self._tasks.popleft()
