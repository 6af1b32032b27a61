"""The lists of some attributes. One process has one shard; on Storm each task has one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stormtree.learners.label_counts import STRAY

from . import passes
from .categories import new_matrix
from .levels import SPLIT, Level, Marks, merge_candidates, merge_marks, no_candidates
from .recoding import LEAST_POOLED, recode
from .settings import Settings
from .sorting import sort_into
from .storage import Columns, ListGroups
from .weights import normalise

# Fewer entries are not worth waking another thread for.
_LEAST_SHARED = 100_000


class Sorted(NamedTuple):
    """What a shard knows once it has sorted. The first three are the same in all shards."""

    totals: np.ndarray  # the weight of each class
    scales: np.ndarray  # each class's rows per unit of weight
    labels: np.ndarray  # of the sampled rows
    features: np.ndarray
    values: np.ndarray  # (features, sampled rows)
    codings: list[Any]  # by feature: a `Coding` or None


class Shard(ExitStack):
    """Takes rows with `append`, and then does what `grow` asks. Closing frees its files."""

    def __init__(self, features: Sequence[int], settings: Settings, threads: int = 1) -> None:
        super().__init__()
        self._features, self._least = np.array(features, np.int64), settings.min_samples_leaf
        self._budget, self._threads, self._prune = settings.memory << 20, threads, settings.prune
        # The other half of the budget is for the lists.
        self._columns = Columns(self._budget // 2)
        self.enter_context(self._columns.disk)
        self._pool = self.enter_context(ThreadPoolExecutor(threads)) if threads > 1 else None
        self._labels: list[np.ndarray] = []
        self.weights: np.ndarray | None = None

    def append(self, values: np.ndarray, labels: np.ndarray) -> None:
        self._columns.append(values)
        self._labels.append(labels)

    def sort(self, class_codes: np.ndarray, named: np.ndarray, sampled: np.ndarray) -> Sorted:
        """`named` has each feature's number of categories with a text, or -1 if it is numeric."""
        labels, scales = self._take_labels(class_codes)
        self._rows = self._length = rows = len(labels)
        budget = self._budget - self._columns.bytes_in_memory
        self._lists = ListGroups(len(self._features), rows, budget)
        self.enter_context(self._lists.disk)
        sample = np.empty((len(self._features), len(sampled)))
        codings: list[Any] = [None] * len(sample)

        def sort_one(lists: np.ndarray, first: int, own: int) -> None:
            column = np.array(self._column(own), float, copy=None, order="C")
            if (categories := named[self._features[own]]) >= LEAST_POOLED:
                column, codings[own] = recode(column, labels, self._prune)
            sample[own] = column[sampled]
            sort_into(lists[own - first], column, labels, bool(categories >= 0))

        # The group that stays in memory comes last, so that the other sorts can use its share.
        for group in reversed(self._lists.groups):
            with self._lists.changing(group, 0, rows) as lists:
                indices = range(group.start, group.stop)
                # Each sort needs two lists' memory, so under a tight budget they take turns.
                shared = lists.size >= _LEAST_SHARED and len(self._lists.groups) == 1
                self._each(partial(sort_one, lists, group.start), indices, shared)
        totals = np.bincount(labels, self.weights).astype(float)
        return Sorted(totals, scales, labels[sampled], self._features, sample, codings)

    def prepare(self, codes: np.ndarray, classes: int) -> None:
        """`codes` has each feature's number of codes, or 0 if it is numeric."""
        values = min(int(codes.max()) + 2, self._rows)  # The pool and missing are values too.
        self._codes, self._spares = codes, np.empty((self._threads, self._rows + 1), np.int64)
        self._matrices = [new_matrix(values, classes) for _ in range(self._threads)]

    def search(self, *parts: np.ndarray) -> np.ndarray:
        """The best split on these attributes for each node of a `Level`."""
        level = Level(*parts)
        last = level.parents[-1]
        before, self._length, self._level = self._length, int(last["stop"]), level
        candidates = [no_candidates(len(level.nodes)) for _ in range(self._threads_for(level))]
        arguments = [(self._spares[thread], own) for thread, own in enumerate(candidates)]
        for group in self._lists.groups:
            with self._lists.changing(group, before, self._length) as lists:
                if last["source"] != last["start"]:
                    passes.close_gaps(lists, level.parents)
                self._run(passes.search, lists, group, arguments)
        return merge_candidates(candidates)

    def mark(self, candidates: np.ndarray, given: np.ndarray) -> Marks:
        """The row-to-child table, as far as these attributes have won."""
        marks = [
            Marks(
                np.zeros(len(candidates), SPLIT),
                np.zeros(self._level.totals.shape),
                np.zeros(self._rows // 8 + 1, np.uint8),
                np.zeros(len(given), np.uint8),
            )
            for _ in range(self._threads_for(self._level))
        ]
        arguments = [(candidates, given, own) for own in marks]
        for group in self._lists.groups:
            self._run(passes.mark, self._lists.reading(group), group, arguments)
        return merge_marks(marks)

    def look_up(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values of some rows in some features; 0 for the features of other shards."""
        del self._lists, self._spares
        values = np.zeros(rows.shape)
        for own, feature in enumerate(self._features.tolist()):
            if len(asked := np.flatnonzero(features == feature)):
                values[asked] = self._column(own)[rows[asked]]
        return values

    def _take_labels(self, class_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Leave out the rows with a stray label. Returns the others' classes, and `scales`."""
        labels, self._labels = class_codes.astype(np.int16)[np.concatenate(self._labels)], []
        self._kept = labels != STRAY if STRAY in class_codes else slice(None)
        labels, scales = labels[self._kept], np.ones(class_codes.max() + 1)
        if self.weights is not None:
            self.weights, scales = normalise(self.weights[self._kept], labels)
        return labels, scales

    def _column(self, own: int) -> np.ndarray:
        return self._columns.column(own)[self._kept]

    def _run(self, kernel: Any, lists: np.ndarray, group: slice, arguments: list[Any]) -> None:
        """Run a pass on as many threads as there are `arguments`."""
        shared = lists, self._features[group], self._codes, self.weights, self._least

        def run(thread: int) -> None:
            task = passes.Task(*shared, self._matrices[thread], thread, len(arguments))
            kernel(task, self._level, *arguments[thread])

        self._each(run, range(len(arguments)))

    def _threads_for(self, level: Level) -> int:
        if self._pool is None:
            return 1
        rows = int((level.parents["stop"] - level.parents["start"]).sum())
        return self._threads if rows * len(self._features) >= _LEAST_SHARED else 1

    def _each(self, work: Callable[[int], None], parts: range, shared: bool = True) -> None:
        each: Any = self._pool.map if self._pool and shared and len(parts) > 1 else map
        list(each(work, parts))
