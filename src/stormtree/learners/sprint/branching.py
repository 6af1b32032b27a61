"""From one level's splits to the next level."""

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.trees.tree import NONE

from .levels import OPEN, PARENT, Level, Marks
from .pruning import leaf_bits, least_split_bits

# A node that has been split. The children of the k-th are the nodes 2k + 1 and 2k + 2.
FORK = np.dtype(
    [
        ("node", np.int32),
        ("feature", np.int32),
        ("values", np.int32),
        ("low_row", np.int32),
        ("high_row", np.int32),
        ("missing_left", np.int16),
        ("missing_seen", np.int16),
    ]
)


@inline
def _open(node: np.ndarray, totals: np.ndarray, start: int, stop: int) -> bool:
    """Describe a node. Returns whether it has more than one class."""
    weight, classes, label, rival = 0.0, 0, 0, 0
    for other, count in enumerate(totals):
        weight, classes = weight + count, classes + (count > 0)
        label = other if count > totals[label] else label
    for other, count in enumerate(totals):
        rival = other if count > 0 and other != label else rival
    node["weight"], node["start"], node["stop"] = weight, start, stop
    node["label"], node["rival"] = label, rival if classes == 2 else NONE
    return classes > 1


@kernel
def first_level(totals: np.ndarray, rows: int) -> Level:
    nodes, parents = np.empty(1, OPEN), np.zeros(1, PARENT)
    is_open = int(_open(nodes[0], totals[0], 0, rows))
    parents[0]["middle"], parents[0]["stop"], parents[0]["last"] = rows, rows, 1
    return Level(parents, nodes[:is_open], totals, np.zeros(0, np.uint8))


@kernel
def subset_bytes(findings: np.ndarray, codes: np.ndarray) -> int:
    size = 0
    for finding in findings:
        size += 0 if finding["feature"] == NONE else (codes[finding["feature"]] + 7) // 8
    return size


@kernel
def branch(
    level: Level,
    ids: np.ndarray,
    findings: np.ndarray,
    marks: Marks,
    first_id: int,
    least_rows: int,
    prune_features: int,
) -> tuple[np.ndarray, np.ndarray, Level, np.ndarray, int]:
    """The forks, their children's class counts, the next level, its nodes' ids and its rows.

    A child stays a leaf if it has fewer than `least_rows`, or if pruning a tree on
    `prune_features` features would be sure to make it one again. That is 0 for no pruning.
    """
    most, classes = len(findings), level.totals.shape[1]
    forks, counts = np.empty(most, FORK), np.empty((2 * most, classes))
    parents, nodes = np.empty(most, PARENT), np.empty(2 * most, OPEN)
    totals, next_ids = np.empty_like(counts), np.empty(2 * most, np.int32)
    cheapest_subtree = least_split_bits(max(prune_features, 1), classes)
    forked = families = opened = rows = 0
    for index, node in enumerate(level.nodes):
        if findings[index]["feature"] == NONE:
            continue
        split, fork, first = marks.splits[index], forks[forked], opened
        middle, right_weight = node["stop"] - split["right_rows"], 0.0
        for label in range(classes):
            right = marks.right_totals[index, label]
            counts[2 * forked, label] = level.totals[index, label] - right
            counts[2 * forked + 1, label] = right
            right_weight += right
        fork["node"], fork["feature"] = ids[index], findings[index]["feature"]
        fork["values"], fork["missing_seen"] = split["values"], split["missing_seen"]
        fork["low_row"], fork["high_row"] = split["low_row"], split["high_row"]
        heavier_left = 2 * right_weight < node["weight"]
        fork["missing_left"] = split["missing_left"] if split["missing_seen"] else heavier_left
        for child in (2 * forked, 2 * forked + 1):
            start, stop = (middle, node["stop"]) if child % 2 else (node["start"], middle)
            if stop - start < least_rows or not _open(nodes[opened], counts[child], start, stop):
                continue
            if prune_features and leaf_bits(counts[child]) <= cheapest_subtree:
                continue
            for label in range(classes):
                totals[opened, label] = counts[child, label]
            next_ids[opened], opened = first_id + child, opened + 1
        forked += 1
        if opened > first:
            parent, families = parents[families], families + 1
            parent["source"] = parent["start"] = node["start"]
            parent["middle"], parent["stop"] = middle, node["stop"]
            parent["first"], parent["last"] = first, opened
            rows += node["stop"] - node["start"]
    if families and 3 * rows < 2 * parents[families - 1]["stop"]:
        _plan_to_close_gaps(parents[:families], nodes)
    following = Level(parents[:families], nodes[:opened], totals[:opened], marks.table)
    return forks[:forked], counts[: 2 * forked], following, next_ids[:opened], rows


@inline
def _plan_to_close_gaps(parents: np.ndarray, nodes: np.ndarray) -> None:
    end = 0
    for parent in parents:
        shift = parent["start"] - end
        parent["start"] -= shift
        parent["middle"] -= shift
        parent["stop"] -= shift
        for node in nodes[parent["first"] : parent["last"]]:
            node["start"] -= shift
            node["stop"] -= shift
        end = parent["stop"]
