"""A hash table that numbers ids in the order in which they come, and forgets the oldest.

It holds 128 bits of an id's hash in place of the id. A dict of millions of strings would take three
times the memory, and most of EvaluateBolt's time.
"""

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.data.message_columns import ByteStrings

UNKNOWN = -1
_HASH, _CHECK, _NUMBER = range(3)  # the columns of the table; a free slot has the number 0
_FULLEST, _ROOM, _FEWEST_SLOTS = 0.7, 2.5, 1_024
_FACTORS = 0x2545F4914F6CDD1D, 0x369DEA0F31A53F85


class IdIndex:
    """`first` is the lowest number that is held, and `next` is for the next id that is new."""

    def __init__(self) -> None:
        self.first = self.next = self._oldest_in_table = 1
        self._table = np.zeros((_FEWEST_SLOTS, 3), np.int64)
        # Nobody can choose ids that collide. The hashes are never stored.
        self._seeds = np.random.default_rng().integers(2**63, size=2)

    def __len__(self) -> int:
        return self.next - self.first

    def look_up(self, ids: ByteStrings, add: bool) -> np.ndarray:
        """Each id's number, or UNKNOWN. With `add`, such an id gets the next number."""
        count = len(ids.sizes)
        if add and self.next + count - self._oldest_in_table > _FULLEST * len(self._table):
            table = np.zeros((int(_ROOM * (len(self) + count)) + _FEWEST_SLOTS, 3), np.int64)
            _move(self._table, self.first, table)
            self._table, self._oldest_in_table = table, self.first
        hashes, numbers = np.empty((count, 2), np.int64), np.empty(count, np.int64)
        _hash(np.frombuffer(ids.data, np.uint8), ids.sizes, self._seeds, hashes)
        self.next = _look_up(self._table, hashes, self.first, self.next, add, numbers)
        return numbers


@inline
def _mixed(state: int, factor: int) -> int:
    state *= factor
    return state ^ (state >> 32 & 0xFFFFFFFF)


@lean_kernel
def _hash(data: np.ndarray, sizes: np.ndarray, seeds: np.ndarray, hashes: np.ndarray) -> None:
    at = 0
    for item in range(len(sizes)):
        one, other = seeds[0], seeds[1]
        for place in range(at, at + sizes[item] + 1):
            letter = data[np.uintp(place)]
            one, other = _mixed(one ^ letter, _FACTORS[0]), _mixed(other ^ letter, _FACTORS[1])
        hashes[item, _HASH], hashes[item, _CHECK] = _mixed(one, _FACTORS[1]), other
        at += sizes[item] + 1


@inline
def _home(table: np.ndarray, hashed: int) -> int:
    """Slots keep their order when the table is resized, so moving them is quick."""
    return (hashed >> 33 & 0x7FFFFFFF) * len(table) >> 31


@lean_kernel
def _look_up(
    table: np.ndarray, hashes: np.ndarray, first: int, fresh: int, add: bool, numbers: np.ndarray
) -> int:
    for item in range(len(hashes)):
        hashed, check = hashes[item, _HASH], hashes[item, _CHECK]
        slot = _home(table, hashed)
        while table[slot, _NUMBER] and (table[slot, _HASH] ^ hashed | table[slot, _CHECK] ^ check):
            slot = slot + 1 if slot + 1 < len(table) else 0
        numbers[item] = table[slot, _NUMBER] if table[slot, _NUMBER] >= first else UNKNOWN
        if add and numbers[item] == UNKNOWN:
            table[slot, _HASH], table[slot, _CHECK], table[slot, _NUMBER] = hashed, check, fresh
            fresh += 1
    return fresh


@lean_kernel
def _move(old: np.ndarray, first: int, table: np.ndarray) -> None:
    for source in range(len(old)):
        if old[source, _NUMBER] >= first:
            slot = _home(table, old[source, _HASH])
            while table[slot, _NUMBER]:
                slot = slot + 1 if slot + 1 < len(table) else 0
            for column in range(3):
                table[slot, column] = old[source, column]
