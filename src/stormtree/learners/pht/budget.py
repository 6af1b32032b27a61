"""How the memory cap is shared between the window, the counts and the nodes."""

from typing import NamedTuple

from stormtree.trees.binning import EDGES

from .tree_state import TreeState
from .window import row_bytes

# What is left over covers spare capacity, the open block, and an array that is being regrown.
_WINDOW_SHARE, _COUNTS_SHARE, _NODES_SHARE = 0.2, 0.24, 0.05
# More of these would gain little, and only make an old tree slow. A `memory` below the usual one
# does not lower them.
_SLOTS_A_MIB, _NODES_A_MIB, _USUAL_MIB = 4, 64, 256


class Budget(NamedTuple):
    window: int
    slots: int
    nodes: int


def budget_for(state: TreeState) -> Budget:
    settings, bins, numeric = state.settings, state.bins, len(state.linear.numeric)
    cap = settings.memory * 2**20
    slot_bytes = 8 * (int(bins.sum()) * max(state.classes, 1) + numeric * EDGES)
    slots = max(int(cap * _COUNTS_SHARE / slot_bytes), 2)
    nodes = max(int(cap * _NODES_SHARE / state.node_bytes), 8)
    if settings.refill == "on":  # The published learners grow as far as memory lets them.
        mib = max(settings.memory, _USUAL_MIB)
        slots, nodes = min(slots, _SLOTS_A_MIB * mib), min(nodes, _NODES_A_MIB * mib)
    return Budget(
        window=min(settings.windowsize, max(int(cap * _WINDOW_SHARE / row_bytes(len(bins))), 10)),
        slots=slots,
        nodes=nodes,
    )
