"""Alternate subtrees, which grow where the tree looks outdated and replace it if they win."""

import math
from collections.abc import Iterable

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.drift import EVIDENCE, evidence_of_rise
from stormtree.trees.tree import NONE, ROOT, walk

from .arrays import ALTERNATE, MAIN
from .tree_state import PER_NODE, TreeState

# An alternate that a validity check starts is filled from this many of the newest rows.
FIRST_ROWS = 4_000
# An alternate takes over when it leads by this many standard deviations.
_CONFIDENCE, _EARLY_CONFIDENCE = 2.5, 3.0


@kernel
def sum_errors(nodes: np.ndarray, checkinterval: int) -> np.ndarray:
    """Pass the block's rows and errors up the tree, and return each node's evidence of drift."""
    evidence = np.zeros(len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        block, newer, older = node["block"], node["newer"], node["older"]
        node["seen"] += block[0]
        for part in range(2):
            if node["parent"] != NONE:
                nodes[node["parent"]]["block"][part] += block[part]
            newer[part] += block[part]
            block[part] = 0
        if newer[0] >= min(checkinterval, 100 + older[0] // 4):
            evidence[index] = evidence_of_rise(older[0], older[1], newer[0], newer[1])
            for part in range(2):
                older[part] += newer[part] - older[part] // 16
                newer[part] = 0
    return evidence


def failing(evidence: np.ndarray) -> np.ndarray:
    """The nodes whose errors have risen, the clearest first."""
    # Every node is tested, so each needs more evidence than the stream as a whole.
    nodes = np.flatnonzero(evidence > EVIDENCE + 8)
    return nodes[np.argsort(-evidence[nodes], kind="stable")]


def can_start(state: TreeState) -> np.ndarray:
    nodes = state.nodes
    inner = (state.tree.tests["feature"] != NONE) & (nodes["multiway"] == 0)
    return inner & (nodes["role"] == MAIN) & (nodes["challenger"] == NONE)


def start(state: TreeState, nodes: Iterable[int], rows: int, max_nodes: int) -> None:
    """Start an alternate at each node that can have one, filled from the newest `rows` rows."""
    rows = rows if state.settings.refill == "on" else 0
    for node in nodes if state.settings.alternates == "on" else ():
        if state.size >= max_nodes or not can_start(state)[node]:
            continue
        (root,) = state.add_leaves(np.array([node]))
        below = np.zeros(state.size + 1, bool)
        below[walk(state.tree.tests, node)] = True
        _, labels, weights, leaves = state.window.view(max(len(state.window) - rows, 0))
        own = np.flatnonzero(below[leaves[MAIN]])
        leaves[ALTERNATE, own] = state.nodes["alternate"][node] = root
        state.tree.counts[root] = np.bincount(labels[own], weights[own], state.classes)
        state.nodes["rows"][root] = state.nodes["seen"][root] = len(own)
        state.nodes["best_lead"][root] = -1
        state.link()


def compare(state: TreeState) -> list[dict[str, int]]:
    """Let alternates that have proved better take over, and return the details of each swap.

    One that has stopped gaining is dropped, unless it is as good as the main subtree and smaller.
    Under class weights few rows are tested, so a test ends early once its outcome is clear.
    """
    nodes, tests, testsamples = state.nodes, state.tree.tests, state.settings.testsamples
    owners, swaps = np.flatnonzero(nodes["alternate"] != NONE), []
    roots = nodes["alternate"][owners]
    due = nodes["tested"][roots] >= testsamples
    if len(state.class_weights):
        won, lost = nodes["wins"][roots], nodes["losses"][roots]
        due |= abs(won - lost) > _EARLY_CONFIDENCE * np.sqrt(won + lost)
    for node, root in zip(owners[due], roots[due], strict=True):
        trial = nodes[root]
        wins, losses = int(trial["wins"]), int(trial["losses"])
        lead = (wins - losses) / trial["tested"]
        trial["tested"] = trial["wins"] = trial["losses"] = 0
        if wins - losses > _CONFIDENCE * math.sqrt(wins + losses):
            swaps.append(_swap(state, node, root))
        elif lead > trial["best_lead"]:
            trial["best_lead"], trial["best_at"] = lead, trial["seen"]
        elif trial["seen"] > 2 * trial["best_at"] + 2 * testsamples:
            if lead >= 0 and len(walk(tests, root)) < len(walk(tests, node)):
                swaps.append(_swap(state, node, root))
            nodes["alternate"][node] = NONE
    if due.any():
        state.link()
    return swaps


def _swap(state: TreeState, node: int, root: int) -> dict[str, int]:
    """Copy an alternate's root over the node, so that its parent need not change."""
    tests, clock, leaves = state.tree.tests, state.clock, state.window.view().leaves
    subtree, new_ids = walk(tests, root), np.full(state.size + 1, NONE, np.int32)
    new_ids[subtree], new_ids[root] = subtree, node
    promoted = new_ids[leaves[ALTERNATE]]
    own = promoted != NONE
    leaves[MAIN, own], leaves[ALTERNATE, own] = promoted[own], NONE
    if node == ROOT:
        clock["idle_drifts"] = 0
        clock["concept_start"] = max(
            clock["concept_start"], clock["rows"] - state.nodes["seen"][root]
        )
    details = {"depth": int(state.nodes["depth"][node]), "feature": int(tests["feature"][node])}
    details |= {"before": len(walk(tests, node)) // 2 + 1, "after": len(subtree) // 2 + 1}
    for name, lead in PER_NODE.items():
        state.arrays[name][lead + node] = state.arrays[name][lead + root]
    clock["swaps"] += 1
    return details
