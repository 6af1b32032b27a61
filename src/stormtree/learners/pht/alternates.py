"""Alternate subtrees: started where the tree looks outdated, then tested against it."""

import math
from collections.abc import Iterable

import numpy as np

from stormtree.trees.drift import EVIDENCE
from stormtree.trees.tree import NONE, ROOT, walk

from .arrays import ALTERNATE, MAIN
from .tree_state import TreeState
from .window import Window

# An alternate that a validity check starts is filled from this many of the newest rows.
FIRST_ROWS = 4_000
# An alternate takes over when it leads by this many standard deviations.
_CONFIDENCE, _EARLY_CONFIDENCE = 2.5, 3.0


def can_start(state: TreeState) -> np.ndarray:
    nodes = state.nodes
    inner = (state.tree.tests["feature"] != NONE) & (nodes["joint"] == 0)
    return inner & (nodes["lane"] == MAIN) & (nodes["rival"] == NONE)


def failing(evidence: np.ndarray) -> np.ndarray:
    """The nodes whose errors have risen, the clearest first."""
    # Every node is tested, so each needs more evidence than the stream as a whole.
    nodes = np.flatnonzero(evidence > EVIDENCE + 8)
    return nodes[np.argsort(-evidence[nodes], kind="stable")]


def start(state: TreeState, window: Window, nodes: Iterable[int], rows: int, most: int) -> None:
    """Start alternates, filled from the newest `rows` rows, in a tree of under `most` nodes."""
    for node in nodes:
        if state.size < most and can_start(state)[node]:
            _start(state, window, node, rows)


def drop(state: TreeState, node: int) -> None:
    state.nodes["alternate"][node] = NONE
    state.survey()


def _start(state: TreeState, window: Window, node: int, rows: int) -> None:
    (top,) = state.sprout(np.array([node]))
    below = np.zeros(state.size + 1, bool)
    below[walk(state.tree.tests, node)] = True
    newest = window.view(max(len(window) - rows, 0))
    own = np.flatnonzero(below[newest.leaves[MAIN]])
    newest.leaves[ALTERNATE, own] = top
    state.tree.counts[top] = np.bincount(newest.labels[own], newest.weights[own], state.classes)
    state.nodes["rows"][top] = state.nodes["seen"][top] = len(own)
    state.nodes["best_lead"][top] = -1
    state.nodes["alternate"][node] = top
    state.survey()


def judge(
    state: TreeState, window: Window, testsamples: int, weighted: bool
) -> list[dict[str, int]]:
    """Let alternates that have proved better take over. Returns the facts of each such swap.

    One that has stopped gaining is dropped, unless it is as good as the subtree in use and smaller.
    Under class weights few rows are tested, so a trial ends early once its outcome is plain.
    """
    nodes, swaps = state.nodes, []
    forks = np.flatnonzero(nodes["alternate"] != NONE)
    tops = nodes["alternate"][forks]
    due = nodes["tested"][tops] >= testsamples
    if weighted:
        won, lost = nodes["wins"][tops], nodes["losses"][tops]
        due |= abs(won - lost) > _EARLY_CONFIDENCE * np.sqrt(won + lost)
    forks = forks[due]
    for fork in forks:
        top = nodes[nodes["alternate"][fork]]
        wins, losses = int(top["wins"]), int(top["losses"])
        lead = (wins - losses) / top["tested"]
        top["tested"] = top["wins"] = top["losses"] = 0
        if wins - losses > _CONFIDENCE * math.sqrt(wins + losses):
            swaps.append(_take_over(state, window, fork))
        elif lead > top["best_lead"]:
            top["best_lead"], top["best_at"] = lead, top["seen"]
        elif top["seen"] > 2 * top["best_at"] + 2 * testsamples:
            tests = state.tree.tests
            simpler = len(walk(tests, nodes["alternate"][fork])) < len(walk(tests, fork))
            if simpler and lead >= 0:
                swaps.append(_take_over(state, window, fork))
            nodes["alternate"][fork] = NONE
    if len(forks):
        state.survey()
    return swaps


def _take_over(state: TreeState, window: Window, fork: int) -> dict[str, int]:
    top = state.nodes["alternate"][fork]
    renamed = np.full(state.size + 1, NONE, np.int32)
    subtree = walk(state.tree.tests, top)
    renamed[subtree], renamed[top] = subtree, fork
    leaves = window.view().leaves
    promoted = renamed[leaves[ALTERNATE]]
    own = promoted != NONE
    leaves[MAIN, own], leaves[ALTERNATE, own] = promoted[own], NONE
    clock = state.clock
    if fork == ROOT:
        clock["idle_drifts"] = 0
        clock["calm_since"] = max(clock["calm_since"], clock["rows"] - state.nodes["seen"][top])
    swap = {
        "depth": int(state.nodes["depth"][fork]),
        "feature": int(state.tree.tests["feature"][fork]),
        "before": len(walk(state.tree.tests, fork)) // 2 + 1,
        "after": len(subtree) // 2 + 1,
    }
    state.copy_node(top, fork)
    clock["swaps"] += 1
    return swap
