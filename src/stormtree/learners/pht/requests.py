"""What the grower asks of the shards when a block closes, and what they report back."""

from typing import NamedTuple

import numpy as np

ADD, SUBTRACT, BUILD = range(3)

# A change to the counts in one slot. A slot holds the counts of one node.
UPDATE = np.dtype(
    [
        ("action", np.int32),
        ("slot", np.int32),
        ("start", np.int32),  # its part of `CountRequest.rows`
        ("stop", np.int32),
        ("report", np.int32),  # which line of the report it fills, or NONE
        ("current", np.int32),  # the attribute that an inner node splits on now
        ("n", np.int64),  # rows in the slot afterwards
    ]
)

# The best split of one node. `counting` defines merit.
SPLIT = np.dtype(
    [
        ("merit", np.float64),
        ("runner_up_merit", np.float64),
        ("current_merit", np.float64),
        ("threshold", np.float64),
        ("low", np.float64),  # the edges on either side of the threshold
        ("high", np.float64),
        ("n", np.int64),
        ("inner", np.int32),  # 1 for the validity check of an inner node
        ("multiway", np.int32),  # 1 for a split with one branch for each category
        ("feature", np.int32),
        ("missing_left", np.int32),
        ("classes", np.int32),  # how many the node has seen
        ("stale_edges", np.int32),  # 1 if a column has moved away from its edges
    ]
)


class Bound(NamedTuple):
    features: int
    delta: float
    tau: float


class CountRequest(NamedTuple):
    updates: np.ndarray
    rows: np.ndarray  # positions in the window
    bins: np.ndarray  # how many each attribute needs
    classes: int
    slots: int
    reports: int  # how many nodes to report on
    branching: str
    forget: int  # how many rows leave the window after the updates
    bound: Bound


class Report(NamedTuple):
    splits: np.ndarray
    # For each categorical split, a bit for each category that goes left (if multiway, was seen)
    subsets: np.ndarray


class Decisions(NamedTuple):
    report: Report
    accepted: np.ndarray  # whether each leaf splits, or each inner node grows an alternate
