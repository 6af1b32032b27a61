"""Finds a split at a node where no single column says anything, as in XOR.

The node's rows are put into two halves by their targets, and a sample takes rows from each half in
turn. Sets of columns are screened on as much of the sample as a budget allows, and a promising set
is tested on all of it, by a bound that allows for every set that was screened. There are two tests:

- Parity. Each column becomes one bit, and the XOR of two to five bits is compared with the half.
- Grid. Two columns' bins form cells, which get a chi-squared test. This finds checkerboards, and
  XORs of many categories.

A budget counts steps of about a nanosecond. It is never measured, so every host finds the same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, kernel

from .binning import EDGES, MISSING_BIN, SAMPLE, bin_of, draw_edges
from .ordering import midpoint

# Callers need pass no more rows than this, unless one class is rare.
MOST_ROWS = 8_192
# A search with a smaller budget would cost more to start than to run.
LEAST_BUDGET = 40_000
# Columns that interact at a node need little evidence to be believed at its children.
KNOWN_DELTA = 0.05
_GRID = 0
# The tests, in the order in which they are tried. A number above 0 is the size of a parity's set.
_TESTS = (2, _GRID, 3, 4, 5)
_FEWEST_ROWS, _FEWEST_SCREENED = 24, 128
# A split must reveal this much, as XOR does with 43% of its labels flipped. Streams whose rows
# depend on each other are full of weaker patterns, which do not last.
_LEAST_NATS_A_ROW = 0.01
_BINS = 128  # Categories share bins if there are more.
_BINNING_STEPS, _CELL_STEPS = 5, 3


class Table(NamedTuple):
    values: np.ndarray  # (features, rows)
    categorical: np.ndarray  # by feature


class Interaction(NamedTuple):
    """Columns that tell the target together, and a split on the first that lets the others show."""

    features: np.ndarray
    nats: float  # the evidence that the split reveals
    threshold: float
    left_codes: np.ndarray  # the categories that go left
    missing_left: bool


def ample_budget(features: int) -> float:
    """Enough for sets of four among 100 columns, of three among 300, or of two among 1,500."""
    return 2**25 * min(1, 128 / features)


def halve_classes(labels: np.ndarray, seed: int) -> np.ndarray:
    """Put rows into two halves by their classes. The seed decides which classes go together."""
    counts = np.bincount(labels)
    return _upper_half(counts, _shuffled(len(counts), seed))[labels]


def halve_numbers(targets: np.ndarray) -> np.ndarray:
    _, ranks, counts = np.unique(targets, return_inverse=True, return_counts=True)
    return _upper_half(counts, np.arange(len(counts)))[ranks]


def find_interaction(
    table: Table,
    rows: np.ndarray,
    halves: np.ndarray,
    features: np.ndarray,
    budget: float,
    delta: float,
    seed: int,
) -> Interaction | None:
    """Search `features` on `rows`, the first of which are used most. `halves` has a flag for each.

    On noise, the probability of a find is below `delta`.
    """
    lower, upper = rows[~halves], rows[halves]
    size = min(2 * len(lower), 2 * len(upper), MOST_ROWS)
    if size < _FEWEST_ROWS or len(features) < 2:
        return None
    sample = np.empty(size, np.int64)
    sample[::2], sample[1::2] = lower[: size // 2], upper[: size // 2]
    order = _shuffled(_BINS, seed)
    screened = _affordable(budget, len(features) * _BINNING_STEPS, size)
    if not screened:
        return None
    budget -= screened * len(features) * _BINNING_STEPS
    columns = _bin_columns(*table, features, sample[:screened], order)
    for test in _TESTS:
        sets = math.comb(len(features), test or 2)
        steps = sets * (1 / 64 if test else _CELL_STEPS)
        if not sets or not (used := _affordable(budget, steps, screened)):
            continue
        budget -= used * steps
        nats, places = _best_set(test, *columns, used)
        if nats < math.log(sets):
            continue
        members = features[places]
        bins, bits = _bin_columns(*table, members, sample, order)
        nats = _best_set(test, bins, bits, size)[0] - math.log(sets)
        if nats > (needed := math.log(2 * len(_TESTS) / delta)):
            found = _best_split(table, members, sample, bins, bits)
            if found.nats > max(needed, _LEAST_NATS_A_ROW * size):
                return found
    return None


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, with a checkerboard."""
    rows = np.arange(256)
    values = np.array([rows % 4, rows // 4 % 4], float)
    halves = halve_numbers(values.sum(axis=0) % 2)
    find_interaction(Table(values, np.zeros(2, bool)), rows, halves, rows[:2], 1e6, KNOWN_DELTA, 0)


def _affordable(budget: float, steps_per_row: float, rows: int) -> int:
    """How many rows a stage may use. It takes a quarter of the budget, or more if it must."""
    wanted = min(max(int(budget / 4 / steps_per_row) // 64 * 64, _FEWEST_SCREENED), rows)
    return wanted if wanted * steps_per_row <= budget else 0


def _shuffled(size: int, seed: int) -> np.ndarray:
    keys = (np.arange(1, size + 1) + seed % 2**20 * 40_503) * 48_271 % (2**31 - 1)
    return np.argsort(keys * keys % 65_521, kind="stable")


@kernel
def _upper_half(counts: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Cut an order of bins as evenly as their counts allow, and flag those after the cut."""
    upper, whole, below = np.empty(len(counts), np.bool_), 0, 0
    for count in counts:
        whole += count
    for bin in order:
        upper[bin] = 2 * below + counts[bin] > whole
        below += counts[bin]
    return upper


@kernel
def _bin_columns(
    values: np.ndarray,
    categorical: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    shuffled: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's bins, and the bitset of the rows in the upper half of those bins."""
    bins = np.empty((len(features), len(rows)), np.uint8)
    bits = np.zeros((len(features), (len(rows) + 63) // 64), np.uint64)
    work, edges, ascending = np.empty((2, SAMPLE)), np.empty(EDGES), np.arange(_BINS)
    for place, feature in enumerate(features):
        column, own, counts = values[feature], bins[place], np.zeros(_BINS, np.int64)
        if categorical[feature]:
            for at, row in enumerate(rows):
                value = column[np.uintp(row)]
                own[at] = 1 + int(value) % (_BINS - 1) if value == value else MISSING_BIN
        else:
            draw_edges(column, rows, work, edges)
            for at, row in enumerate(rows):
                own[at] = bin_of(edges, column[np.uintp(row)])
        for bin in own:
            counts[bin] += 1
        upper = _upper_half(counts, shuffled if categorical[feature] else ascending)
        for at in range(len(rows)):
            bits[place, at >> 6] |= np.uint64(upper[own[at]]) << np.uint64(at & 63)
    return bins, bits


def _best_set(test: int, bins: np.ndarray, bits: np.ndarray, rows: int) -> tuple[float, np.ndarray]:
    """The set of columns that does best on the first rows, and -log of the chance of its score."""
    places = np.zeros(test or 2, np.int64)
    nats = _best_parity(bits, rows, places) if test else _best_grid(bins, rows, places)
    return round(nats, 6), places  # Hosts may differ in a logarithm's last digit.


@inline
def _count_ones(word: Any) -> int:
    """The compiler makes one instruction of this."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + (word >> np.uint64(2) & pairs)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def _best_parity(bits: np.ndarray, rows: int, best: np.ndarray) -> float:
    """Fill in `best`, and return Hoeffding's exponent for its agreement with the halves."""
    words, last, widest = (rows + 63) // 64, len(best) - 1, -1
    # Line k is the XOR of the halves and the first k members.
    partial, members = np.zeros((len(best), words), np.uint64), np.zeros(len(best), np.int64)
    for row in range(1, rows, 2):
        partial[0, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    depth = 0
    while depth >= 0:
        if depth == last:
            for column in range(members[last], len(bits)):
                ones = 0
                for word in range(words):
                    ones += _count_ones(partial[last, word] ^ bits[np.uintp(column), word])
                if abs(2 * ones - rows) > widest:
                    widest, members[last] = abs(2 * ones - rows), column
                    for place in range(len(best)):
                        best[place] = members[place]
        if depth == last or members[depth] + last - depth >= len(bits):
            depth -= 1
            members[depth] += 1
        else:
            for word in range(words):
                partial[depth + 1, word] = partial[depth, word] ^ bits[members[depth], word]
            members[depth + 1] = members[depth] + 1
            depth += 1
    return widest**2 / (2 * rows)


@kernel
def _best_grid(bins: np.ndarray, rows: int, best: np.ndarray) -> float:
    """Fill in `best`, and return Chernoff's exponent for its chi-squared statistic."""
    # A cell's low 16 bits count its rows of the lower half, and its high bits those of the upper.
    cells, most = np.zeros(_BINS * _BINS, np.int32), -1.0
    used = np.empty(rows + 1, np.uint16)
    for first in range(len(bins)):
        for second in range(first):
            size = 0
            for row in range(rows):
                cell = np.uintp(bins[first, row] * _BINS + bins[second, row])
                used[np.uintp(size)] = cell
                size += cells[cell] == 0
                cells[cell] += 1 << 16 * (row & 1)
            statistic = freedom = 0.0
            for cell in used[:size]:
                lower, upper, cells[cell] = cells[cell] & 0xFFFF, cells[cell] >> 16, 0
                shared = lower + upper > 1  # A row that is alone in its cell says nothing.
                statistic += shared * (upper - lower) ** 2 / (lower + upper)
                freedom += shared
            ratio = max(statistic / max(freedom, 1), 1)
            nats = np.rint(freedom * (ratio - 1 - math.log(ratio)) * 2.0**19) / 2.0**20
            if nats > most:
                most, best[0], best[1] = nats, second, first
    return most


def _best_split(
    table: Table, members: np.ndarray, sample: np.ndarray, bins: np.ndarray, bits: np.ndarray
) -> Interaction:
    """The split on a member that makes the other members say the most."""
    flags = np.unpackbits(bits.view(np.uint8), axis=1, count=len(sample), bitorder="little")
    found = []
    for place, feature in enumerate(members):
        others = bins[1 - place] if len(members) == 2 else (flags.sum(axis=0) - flags[place]) % 2
        gain, *split = _best_cut(table.values[feature, sample], table.categorical[feature], others)
        found.append(Interaction(np.roll(members, -place), gain / 2, *split))
    return max(found, key=lambda interaction: interaction.nats)


def _best_cut(column: np.ndarray, categorical: bool, others: np.ndarray) -> tuple[Any, ...]:
    """Cut a column so that, on each side, the groups of `others` differ most between the halves.

    Returns the gain in chi-squared, beyond what either says alone, and the last three fields of
    an `Interaction`.
    """
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    others, orders = others.astype(np.int64), [np.arange(len(values))]
    if categorical:  # Power iteration brings together the categories that act alike.
        signs, sides = np.arange(len(column)) % 2 * 2 - 1, orders[0] == counts.argmax()
        for _ in range(8):
            pattern = np.bincount(others, signs * sides[places])
            leads = np.bincount(places, signs * pattern[others])
            sides = np.sign(leads)
        orders = [np.argsort(leads / counts, kind="stable")]
    elif np.isnan(values[-1]):
        orders.append(np.roll(orders[0], 1))
    ranked = (order.argsort()[places] for order in orders)
    cuts = [_scan(ranks, ranks.argsort(kind="stable"), others) for ranks in ranked]
    gain, cut = max(cuts)
    order = orders[cuts.index((gain, cut))]
    # Each group, and each category that is free to take a side, gains about 1 by chance.
    gain -= np.count_nonzero(np.bincount(others)) + categorical * len(values)
    left, right, no_codes = values[order[:cut]], values[order[cut:]], np.zeros(0, np.int64)
    if categorical:  # The lighter side goes left, so that unknown categories follow the heavier.
        left = left if 2 * counts[order[:cut]].sum() <= len(column) else right
        return gain, 0.0, left[~np.isnan(left)].astype(np.int64), bool(np.isnan(left).any())
    if not cut or np.isnan(left[-1]) or np.isnan(right[0]):
        return gain, np.inf, no_codes, False
    return gain, _between(left[-1], right[0]), no_codes, bool(np.isnan(left[0]))


@inline
def _move(cell: np.ndarray, rows: int, lead: int) -> float:
    """Add to a cell's rows and to its upper half's lead. Returns the change in chi-squared."""
    before = cell[1] ** 2 / max(cell[0], 1)
    cell[0] += rows
    cell[1] += lead
    return cell[1] ** 2 / max(cell[0], 1) - before


@kernel
def _scan(ranks: np.ndarray, order: np.ndarray, others: np.ndarray) -> tuple[float, int]:
    """The best gain, and how many ranks go left for it. Rows move left in this `order`."""
    # By side and group. The last group stands for the whole side.
    cells, gain, best, cut = np.zeros((2, _BINS + 1, 2), np.int64), 0.0, -np.inf, 0
    for row in range(len(ranks)):
        _move(cells[1, others[row]], 1, 2 * (row & 1) - 1)
        _move(cells[1, _BINS], 1, 2 * (row & 1) - 1)
    for at in range(len(order) - 1):
        row = order[at]
        for side in range(2):
            rows, lead = 1 - 2 * side, (1 - 2 * side) * (2 * (row & 1) - 1)
            gain += _move(cells[side, others[row]], rows, lead)
            gain -= _move(cells[side, _BINS], rows, lead)
        if gain > best and ranks[order[at + 1]] > ranks[row]:
            best, cut = gain, ranks[row] + 1
    return best, cut


@kernel
def _between(low: float, high: float) -> float:
    return midpoint(low, high)
