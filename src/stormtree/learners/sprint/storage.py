"""Arrays that are kept in memory while a budget allows, and otherwise on disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import IO

import numpy as np

from stormtree.base.errors import StormtreeError


class SpillFile(ExitStack):
    """A temporary file. It has no name, so it goes away however the process ends."""

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile(buffering=0))

    def write(self, array: np.ndarray, offset: int) -> None:
        try:
            rest = array.reshape(-1).view(np.uint8)
            while len(rest):
                written = os.pwrite(self._file.fileno(), rest.data, offset)
                rest, offset = rest[written:], offset + written
        except OSError as error:
            raise StormtreeError(
                f"attribute lists cannot be written in {tempfile.gettempdir()}: {error.strerror}. "
                "Point TMPDIR at a folder with room, or raise the setting `memory`"
            ) from error

    def read(self, array: np.ndarray, offset: int) -> None:
        rest = array.view(np.uint8)
        while len(rest):
            count = os.preadv(self._file.fileno(), [rest.data], offset)
            rest, offset = rest[count:], offset + count

    def mapped(self, offset: int, shape: tuple[int, int]) -> np.ndarray:
        """Use this to read a small part, which then stays in memory."""
        return np.asarray(np.memmap(self._file, np.int64, "c", offset, shape))


class Columns:
    """The rows as they came, a batch at a time."""

    def __init__(self, budget: int) -> None:
        self._budget, self.disk = budget, SpillFile()
        # A batch is its values or their offset on disk, and its number of rows.
        self._batches: list[tuple[np.ndarray | int, int]] = []
        self.rows = self.bytes_in_memory = self._bytes_on_disk = 0

    def append(self, values: np.ndarray) -> None:
        self._batches.append((values, values.shape[1]))
        self.rows += values.shape[1]
        # The caller holds the first batch, so moving it to disk would free nothing.
        self.bytes_in_memory += values.nbytes * (len(self._batches) > 1)
        if self.bytes_in_memory > (0 if self._bytes_on_disk else self._budget):
            self._spill()

    def column(self, own: int) -> np.ndarray:
        (first, _), *others = self._batches
        if isinstance(first, np.ndarray) and not others:
            return first[own]
        column, start = np.empty(self.rows), 0
        for values, rows in self._batches:
            if isinstance(values, np.ndarray):
                column[start : start + rows] = values[own]
            else:
                self.disk.read(column[start : start + rows], values + 8 * own * rows)
            start += rows
        return column

    def _spill(self) -> None:
        for index, (values, rows) in enumerate(self._batches):
            if isinstance(values, np.ndarray):
                self.disk.write(values, self._bytes_on_disk)
                self._batches[index] = self._bytes_on_disk, rows
                self._bytes_on_disk += values.nbytes
        self.bytes_in_memory = 0


class ListGroups:
    """Attribute lists in groups: one that stays in memory, and the rest as they fit beside it."""

    def __init__(self, lists: int, rows: int, budget: int) -> None:
        self.disk, self._rows, fitting = SpillFile(), rows, budget // (8 * rows)
        width = max(fitting // 4, 1)
        kept = lists if lists <= fitting else max(fitting - width, 0)
        self._kept = np.empty((kept, rows), np.int64)
        self._loaded = np.empty((width * (kept < lists), rows), np.int64)
        self.groups = [slice(0, kept)] * (kept > 0)
        self.groups += [slice(own, min(own + width, lists)) for own in range(kept, lists, width)]

    @contextmanager
    def changing(self, group: slice, before: int, after: int) -> Iterator[np.ndarray]:
        """A group's lists, which are `before` entries long now, and `after` when done."""
        if group.stop <= len(self._kept):
            yield self._kept
            return
        lists = self._loaded[: group.stop - group.start]
        for own, entries in enumerate(lists, group.start):
            if before:
                self.disk.read(entries[:before], self._offset(own))
        yield lists
        for own, entries in enumerate(lists, group.start):
            self.disk.write(entries[:after], self._offset(own))

    def reading(self, group: slice) -> np.ndarray:
        if group.stop <= len(self._kept):
            return self._kept
        return self.disk.mapped(self._offset(group.start), (group.stop - group.start, self._rows))

    def _offset(self, own: int) -> int:
        return 8 * self._rows * (own - len(self._kept))
