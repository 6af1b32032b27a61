"""Keeps each numeric column's number of bins and its scale up to date."""

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.binning import NUMERIC_BINS

from .arrays import BINARY_BINS
from .tree_state import TreeState

_SAMPLE = 256
_RESCALE_ROWS = 20_000


def measure_columns(state: TreeState) -> None:
    clock, linear, window = state.clock, state.linear, state.window
    block = window.tail - state.open_rows, window.tail
    _widen_binary(window.arrays.values, *block, state.bins, linear.numeric)
    if clock["rows"] - clock["scaled_at"] >= min(clock["scaled_at"], _RESCALE_ROWS):
        clock["scaled_at"] = clock["rows"]
        _rescale(window.view().values, state.bins, linear.numeric, linear.scale)


@kernel
def _widen_binary(
    values: np.ndarray, start: int, stop: int, bins: np.ndarray, numeric: np.ndarray
) -> None:
    """Give all its bins to each numeric column that turns out to hold more than 0 and 1."""
    for feature in numeric:
        if bins[feature] == BINARY_BINS:
            others = 0
            for value in values[feature, start:stop]:
                others += (value == value) & (value != 0) & (value != 1)
            if others:
                bins[feature] = NUMERIC_BINS


def _rescale(values: np.ndarray, bins: np.ndarray, numeric: np.ndarray, scale: np.ndarray) -> None:
    """Measure each numeric column's centre and spread, by quantiles, on a sample of rows.

    A column keeps its scale unless that is far off, since a change disturbs the linear models.
    """
    rows = np.arange(min(values.shape[1], _SAMPLE)) * 2_654_435_761 % values.shape[1]
    sample = values[numeric[:, None], rows]
    sample[np.isinf(sample)] = np.nan
    sample.sort(axis=1)
    last = np.maximum((~np.isnan(sample)).sum(axis=1) - 1, 0)
    places = np.rint(last[:, None] * [0, 0.1, 0.5, 0.9, 1]).astype(int)
    least, low, centre, high, most = np.take_along_axis(sample, places, axis=1).T
    binary = bins[numeric] == BINARY_BINS
    with np.errstate(all="ignore"):
        inverse = 1 / np.where(high > low, high / 2.5 - low / 2.5, most / 2.5 - least / 2.5)
        centre, inverse = np.where(binary, 0.0, centre), np.where(binary, 2.0, inverse)
        ratio = scale[1] / inverse
        moved = np.abs(centre - scale[0]) * inverse
    far_off = np.isfinite(inverse) & ((ratio < 1 / 3) | (ratio > 3) | (moved > 2))
    scale[:, far_off] = centre[far_off], inverse[far_off]
