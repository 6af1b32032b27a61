"""What travels between the grower and the holders of the lists, once for each level."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.tree import NONE

# A node that may be split. In every list, its entries lie at the same places.
OPEN = np.dtype(
    [
        ("weight", np.float64),
        ("start", np.int32),
        ("stop", np.int32),
        ("label", np.int32),  # its commonest class
        ("rival", np.int32),  # the other class if it has just two, or else NONE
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
FINDING = np.dtype(
    [
        ("gain", np.float64),
        ("feature", np.int32),  # NONE if there is no split
        ("cut", np.int32),  # how many entries lie below a threshold; negative if missing ones join
    ]
)

# A split, once its list has been read for the row-to-child table
SPLIT = np.dtype(
    [
        ("right_rows", np.int32),
        ("values", np.int32),  # how many distinct ones the node has
        ("low_row", np.int32),  # the rows on either side of a threshold
        ("high_row", np.int32),
        ("missing_left", np.int32),
        ("missing_seen", np.int32),
    ]
)


class Level(NamedTuple):
    parents: np.ndarray
    nodes: np.ndarray
    totals: np.ndarray  # (nodes, classes)
    table: np.ndarray  # a bit for each row: 0 if it goes to its parent's left child, 1 if right


class Marks(NamedTuple):
    """What the winning lists say. Each part is 0 where another list has won, so parts add up."""

    splits: np.ndarray
    right_totals: np.ndarray
    table: np.ndarray
    # For each categorical split in turn, the bits of the codes that go left
    subsets: np.ndarray


def no_findings(nodes: int) -> np.ndarray:
    findings = np.empty(nodes, FINDING)
    findings["feature"] = NONE
    return findings


def merge_findings(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The findings that one scan of all the lists would have made."""
    for part in parts[1:]:
        _keep_better(parts[0], part)
    return parts[0]


def merge_marks(parts: Sequence[Marks]) -> Marks:
    for part in parts[1:]:
        for merged, more in zip(parts[0], part, strict=True):
            merged.view(np.uint8)[...] |= more.view(np.uint8)
    return parts[0]


@inline
def beats(gain: float, feature: int, finding: Any) -> bool:
    """A tie goes to the earlier column."""
    if finding["feature"] == NONE or gain > finding["gain"]:
        return True
    return gain == finding["gain"] and feature < finding["feature"]


@lean_kernel
def _keep_better(findings: np.ndarray, others: np.ndarray) -> None:
    for node, other in enumerate(others):
        if other["feature"] != NONE and beats(other["gain"], other["feature"], findings[node]):
            findings[node] = other
