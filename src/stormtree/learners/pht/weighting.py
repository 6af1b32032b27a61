"""What class weights do besides scaling the counts.

A few heavy rows must not pass for much evidence. So errors, tests of alternates and the linear
models see a sample of the rows, drawn in proportion to their classes' weights. Every test then
works on plain counts, for which its bound holds.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import inline


@inline
def is_sampled(row: int, probability: float) -> Any:
    """A random draw that depends on the row's number alone."""
    mixed = np.uint64(row + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (mixed >> np.uint64(11)) * 2.0**-53 < probability


def effective_rows(rows: np.ndarray, counts: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """How many unweighted rows would measure a gain as precisely as these weighted ones.

    `counts` has a line of class counts for each node. With two classes of m and M rows, and q as
    one's share of the weight, this is 1 / (q (1 - q) (1/m + 1/M)).
    """
    weights = class_weights[: counts.shape[1]]
    with np.errstate(all="ignore"):
        shares = counts / counts.sum(axis=1, keepdims=True)
        others = np.where(counts > 0, 1 - shares, 0)
        noise = (others * weights).sum(axis=1) / others.sum(axis=1)
        ratio = 1 / (shares / weights).sum(axis=1) / noise
    return np.maximum(np.rint(rows * np.fmin(ratio, 1)), 1)
