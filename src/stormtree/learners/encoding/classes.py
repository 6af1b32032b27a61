"""Which labels are classes now. Each class costs time on every row, so junk must not stay one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stormtree.data import cells
from stormtree.data.codebook import MAX_CLASSES, Codebook
from stormtree.trees.scores import REAL_ROWS, stray_classes

# These take the place of a code: the label has not come often enough, or there is no room for it.
WAITING, NO_ROOM = -1, -2

# A class with fewer rows than this may be junk. The more such classes there are, the more often a
# new label must come before it joins them.
_PROVEN_ROWS, _UNPROVEN_A_STEP, MOST_TRIES = 4, 16, 16
# At the start all classes are new, so these many join at once.
_FIRST_CLASSES, _FIRST_ROWS = 32, 1_000
_MOST_WAITING = 10_000
# A class is dead once it has been away for this many rows, and this many times its usual gap.
_LEAST_ABSENCE, _GAPS = 65_536, 20
# A real class may be seasonal, and a few cost little, so these are given longer.
_FEW_CLASSES, _LONG_ABSENCE = 16, 1_000_000


class Classes:
    """The lists are by code. Times are in rows."""

    def __init__(self, codebook: Codebook) -> None:
        self._codebook = codebook
        # Classes that are already there have been learned, so they count as real.
        self._rows = [REAL_ROWS] * len(codebook.classes)
        self._first, self._last = [0] * len(self._rows), [0] * len(self._rows)
        self._waiting: dict[str | None, int] = {}  # how often each has come, the latest last
        self.declared: frozenset[str | None] = frozenset()  # These keys join at once.

    def encode_one(self, label: Any, now: int) -> int:
        if (code := self._codebook.class_code(label)) < 0 and (code := self._admit(label, now)) < 0:
            return code
        self._rows[code] += 1
        self._last[code] = now
        return code

    def encode(self, labels: Sequence[Any], indices: np.ndarray, now: int) -> np.ndarray:
        """`encode_one` for the rows whose labels are at these indices."""
        present = np.flatnonzero(np.bincount(indices, minlength=len(labels)))
        lookup, codes = np.full(len(labels), WAITING, np.int32), np.empty(len(indices), np.int32)
        start, length = 0, 64
        while start < len(indices):
            lookup[present] = [self._codebook.class_code(labels[at]) for at in present.tolist()]
            # The order of the rows matters only to labels that are not proven yet.
            proven = (np.array([*self._rows, 0]) >= _PROVEN_ROWS)[lookup]
            stop = len(indices) if proven[present].all() else start + length
            part, own = indices[start:stop], codes[start:stop]
            lookup.take(part, out=own)
            settled = proven[part]
            counts = np.bincount(own[settled], minlength=len(self._rows))
            self._rows = (counts + self._rows).tolist() if self._rows else []
            for row in np.flatnonzero(~settled).tolist():
                own[row] = self.encode_one(labels[part[row]], now + start + row)
            start, length = stop, length * 4
        last = np.array([*self._last, 0, 0])  # The negative codes index the extra places.
        np.maximum.at(last, codes, np.arange(now, now + len(codes)))
        self._last = last[:-2].tolist()
        return codes

    def _admit(self, label: Any, now: int) -> int:
        key, classes = cells.class_key(label), len(self._rows)
        unproven = sum(map(self._rows.count, range(_PROVEN_ROWS)))
        suspect = len(self._waiting) > 1 or unproven >= 2 + (classes - unproven) // 4
        needed = 1 + suspect + unproven // _UNPROVEN_A_STEP
        if key in self.declared or (classes < _FIRST_CLASSES and now < _FIRST_ROWS):
            needed = 1
        tries = self._waiting.pop(key, 0) + 1
        if tries < min(needed, MOST_TRIES) or classes >= MAX_CLASSES:
            self._waiting[key] = tries
            if len(self._waiting) > _MOST_WAITING:
                self._forget_waiting()
            return WAITING if tries < MOST_TRIES else NO_ROOM
        for by_code, first in ((self._rows, 0), (self._first, now), (self._last, now)):
            by_code.append(first)
        return self._codebook.encode_label(label)

    def _forget_waiting(self) -> None:
        """Keep the half that came last."""
        self._waiting = dict(list(self._waiting.items())[len(self._waiting) // 2 + 1 :])

    def absent(self, now: int) -> np.ndarray:
        """Which classes look dead. Labels that have waited long are forgotten."""
        self._forget_waiting()
        rows, last = np.array(self._rows), np.array(self._last)
        real = rows >= REAL_ROWS
        usual_gap = (last - self._first) / np.maximum(rows - 1, 1)
        least = np.where(real & (real.sum() <= _FEW_CLASSES), _LONG_ABSENCE, _LEAST_ABSENCE)
        dead = now - last >= np.maximum(least, np.minimum(_GAPS * usual_gap, 2 * _LONG_ABSENCE))
        dead[np.lexsort((last, real))[-2:]] = False  # A classifier keeps two classes.
        return dead

    def strays(self) -> list[int]:
        return stray_classes(np.array(self._rows)).nonzero()[0].tolist()

    def keep(self, codes: np.ndarray) -> None:
        self._codebook.keep_classes(codes.tolist())
        for by_code in (self._rows, self._first, self._last):
            by_code[:] = [by_code[code] for code in codes]

    def to_parts(self) -> dict[str, Any]:
        by_code = np.array([self._rows, self._first, self._last], np.int64)
        return {"by_code": by_code, "waiting": list(self._waiting.items())}

    def restore(self, parts: Mapping[str, Any]) -> None:
        if parts["by_code"].dtype != np.int64 or parts["by_code"].shape != (3, len(self._rows)):
            raise ValueError("its counts of classes do not fit its classes")
        self._rows, self._first, self._last = parts["by_code"].tolist()
        self._waiting = {key: int(tries) for key, tries in parts["waiting"]}
