"""How the `memory` setting is divided."""

from stormtree.trees.tree import TEST

from .buffer import KEPT
from .settings import Settings

# So that a leaf's number fits in two bytes on its way between two tasks
MOST_NODES = 2**16 - 1
_ROWS_SHARE, _NODES_SHARE = 0.6, 0.25
# What growing a tree takes for each row, beside its values
_WORK_BYTES = 200


def buffer_rows(settings: Settings, features: int) -> int:
    """A row is held three times: in the buffer, in an order, and on its way to a new tree."""
    wanted = settings.period if settings.literal else settings.buffer
    row_bytes = 3 * (8 * features + KEPT.itemsize) + _WORK_BYTES
    return max(min(wanted, int(_ROWS_SHARE * settings.memory * 2**20 / row_bytes)), 1)


def most_nodes(settings: Settings, outputs: int) -> int:
    """For one tree. The candidates are held beside the forest."""
    trees = settings.trees * (1 + settings.candidates)
    node_bytes = TEST.itemsize + 8 * (1 + outputs) + 16
    return max(
        min(int(_NODES_SHARE * settings.memory * 2**20 / (trees * node_bytes)), MOST_NODES), 3
    )
