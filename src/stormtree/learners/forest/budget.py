"""How the `memory` setting is divided between the stored rows and the trees."""

from stormtree.trees.tree import TEST

from .buffer import RECORD
from .settings import Settings

MAX_NODES = 2**16 - 1  # Tasks send each other a leaf's index in two bytes.
_ROWS_SHARE, _NODES_SHARE = 0.6, 0.25
_WORKSPACE_ROW_BYTES = 200


def buffer_rows(settings: Settings, features: int) -> int:
    """A row is held three times: in the buffer, in a request for trees, and in transit."""
    wanted = settings.period if settings.paper else settings.buffer
    row_bytes = 3 * (8 * features + RECORD.itemsize) + _WORKSPACE_ROW_BYTES
    return max(min(wanted, int(_ROWS_SHARE * settings.memory * 2**20 / row_bytes)), 1)


def max_nodes(settings: Settings, outputs: int) -> int:
    """The limit for one tree. It allows for the candidates, which are held beside the forest."""
    trees = settings.trees * (1 + settings.candidates)
    node_bytes = TEST.itemsize + 8 * (1 + outputs) + 16
    return max(
        min(int(_NODES_SHARE * settings.memory * 2**20 / (trees * node_bytes)), MAX_NODES), 3
    )
