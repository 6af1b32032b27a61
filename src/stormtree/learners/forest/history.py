"""What the forest knows of its stream, besides its trees and stored rows."""

from typing import NamedTuple

import numpy as np

from stormtree.trees.drift import HISTORY
from stormtree.trees.recency import RECENCY_INPUTS
from stormtree.trees.simd import padded

from .ensemble import pad_to
from .recency import INPUTS

CLOCK = np.dtype(
    [
        ("rows", np.int64),
        ("outputs", np.int64),  # classes seen; 1 for regression, once there is a row
        ("period_start", np.int64),  # a row number, like the next three
        ("period_end", np.int64),
        ("join_at", np.int64),  # when the requested trees join
        ("concept_start", np.int64),
        ("periods", np.int64),  # full periods that have ended
        ("hard", np.int64),  # hard rows in this period
        ("serials", np.int64),  # candidates requested
        ("swaps", np.int64),  # trees that have joined
        ("drifts", np.int64),
        ("alarm", np.int64),  # if drift was just detected, the rows since it began
        ("intervals", np.int64),  # finished intervals in `History.errors`
        ("last_labels", np.int64, 2),
        ("score", np.float64),  # hits, or the sum of absolute errors
        ("recent_score", np.float64),  # their moving mean
        ("mean_weight", np.float64),
        ("freshness", np.float64),  # of the next row; see `buffer`
        # The inputs and coefficients of the linear model in `recency`
        ("cues", np.float64, INPUTS),
        ("trust", np.float64, INPUTS),
    ]
)


class History(NamedTuple):
    clock: np.ndarray  # one CLOCK record
    errors: np.ndarray  # for `trees.drift`
    # These two are for `trees.recency`. The forest's predicted class takes the place of a leaf.
    traces: np.ndarray
    trust: np.ndarray

    @classmethod
    def new(cls) -> History:
        clock = np.zeros(1, CLOCK)
        clock["freshness"] = 1
        empty = np.zeros((1, 2, 0), np.float32), np.zeros((RECENCY_INPUTS, 0), np.float32)
        return cls(clock, np.zeros((HISTORY, 2), np.int64), *empty)

    def resized(self, outputs: int) -> History:
        width = padded(outputs)
        traces = pad_to(self.traces, 1 + outputs, 2, width)[: 1 + outputs, :, :width]
        trust = pad_to(self.trust, RECENCY_INPUTS, width)[:, :width]
        return self._replace(traces=traces.copy(), trust=trust.copy())
