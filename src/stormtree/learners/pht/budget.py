"""How the memory cap is shared between the window, the counts and the nodes."""

from typing import NamedTuple

from stormtree.trees.binning import EDGES

from .tree_state import TreeState
from .window import row_bytes

# What is left over covers spare capacity, the open block, and an array that is being regrown.
_WINDOW_SHARE, _COUNTS_SHARE, _NODES_SHARE = 0.2, 0.24, 0.05
# Beyond the leaves that err most, counts gain little, and would make an old tree slow and large.
_LEAST_SLOTS, _SLOTS_A_MIB = 1_024, 4


class Budget(NamedTuple):
    window: int
    slots: int
    nodes: int


def budget_for(state: TreeState) -> Budget:
    settings, bins, numeric = state.settings, state.bins, len(state.linear.numeric)
    cap = settings.memory * 2**20
    slot_bytes = 8 * (int(bins.sum()) * max(state.classes, 1) + numeric * EDGES)
    slots = max(int(cap * _COUNTS_SHARE / slot_bytes), 2)
    if settings.refill == "on":
        slots = min(slots, max(_LEAST_SLOTS, _SLOTS_A_MIB * settings.memory))
    return Budget(
        window=min(settings.windowsize, max(int(cap * _WINDOW_SHARE / row_bytes(len(bins))), 10)),
        slots=slots,
        nodes=max(int(cap * _NODES_SHARE / state.node_bytes), 8),
    )
