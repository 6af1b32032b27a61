"""The lists of some attributes. One process has one shard; on Storm each task has one."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from . import passes
from .levels import SPLIT, Level, Marks, merge_findings, merge_marks, no_findings
from .settings import Settings
from .sorting import sort_into
from .storage import Banks, Columns
from .subsets import new_matrix

# Fewer entries are not worth waking another thread for.
_LEAST_SHARED = 100_000


class Shard(ExitStack):
    """Takes rows with `append`, and then does what `Grower.grow` asks. Closing frees its files."""

    def __init__(self, features: Sequence[int], settings: Settings, threads: int = 1) -> None:
        super().__init__()
        self._features, self._least = np.array(features, np.int64), settings.min_samples_leaf
        self._budget, self._threads = settings.memory << 20, threads
        # The lists will take as much room again.
        self._columns = Columns(self._budget // 2)
        self.enter_context(self._columns.disk)
        self._pool = self.enter_context(ThreadPoolExecutor(threads)) if threads > 1 else None
        self._labels: list[np.ndarray] = []
        self.weights: np.ndarray | None = None

    def append(self, values: np.ndarray, labels: np.ndarray) -> None:
        self._columns.append(values)
        self._labels.append(labels.astype(np.int16))

    def sort(self, codes: np.ndarray, classes: int) -> None:
        """`codes` says for each feature how many it has; 0 if it is numeric."""
        labels, rows = np.concatenate(self._labels), self._columns.rows
        self._labels, self._codes, self._length = [], codes, rows
        self._banks = Banks(len(self._features), rows, self._budget - self._columns.bytes_in_memory)
        self.enter_context(self._banks.disk)
        values = min(int(codes.max()) + 1, rows)
        self._matrices = [new_matrix(values, classes) for _ in range(self._threads)]
        self._spares = np.empty((self._threads, rows + 1), np.int64)

        def sort_one(lists: np.ndarray, first: int, own: int) -> None:
            coded = bool(codes[self._features[own]])
            column = np.array(self._columns.column(own), float, copy=None, order="C")
            sort_into(lists[own - first], column, labels, coded)

        # Last the group that stays in memory, which leaves its room to the others' sorts.
        for group in reversed(self._banks.groups):
            with self._banks.changing(group, 0, rows) as lists:
                owns = range(group.start, group.stop)
                # Each sort takes the room of two lists, so under a tight budget they take turns.
                shared = lists.size >= _LEAST_SHARED and len(self._banks.groups) == 1
                self._each(partial(sort_one, lists, group.start), owns, shared)

    def search(self, *parts: np.ndarray) -> np.ndarray:
        """The best split on these attributes for each node of a `Level`."""
        level = Level(*parts)
        last = level.parents[-1]
        before, self._length, self._level = self._length, int(last["stop"]), level
        threads = self._threads_for(level)
        findings = [no_findings(len(level.nodes)) for _ in range(threads)]

        def search_part(lists: np.ndarray, group: slice, thread: int) -> None:
            own = self._spares[thread], self._matrices[thread], findings[thread]
            passes.search(lists, *self._task(group), thread, threads, *own)

        for group in self._banks.groups:
            with self._banks.changing(group, before, self._length) as lists:
                if last["source"] != last["start"]:
                    passes.close_gaps(lists, level.parents)
                self._each(partial(search_part, lists, group), range(threads))
        return merge_findings(findings)

    def mark(self, findings: np.ndarray, subset_bytes: int) -> Marks:
        """The row-to-child table, as far as these attributes have won."""
        level, threads = self._level, self._threads_for(self._level)
        marks = [
            Marks(
                np.zeros(len(findings), SPLIT),
                np.zeros(level.totals.shape),
                np.zeros(self._columns.rows // 8 + 1, np.uint8),
                np.zeros(subset_bytes, np.uint8),
            )
            for _ in range(threads)
        ]

        def mark_part(lists: np.ndarray, group: slice, thread: int) -> None:
            own = findings, self._matrices[thread], marks[thread]
            passes.mark(lists, *self._task(group), thread, threads, *own)

        for group in self._banks.groups:
            self._each(partial(mark_part, self._banks.reading(group), group), range(threads))
        return merge_marks(marks)

    def look_up(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values of some rows in some features; 0 for the features of other shards."""
        del self._banks, self._spares  # The lists have done their work.
        values = np.zeros(rows.shape)
        for own, feature in enumerate(self._features.tolist()):
            if len(asked := np.flatnonzero(features == feature)):
                values[asked] = self._columns.column(own)[rows[asked]]
        return values

    def _task(self, group: slice) -> tuple[np.ndarray, np.ndarray, Any, Level, int]:
        return self._features[group], self._codes, self.weights, self._level, self._least

    def _threads_for(self, level: Level) -> int:
        if self._pool is None:
            return 1
        rows = int((level.parents["stop"] - level.parents["start"]).sum())
        return self._threads if rows * len(self._features) >= _LEAST_SHARED else 1

    def _each(self, work: Callable[[int], None], parts: range, shared: bool = True) -> None:
        shared &= len(parts) > 1
        each: Callable[..., Iterable[None]] = self._pool.map if self._pool and shared else map
        list(each(work, parts))
