"""Takes the rows that leave the window out of the leaves' class counts."""

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.tree import NONE

from .gradient_steps import RESTART_STEPS
from .tree_state import TreeState
from .window import WindowArrays


@kernel
def _count(
    window: WindowArrays, start: int, stop: int, sign: int, counts: np.ndarray, nodes: np.ndarray
) -> None:
    """Add rows to, or subtract them from, the class counts of the leaves that counted them."""
    for role in range(2):
        for at in range(start, stop):
            leaf = window.leaves[role, at]
            if leaf != NONE:
                counts[leaf, window.labels[at]] += sign * window.weights[at]
                nodes[leaf]["rows"] += sign


def subtract(state: TreeState, rows: int) -> None:
    """Take the oldest rows out of exactly the leaves that counted them."""
    head = state.window.head
    _count(state.window.arrays, head, head + rows, -1, state.tree.counts, state.nodes)


def shrink(state: TreeState, drifted: int, forget: int) -> int:
    """After a drift, keep only the newest `drifted` rows, and return how many leave the window.

    A twentieth of the full window always stays, in case the change is brief.
    An alternate starts from the drifted rows alone, and takes over if the change lasts.
    """
    clock, nodes, window, settings = state.clock, state.nodes, state.window, state.settings
    # Short blocks are slow, so they shrink less after drifts that brought no new tree.
    age = drifted * 3 ** min(clock["idle_drifts"], 3)
    clock["alarm"], clock["concept_start"] = 0, clock["rows"] - age
    clock["drifts"] += 1
    clock["idle_drifts"] += 1
    clock["steps"] = min(clock["steps"], RESTART_STEPS)
    nodes["steps"] = np.minimum(nodes["steps"], RESTART_STEPS)
    nodes["older"] = nodes["newer"] = 0
    if settings.forgetting == "never":
        return forget
    forget = max(forget, len(window) - max(drifted, settings.windowsize // 20))
    # Counting the few rows that stay is quicker than subtracting all that go.
    state.counts_to_priors(np.flatnonzero(state.is_leaf()))
    state.tree.counts[:] = nodes["rows"] = 0
    nodes["slot"] = NONE
    _count(window.arrays, window.head + forget, window.tail, 1, state.tree.counts, nodes)
    return forget
