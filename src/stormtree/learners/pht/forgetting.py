"""What leaves the leaves' class counts when rows leave the window."""

import numpy as np

from stormtree.trees.tree import NONE

from .gradient_steps import RESTART_STEPS
from .settings import Settings
from .structure import tally
from .tree_state import TreeState
from .window import Window


def subtract(state: TreeState, window: Window, rows: int) -> None:
    """Take the oldest rows out of exactly the leaves that counted them."""
    tally(window.held, window.head, window.head + rows, -1, state.tree.counts, state.nodes)


def shrink(state: TreeState, window: Window, settings: Settings, drifted: int, forget: int) -> int:
    """After a drift, keep only the newest `drifted` rows. Returns how many leave the window.

    A twentieth of the full window always stays, lest a passing spell be all that the tree knows.
    An alternate starts from the drifted rows alone, and takes over if the change lasts.
    """
    clock, nodes = state.clock, state.nodes
    # Short blocks cost time. Where drifts keep passing without a new tree, they shorten less.
    age = drifted * 3 ** min(clock["idle_drifts"], 3)
    clock["alarm"], clock["calm_since"] = 0, clock["rows"] - age
    clock["drifts"] += 1
    clock["idle_drifts"] += 1
    clock["steps"] = min(clock["steps"], RESTART_STEPS)
    nodes["steps"] = np.minimum(nodes["steps"], RESTART_STEPS)
    nodes["older"] = nodes["newer"] = 0
    if settings.forgetting == "never":
        return forget
    forget = max(forget, len(window) - max(drifted, settings.windowsize // 20))
    # Counting the few rows that stay is quicker than subtracting all that go.
    state.lean_on_counts(np.flatnonzero(state.is_leaf()))
    state.tree.counts[:] = nodes["rows"] = 0
    nodes["slot"] = NONE
    tally(window.held, window.head + forget, window.tail, 1, state.tree.counts, nodes)
    return forget
