"""The stored rows: the hard ones (the paper's S′) and, by default, a sample of the others.

This is priority sampling (Duffield, Lund and Thorup, 2007). A row's priority is its `bias` times
its `freshness` over a uniform random number, and the rows of highest priority stay. Training
weights undo the bias to hard rows, so that their noise is not learned.
"""

from typing import NamedTuple

import numpy as np

from stormtree.base.jit import inline
from stormtree.trees.tree import NONE

# Freshness grows by a factor of e in this many times the buffer's capacity of rows.
_LIFETIME = 0.5
_RESCALE_AT = 2.0**100

RECORD = np.dtype(
    [
        ("row", np.int64),  # its number in the stream
        ("target", np.float64),
        ("weight", np.float64),
        ("freshness", np.float64),  # larger for later rows (forward decay)
        ("bias", np.float64),  # above 1 for hard rows
        ("priority", np.float64),  # 0 in a free slot
        ("hard", np.int64),
    ]
)


class Buffer(NamedTuple):
    values: np.ndarray  # (features, slots)
    records: np.ndarray
    heap: np.ndarray  # the slots, as a min-heap by priority

    @classmethod
    def empty(cls, capacity: int, features: int) -> Buffer:
        return cls(np.zeros((features, capacity)), np.zeros(capacity, RECORD), np.arange(capacity))

    @classmethod
    def of(cls, capacity: int, values: np.ndarray, records: np.ndarray) -> Buffer:
        """If the rows do not fit, those of lowest priority are left out."""
        buffer, best = cls.empty(capacity, len(values)), np.argsort(records["priority"])[-capacity:]
        buffer.values[:, capacity - len(best) :] = values.take(best, axis=1)
        buffer.records[capacity - len(best) :] = records.take(best)
        return buffer

    def rows(self, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Copy the values and records from row number `first` on, in the stream's order."""
        numbers = self.records["row"]
        slots = np.flatnonzero((self.records["priority"] > 0) & (numbers >= first))
        slots = slots[np.argsort(numbers[slots])]
        return self.values.take(slots, axis=1), self.records.take(slots)

    def weights(self, records: np.ndarray) -> np.ndarray:
        """The rows' training weights, scaled so that a typical one is 1."""
        lowest = self.records["priority"][self.heap[0]]
        weights = records["weight"] * np.maximum(records["freshness"], lowest / records["bias"])
        weights = np.maximum(weights / weights.max(), 1e-100)
        # Unlike `sum`, `cumsum` adds in the same order on every processor.
        return weights * (weights.cumsum()[-1] / np.square(weights).cumsum()[-1])

    def discount_before(self, row: int, factor: float) -> None:
        for field in ("freshness", "priority"):
            self.records[field][self.records["row"] < row] *= factor
        self.heap[:] = np.argsort(self.records["priority"])


@inline
def replace_lowest(buffer: Buffer, priority: float) -> int:
    """Give a new row the slot of lowest priority. Returns NONE if its own is lower still."""
    heap, records, at = buffer.heap, buffer.records, 0
    slot = heap[0]
    if priority <= records[slot]["priority"]:
        return NONE
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap):
            child += records[heap[child + 1]]["priority"] < records[heap[child]]["priority"]
        if records[heap[child]]["priority"] >= priority:
            break
        heap[at], at = heap[child], child
    heap[at], records[slot]["priority"] = slot, priority
    return slot


@inline
def next_freshness(buffer: Buffer, freshness: float) -> float:
    if freshness > _RESCALE_AT:
        for record in buffer.records:
            record["freshness"] /= _RESCALE_AT
            record["priority"] /= _RESCALE_AT
        freshness /= _RESCALE_AT
    return freshness * (1 + 1 / (_LIFETIME * len(buffer.records)))
