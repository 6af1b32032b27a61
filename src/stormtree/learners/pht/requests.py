"""What the grower asks of the shards when a block closes, and what they report back."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.trees.splits import Branching

# A column of zeros and ones needs three edges.
FLAG_BINS = 5

ADD, SUBTRACT, BUILD = range(3)
# Holds an inner node's counts while its split is checked. Leaves have the other slots.
SCRATCH_SLOT = 0

JOB = np.dtype(
    [
        ("action", np.int32),
        ("slot", np.int32),
        ("start", np.int32),  # its part of `Order.rows`
        ("stop", np.int32),
        ("report", np.int32),  # which line of the report it fills, or NONE
        ("incumbent", np.int32),  # the attribute that an inner node splits on
        ("counted", np.int64),  # rows in the slot once the job is done
    ]
)

# A merit is an information gain in bits, less what chance alone would find. See `counting`.
FINDING = np.dtype(
    [
        ("merit", np.float64),
        ("runner_up_merit", np.float64),
        ("incumbent_merit", np.float64),
        ("threshold", np.float64),
        ("low", np.float64),  # the edges on either side of the threshold
        ("high", np.float64),
        ("counted", np.int64),
        ("inner", np.int32),  # 1 for the check of an inner node
        ("multiway", np.int32),  # 1 for a split with one branch for each category
        ("feature", np.int32),
        ("missing_left", np.int32),
        ("classes", np.int32),  # how many the node has seen
        ("outgrown", np.int32),  # 1 if a column has moved away from its edges
    ]
)


BRANCHINGS = {
    "auto": Branching(8, True),
    "binary": Branching(0, True),
    "multiway": Branching(2**31, False),
}


class Bound(NamedTuple):
    features: int
    delta: float
    tau: float


class Order(NamedTuple):
    jobs: np.ndarray
    rows: np.ndarray  # positions in the window
    bins: np.ndarray  # how many each attribute needs
    classes: int
    slots: int
    reports: int
    branching: Branching
    forget: int  # rows that leave the window once the jobs are done
    bound: Bound

    @classmethod
    def from_list(cls, fields: list[Any]) -> Order:
        order = cls(*fields)
        return order._replace(branching=Branching(*order.branching), bound=Bound(*order.bound))


class Report(NamedTuple):
    findings: np.ndarray
    # For each finding on a categorical attribute, the bits of the categories that go left or, for
    # a split with one branch for each value, of all that were seen
    subsets: np.ndarray


class Decisions(NamedTuple):
    report: Report
    # For each finding: should the leaf split, or the inner node grow an alternate?
    accepted: np.ndarray
