"""The only rows that are stored: S′, the hard ones, and by default a sample of the others.

It is a priority sample (Duffield, Lund and Thorup, 2007). A row's priority is its claim over a
uniform random number, and the rows with the highest priorities stay. Hard rows and new rows have
the larger claims, and weights undo the favour to hard rows, so that their noise is not learned.
"""

from typing import NamedTuple

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.tree import NONE

# A hard row's claim, where another's is 1
FAVOUR = 6.0
# A claim falls to 1/e over this many times the buffer's capacity, in rows.
_LIFE = 0.5
_FRESHEST = 2.0**100

KEPT = np.dtype(
    [
        ("row", np.int64),  # its number in the stream
        ("target", np.float64),
        ("weight", np.float64),
        ("freshness", np.float64),
        ("favour", np.float64),
        ("priority", np.float64),
        ("hard", np.int64),
    ]
)


class Buffer(NamedTuple):
    values: np.ndarray  # (features, places)
    kept: np.ndarray  # by place; a free one has no priority
    heap: np.ndarray  # places, the one of the lowest priority first

    @classmethod
    def of(cls, capacity: int, values: np.ndarray, kept: np.ndarray) -> Buffer:
        """If the rows do not fit, those of the lowest priorities are left out."""
        best = np.argsort(kept["priority"])[-capacity:]
        buffer = cls(
            np.zeros((len(values), capacity)), np.zeros(capacity, KEPT), np.arange(capacity)
        )
        taken = slice(capacity - len(best), capacity)
        buffer.values[:, taken], buffer.kept[taken] = values.take(best, axis=1), kept.take(best)
        return buffer

    @classmethod
    def empty(cls, capacity: int, features: int) -> Buffer:
        return cls.of(capacity, np.empty((features, 0)), np.empty(0, KEPT))

    @property
    def held(self) -> int:
        return int(np.count_nonzero(self.kept["priority"]))

    def rows(self, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the values and records, in the stream's order, from a row number on."""
        numbers = self.kept["row"]
        places = np.flatnonzero((self.kept["priority"] > 0) & (numbers >= first))
        places = places[np.argsort(numbers[places])]
        return self.values.take(places, axis=1), self.kept.take(places)

    def weights(self, kept: np.ndarray) -> np.ndarray:
        """What each row stands for, scaled so that a typical one has 1."""
        bar = self.kept["priority"][self.heap[0]]
        weights = kept["weight"] * np.maximum(kept["freshness"], bar / kept["favour"])
        weights = np.maximum(weights / weights.max(), 1e-100)
        # Running sums add in the same order on every processor.
        return weights * (weights.cumsum()[-1] / np.square(weights).cumsum()[-1])

    def discount_before(self, row: int, share: float) -> None:
        for field in ("freshness", "priority"):
            self.kept[field][self.kept["row"] < row] *= share
        self.heap[:] = np.argsort(self.kept["priority"])


@inline
def make_room(buffer: Buffer, priority: float) -> int:
    """The place of the lowest priority, now given this one; NONE if this one is lower still."""
    heap, kept, at = buffer.heap, buffer.kept, 0
    place = heap[0]
    if priority <= kept[place]["priority"]:
        return NONE
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap):
            child += kept[heap[child + 1]]["priority"] < kept[heap[child]]["priority"]
        if kept[heap[child]]["priority"] >= priority:
            break
        heap[at], at = heap[child], child
    heap[at], kept[place]["priority"] = place, priority
    return place


@inline
def age(buffer: Buffer, freshness: float) -> float:
    """The next row's freshness. Stored rows keep theirs, and so fall behind."""
    if freshness > _FRESHEST:
        for kept in buffer.kept:
            kept["freshness"] /= _FRESHEST
            kept["priority"] /= _FRESHEST
        freshness /= _FRESHEST
    return freshness * (1 + 1 / (_LIFE * len(buffer.kept)))
