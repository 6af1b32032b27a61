"""How a node's values fall into bins, whose edges come from that node's own rows."""

import numpy as np

from stormtree.base.jit import inline

from .ordering import midpoint
from .simd import count_below

MISSING_BIN = 0
# The bin for missing values comes first, then those between the edges. The outermost edges enclose
# the sample, so rows in the outer bins show that a column's range has moved.
EDGES = 16
NUMERIC_BINS = EDGES + 2
SAMPLE = 3 * EDGES


@inline
def draw_edges(column: np.ndarray, rows: np.ndarray, work: np.ndarray, edges: np.ndarray) -> None:
    """Place edges at quantiles of a sample of the rows' values. `work` is (2, SAMPLE)."""
    sample, ranked = work[0], work[1]
    sample[:], ranked[:], edges[:] = np.inf, np.nan, np.inf
    # A prime stride visits every row once, and does not fall in step with periodic data.
    stride, at, size = 2_654_435_761 % max(len(rows), 1), 0, 0
    for _ in range(len(rows)):
        value = column[rows[at]]
        at += stride - len(rows) * (at + stride >= len(rows))
        if value == value:
            sample[size] = value
            size += 1
            if size == SAMPLE:
                break
    if size == 0:
        return
    distinct = 0
    for value in sample[:size]:  # Equal values share a rank, and leave the next ranks empty.
        rank = 0
        for first in range(0, SAMPLE, EDGES):
            rank += count_below(sample, (first,), value)
        distinct += np.isnan(ranked[rank])
        ranked[rank] = value
    previous = ranked[0]
    edges[0], drawn = np.nextafter(previous, -np.inf), 1
    for rank in range(1, size):
        if not np.isnan(ranked[rank]):
            if distinct < EDGES or rank * (EDGES - 1) >= drawn * size:
                edges[drawn] = midpoint(previous, ranked[rank])
                drawn += 1
            previous = ranked[rank]
    edges[drawn] = previous


@inline
def bin_of(edges: np.ndarray, value: float) -> int:
    return (value == value) + count_below(edges, (0,), value)
