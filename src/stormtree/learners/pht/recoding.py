"""Follows the encoder when codes change hands and classes die."""

import numpy as np

from stormtree.learners.encoding.recoding import ColumnChange, Recoding, new_codes
from stormtree.trees.simd import padded
from stormtree.trees.tree import NONE

from .tree_state import PER_NODE, TreeState, lines_for

# In a shorter window, a branch may have no rows by chance.
_TELLING_ROWS = 20_000


def recode(state: TreeState, recoding: Recoding) -> None:
    if recoding.classes is not None:
        _keep_classes(state, recoding.classes)
    for change in recoding.columns:
        _move_codes(state, change)
    if features := [change.feature for change in recoding.columns if len(change.freed)]:
        _drop_dead_branches(state, features)


def _keep_classes(state: TreeState, kept: np.ndarray) -> None:
    renamed, changed = new_codes(kept), {}
    state.window.relabel(renamed)
    state.clock["last_labels"] = renamed.take(state.clock["last_labels"], mode="clip")
    state.clock["classes"] = len(kept)
    for name in ("counts", "priors", "weights"):
        changed[name] = state.arrays[name].take(kept, axis=1)
    for name in ("effects", "trust", "traces"):
        lines = state.arrays[name]
        changed[name] = np.zeros((*lines.shape[:-1], padded(len(kept))), np.float32)
        changed[name][..., : len(kept)] = lines[..., kept]
    state.replace_arrays(changed)


def _move_codes(state: TreeState, change: ColumnChange) -> None:
    """A freed code is forgotten. A promoted category starts with what its group has learned."""
    span = int(np.flatnonzero(state.linear.spans[:, 0] == change.feature)[0])
    lines = state.linear.spans[:, 2].copy()
    lines[span] = length = lines_for(change.codes - 1)
    state.resize_spans(lines)
    own = slice(state.linear.spans[span, 1], state.linear.spans[span, 1] + length)

    tests, subsets = state.tree.tests, state.tree.subsets
    nodes = np.flatnonzero(tests["feature"] == change.feature)
    offsets = np.arange(length // 8)
    stored = subsets.take(tests["subset"][nodes, None] + offsets, mode="clip") if len(nodes) else 0
    packed = np.where(offsets < tests["codes"][nodes, None] // 8, stored, np.uint8(0))
    bits = np.unpackbits(packed, axis=1, bitorder="little")

    for by_code in (bits.T, state.linear.effects[own], state.stats.effort[own]):
        by_code[change.freed[change.freed < length]] = 0
    known = change.groups < length
    for by_code in (bits.T, state.linear.effects[own]):
        by_code[change.promoted[known]] = by_code[change.groups[known]]
    start = state.add_subsets(np.packbits(bits, axis=1, bitorder="little"))
    tests["subset"][nodes] = start + len(offsets) * np.arange(len(nodes))
    tests["codes"][nodes] = length
    state.pack_subsets()


def _drop_dead_branches(state: TreeState, features: list[int]) -> None:
    """Where a test of these columns has sent the whole window one way, that side takes its place.

    Otherwise paths would lengthen with each generation of categories.
    """
    tests, nodes, counted = state.tree.tests, state.nodes, state.window.view().leaves
    if len(state.window) < min(_TELLING_ROWS, state.settings.windowsize):
        return
    if state.settings.refill == "off":  # The window's rows do not reach new leaves.
        return
    rows = np.bincount(counted.ravel() + 1, minlength=state.size + 1)[1:]
    inner = (tests["feature"] != NONE) & (nodes["role"] != NONE)
    for depth in range(nodes["depth"].max(), -1, -1):
        level = np.flatnonzero(inner & (nodes["depth"] == depth))
        rows[level] = rows[tests["left"][level]] + rows[tests["right"][level]]
    one_sided = (rows[tests["left"]] == 0) | (rows[tests["right"]] == 0)
    dead = np.flatnonzero(inner & np.isin(tests["feature"], features) & one_sided)
    if not len(dead):
        return
    new_ids = np.r_[: state.size, NONE].astype(np.int32)
    for node in dead[::-1].tolist():
        child = tests[node]["left" if rows[tests[node]["left"]] else "right"]
        for name, lead in PER_NODE.items():
            state.arrays[name][lead + node] = state.arrays[name][lead + child]
        new_ids[new_ids == child] = node
    counted[:] = new_ids[counted]
    state.link()
