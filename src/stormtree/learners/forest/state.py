"""What the forest knows of its stream, besides its trees and stored rows."""

from typing import NamedTuple

import numpy as np

from stormtree.trees.drift import HISTORY
from stormtree.trees.recency import CUES
from stormtree.trees.simd import padded

from .ensemble import at_least

NUMBER_CUES = 5

CLOCK = np.dtype(
    [
        ("rows", np.int64),
        ("outputs", np.int64),  # classes seen; 1 for regression, once there is a row
        ("period_start", np.int64),  # a row count, like the next three
        ("period_end", np.int64),
        ("join_at", np.int64),  # when the trees on order join
        ("calm_since", np.int64),  # where the present concept began
        ("periods", np.int64),  # full ones that have ended
        ("hard", np.int64),  # rows of this period whose margin was at or under the threshold
        ("serials", np.int64),  # candidates ordered
        ("swaps", np.int64),  # trees that have joined
        ("drifts", np.int64),
        ("alarm", np.int64),  # if drift was just detected, the rows since it began
        ("intervals", np.int64),  # finished lines of `Memory.errors`
        ("last_labels", np.int64, 2),
        ("score", np.float64),  # hits, or the sum of absolute errors
        ("recent_score", np.float64),  # their mean, lately
        ("mean_weight", np.float64),
        ("freshness", np.float64),  # of the last row; see `buffer`
        # For regression: what the latest labels say, and how far each cue is trusted
        ("cues", np.float64, NUMBER_CUES),
        ("trust", np.float64, NUMBER_CUES),
    ]
)


class Memory(NamedTuple):
    clock: np.ndarray  # one CLOCK record
    # (intervals, 2): rows and errors in each check interval, the open one first
    errors: np.ndarray
    # As in P-HT's `Growth`, with the class that the forest names in place of a leaf
    traces: np.ndarray
    trust: np.ndarray

    @classmethod
    def new(cls) -> Memory:
        clock = np.zeros(1, CLOCK)
        clock["freshness"] = 1
        empty = np.zeros((1, 2, 0), np.float32), np.zeros((CUES, 0), np.float32)
        return cls(clock, np.zeros((HISTORY, 2), np.int64), *empty)

    def sized(self, outputs: int) -> Memory:
        """With room for exactly so many classes."""
        lanes = padded(outputs)
        traces = at_least(self.traces, 1 + outputs, 2, lanes)[: 1 + outputs, :, :lanes]
        trust = at_least(self.trust, CUES, lanes)[:, :lanes]
        return self._replace(traces=traces.copy(), trust=trust.copy())
