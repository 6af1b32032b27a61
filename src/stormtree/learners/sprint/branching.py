"""From one level's splits to the next level."""

from typing import Any

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.trees.ordering import argmax
from stormtree.trees.splits import add, weight_of
from stormtree.trees.tree import NONE

from .levels import OPEN_NODE, PARENT, SPLIT, Level, Marks
from .pruning import leaf_bits, least_split_bits


@inline
def _noise(totals: np.ndarray, scales: np.ndarray) -> float:
    """What a split gains on average by chance. Twice this much is one nat of evidence."""
    whole, gini, most, spread, heaviness = weight_of(totals), 1.0, 0.0, 0.0, 0.0
    for label in range(len(scales)):
        share = totals[label] / whole
        gini, most = gini - share * share, max(most, share)
        spread += share * (1 - share) ** 2
        heaviness += share * (1 - share) ** 2 / scales[label]
    # A split can follow only the one direction in which the classes vary most.
    return whole / 2 * min(gini, most) * heaviness / spread if spread else 0.0


@inline
def _describe(node: Any, totals: np.ndarray, scales: np.ndarray, start: int, stop: int) -> bool:
    """Fill in a node's record. Returns whether it has more than one class."""
    classes, label, second = 0, argmax(totals, len(totals)), 0
    for other, count in enumerate(totals):
        classes += count > 0
        second = other if count > 0 and other != label else second
    node["weight"], node["start"], node["stop"] = weight_of(totals), start, stop
    node["label"], node["second"] = label, second if classes == 2 else NONE
    node["noise"] = _noise(totals, scales)
    return classes > 1


@kernel
def first_level(totals: np.ndarray, scales: np.ndarray, rows: int) -> Level:
    nodes, parents = np.empty(1, OPEN_NODE), np.zeros(1, PARENT)
    is_open = int(_describe(nodes[0], totals[0], scales, 0, rows))
    parents[0]["middle"], parents[0]["stop"], parents[0]["last"] = rows, rows, 1
    return Level(parents, nodes[:is_open], totals, np.zeros(0, np.uint8))


@kernel
def branch(
    level: Level,
    ids: np.ndarray,
    candidates: np.ndarray,
    marks: Marks,
    first_id: int,
    least_rows: int,
    features: int,
    scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, Level, np.ndarray, int]:
    """The splits, their children's class counts, the next level, its nodes' ids and its rows.

    A child stays a leaf if it has fewer than `least_rows`, or if pruning is sure to remove any
    split of it. `scales` has each class's rows per unit of weight, or is empty for no pruning.
    """
    most, classes = len(candidates), level.totals.shape[1]
    splits, counts = np.empty(most, SPLIT), np.empty((2 * most, classes))
    parents, nodes = np.empty(most, PARENT), np.empty(2 * most, OPEN_NODE)
    totals, next_ids = np.zeros_like(counts), np.empty(2 * most, np.int32)
    cheapest_subtree = least_split_bits(features, classes)
    made = used = opened = rows = 0
    for index, node in enumerate(level.nodes):
        if candidates[index]["feature"] == NONE:
            continue
        splits[made] = marks.splits[index]
        split, first = splits[made], opened
        middle, right = node["stop"] - split["right_rows"], marks.right_totals[index]
        for label in range(classes):
            counts[2 * made, label] = level.totals[index, label] - right[label]
            counts[2 * made + 1, label] = right[label]
        split["node"], split["feature"] = ids[index], candidates[index]["feature"]
        if not split["missing_seen"]:  # Missing values will follow the heavier side.
            split["missing_left"] = 2 * weight_of(right) < node["weight"]
        for child in (2 * made, 2 * made + 1):
            start, stop = (middle, node["stop"]) if child % 2 else (node["start"], middle)
            own = counts[child]
            if stop - start < least_rows or not _describe(nodes[opened], own, scales, start, stop):
                continue
            if len(scales) and leaf_bits(own, scales) <= cheapest_subtree:
                continue
            add(totals[opened], own, 1)
            next_ids[opened], opened = first_id + child, opened + 1
        made += 1
        if opened > first:
            parent, used = parents[used], used + 1
            parent["source"] = parent["start"] = node["start"]
            parent["middle"], parent["stop"] = middle, node["stop"]
            parent["first"], parent["last"] = first, opened
            rows += node["stop"] - node["start"]
    if used and 3 * rows < 2 * parents[used - 1]["stop"]:
        _plan_to_close_gaps(parents[:used], nodes)
    following = Level(parents[:used], nodes[:opened], totals[:opened], marks.table)
    return splits[:made], counts[: 2 * made], following, next_ids[:opened], rows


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
