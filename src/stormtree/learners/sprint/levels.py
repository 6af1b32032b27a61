"""What travels between the grower and the shards, once for each level."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.tree import NONE

# A node that may be split. In every list, its entries lie at the same places.
OPEN_NODE = np.dtype(
    [
        ("weight", np.float64),
        ("noise", np.float64),  # the gain of a split by chance; 0 if the tree is to be a full one
        ("start", np.int32),
        ("stop", np.int32),
        ("label", np.int32),  # its commonest class
        ("second", np.int32),  # the other class if it has just two, or else NONE
    ]
)

# A node of the level above, whose entries are to be divided among its children
PARENT = np.dtype(
    [
        ("source", np.int32),  # where they lie now, which is `start` unless gaps are being closed
        ("start", np.int32),
        ("middle", np.int32),
        ("stop", np.int32),
        ("first", np.int32),  # its children that are open, as a range of the level's nodes
        ("last", np.int32),
    ]
)

# The best split of an open node
CANDIDATE = np.dtype(
    [
        ("gain", np.float64),
        ("feature", np.int32),  # NONE if there is no split
        ("cut", np.int32),  # how many entries lie below a threshold; negative if missing ones join
        # 1 if the search for interactions chose the split. `cut` is then the last row to go left.
        ("given", np.int32),
        ("missing_left", np.int32),
    ]
)

# A split that has won. The children of the k-th split are the nodes 2k + 1 and 2k + 2.
SPLIT = np.dtype(
    [
        ("node", np.int32),
        ("feature", np.int32),
        ("right_rows", np.int32),
        ("values", np.int32),  # how many distinct ones the node has
        ("low_row", np.int32),  # the rows on either side of a threshold
        ("high_row", np.int32),
        ("missing_left", np.int16),
        ("missing_seen", np.int16),
    ]
)


class Level(NamedTuple):
    parents: np.ndarray
    nodes: np.ndarray
    totals: np.ndarray  # (nodes, classes)
    table: np.ndarray  # a bit for each row: 0 if it goes to its parent's left child, 1 if right


class Marks(NamedTuple):
    """The winning splits. A shard leaves 0 where another has won, so marks merge by OR."""

    splits: np.ndarray
    right_totals: np.ndarray
    table: np.ndarray
    subsets: np.ndarray  # for each categorical split in turn, the bits of the codes that go left


def no_candidates(nodes: int) -> np.ndarray:
    candidates = np.zeros(nodes, CANDIDATE)
    candidates["feature"] = NONE
    return candidates


def merge_candidates(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The candidates that one scan of all the lists would have made."""
    for part in parts[1:]:
        _keep_better(parts[0], part)
    return parts[0]


def merge_marks(parts: Sequence[Marks]) -> Marks:
    for part in parts[1:]:
        for merged, more in zip(parts[0], part, strict=True):
            merged.view(np.uint8)[...] |= more.view(np.uint8)
    return parts[0]


@inline
def beats(gain: float, feature: int, candidate: Any) -> bool:
    """A tie goes to the earlier column."""
    if candidate["feature"] == NONE or gain > candidate["gain"]:
        return True
    return gain == candidate["gain"] and feature < candidate["feature"]


@lean_kernel
def _keep_better(candidates: np.ndarray, others: np.ndarray) -> None:
    for node, other in enumerate(others):
        if other["feature"] != NONE and beats(other["gain"], other["feature"], candidates[node]):
            candidates[node] = other
