"""The arrays in which a growing tree lives."""

from typing import Any, NamedTuple

import numpy as np

from stormtree.trees.leaves import Linear
from stormtree.trees.tree import Tree

# A node's role. Each row counts at one leaf of the main tree, and at one of an alternate at most.
MAIN, ALTERNATE = 0, 1
# A numeric column that has held only zeros and ones needs just three edges.
BINARY_BINS = 5

NODE = np.dtype(
    [
        ("seen", np.int64),  # rows that have reached the node
        ("tried_at", np.int64),  # `seen` when its split was last tried or checked
        ("rows", np.int64),  # rows in its counts
        ("steps", np.int64),  # rows that its linear model has learned
        # Rows and errors: in the open block, since the last test for drift, and before that
        ("block", np.int64, 2),
        ("newer", np.int64, 2),
        ("older", np.int64, 2),
        # At the root of an alternate: its comparison with the main subtree
        ("tested", np.int64),
        ("wins", np.int64),
        ("losses", np.int64),
        ("best_lead", np.float64),
        ("best_at", np.int64),  # `seen` at the best lead
        ("alternate", np.int32),  # the root of the alternate that grows at this node
        ("slot", np.int32),  # where the shards keep this leaf's counts by attribute
        ("multiway", np.int32),  # 1 inside a split with one branch for each value
        # Derived from the tests by `TreeState.link`
        ("role", np.int32),  # NONE once the node is out of the tree
        ("parent", np.int32),
        ("depth", np.int32),
        ("challenger", np.int32),  # the alternate that also sees this node's rows
        ("padding", np.int32),
    ]
)

# The counters of the whole tree
CLOCK = np.dtype(
    [
        ("rows", np.int64),
        ("boundary", np.int64),  # the row count at which the open block closes
        ("block_start", np.int64),
        ("concept_start", np.int64),  # a row count
        ("checked_at", np.int64),  # the row count at the last validity check
        ("scaled_at", np.int64),  # the row count when the columns' scale was last measured
        ("steps", np.int64),  # rows that the shared linear model has learned
        ("hits", np.int64),
        ("classes", np.int64),  # classes seen before the present row
        ("slots", np.int64),  # how many the shards keep
        ("drifts", np.int64),
        ("swaps", np.int64),
        ("idle_drifts", np.int64),  # drifts since an alternate last replaced the whole tree
        ("alarm", np.int64),  # if drift was just detected, the rows since it began
        ("intervals", np.int64),  # finished lines of `errors`
        ("last_labels", np.int64, 2),
        ("recent_accuracy", np.float64),
        ("mean_weight", np.float64),
        ("root_merits", np.float64, 2),  # the two best, while the root has not split
    ]
)


class Statistics(NamedTuple):
    """What only learning needs. The names of the fields are stored in model files."""

    clock: np.ndarray  # one CLOCK record
    nodes: np.ndarray
    # (1 + nodes, 2, inputs): the mean and variance of the inputs that each linear model sees
    moments: np.ndarray
    # (lines,): squared errors so far, for each line of `Linear.effects`
    effort: np.ndarray
    # (1 + nodes, 2, padded classes): traces of recent labels, in the stream and then at each leaf
    traces: np.ndarray
    # (cues, padded classes): how far each kind of recent evidence is trusted
    trust: np.ndarray
    # (intervals, 2): rows and errors in each check interval, the open one first
    errors: np.ndarray


def grouped(arrays: dict[str, np.ndarray]) -> list[Any]:
    return [kind(*map(arrays.__getitem__, kind._fields)) for kind in (Tree, Linear, Statistics)]
