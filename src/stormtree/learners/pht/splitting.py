"""Turning accepted findings into nodes, and taking nodes back when memory is short."""

import numpy as np

from stormtree.trees.tree import LEAF, NONE

from .gradient_steps import RESTART_STEPS
from .requests import Report
from .settings import Settings
from .structure import divide, rows_at
from .tree_state import TreeState
from .window import Window


def split(
    state: TreeState,
    window: Window,
    settings: Settings,
    leaves: np.ndarray,
    report: Report,
    most: int,
    stretch: int,
) -> None:
    """Split leaves as their findings say, while the tree has fewer than `most` nodes."""
    findings, subsets = report
    joint = 0
    while len(leaves := leaves[: max(most - state.size, 0) // 2]):
        findings, subsets = findings[: len(leaves)], subsets[: len(leaves)]
        state.nodes["joint"][leaves] = joint
        if not len(many := np.flatnonzero(findings["multiway"])):
            _fork(state, window, settings, leaves, Report(findings, subsets), stretch)
            return
        # One branch for each value is a balanced tree of two-way tests on the same attribute.
        # A missing value counts as the last.
        seen = np.unpackbits(subsets[many], axis=1, bitorder="little")
        values = seen.sum(axis=1, dtype=int) + findings["missing_left"][many]
        first = seen & (np.cumsum(seen, axis=1, dtype=np.int16) <= values[:, None] // 2)
        halves = np.packbits(np.concatenate([first, seen ^ first]), axis=1, bitorder="little")
        later = findings[np.tile(many, 2)]
        later["missing_left"][: len(many)] = findings["missing_left"][many] = 0
        subsets[many] = halves[: len(many)]
        children = _fork(state, window, settings, leaves, Report(findings, subsets), stretch)
        mixed = np.concatenate([values // 2, values - values // 2]) > 1
        leaves = children.reshape(2, -1)[:, many].ravel()[mixed]
        findings, subsets, joint = later[mixed], halves[mixed], 1


def _fork(
    state: TreeState,
    window: Window,
    settings: Settings,
    leaves: np.ndarray,
    report: Report,
    stretch: int,
) -> np.ndarray:
    """Give each leaf two children. Returns the left ones, then the right ones."""
    findings, subsets = report
    rows, ends = rows_at(
        window.held.leaves, window.head, window.tail, leaves, state.nodes, len(window)
    )
    state.lean_on_counts(leaves)
    parents = np.concatenate([leaves, leaves])
    children = state.sprout(parents)
    tests, nodes = state.tree.tests, state.nodes
    for name in ("feature", "threshold", "missing_left"):
        tests[name][leaves] = findings[name]
    tests["left"][leaves], tests["right"][leaves] = children[: len(leaves)], children[len(leaves) :]
    bounds = np.column_stack([findings["low"], findings["high"]])
    codes = np.zeros(len(state.bins), np.int32)
    codes[state.linear.spans[:, 0]] = state.linear.spans[:, 2]
    codes = codes[findings["feature"]]
    if len(categorical := np.flatnonzero(codes)):
        start = state.add_subsets(subsets[categorical, : state.subset_bytes])
        tests["subset"][leaves[categorical]] = start + state.subset_bytes * np.arange(
            len(categorical)
        )
        tests["codes"][leaves] = codes
        tests["threshold"][leaves[categorical]] = bounds[categorical] = 0
    divide(state.tree, nodes, window.held, window.head, leaves, rows, ends, bounds, stretch)
    nodes["steps"][children] = np.minimum(nodes["steps"][parents], RESTART_STEPS)
    nodes["seen"][children] = nodes["rows"][children]
    nodes["tried_at"][leaves] = nodes["seen"][leaves]
    state.survey()
    if settings.refill == "off":
        state.lean_on_counts(children)
        state.tree.counts[children] = nodes["rows"][children] = nodes["seen"][children] = 0
        held = window.view().leaves
        held[np.isin(held, children)] = NONE
    return children


def tidy(state: TreeState, window: Window, most: int) -> None:
    """Reclaim the lines of dropped nodes, and prune a tree that has reached `most` nodes."""
    if state.size > most - 3:
        _prune(state, window, most * 3 // 4 - 2)
    elif state.size < 2 * np.count_nonzero(state.nodes["lane"] != NONE) + 100:
        return
    leaves = window.view().leaves
    leaves[:] = state.compact()[leaves]


def _prune(state: TreeState, window: Window, most: int) -> None:
    """Join the pairs of leaves with the fewest rows in the window, until `most` nodes are left."""
    held = window.view().leaves
    tests, nodes, counts = state.tree.tests, state.nodes, state.tree.counts
    while (excess := int(np.count_nonzero(nodes["lane"] != NONE)) - most) > 0:
        leaf = state.is_leaf()
        inner = np.flatnonzero((nodes["lane"] != NONE) & ~leaf)
        twigs = inner[leaf[tests["left"][inner]] & leaf[tests["right"][inner]]]
        traffic = np.bincount(held.ravel() + 1, minlength=state.size + 1)[1:]
        use = traffic[tests["left"][twigs]] + traffic[tests["right"][twigs]]
        twigs = twigs[np.argsort(use, kind="stable")[: min(excess, len(twigs)) // 2 + 1]]
        left, right = tests["left"][twigs], tests["right"][twigs]
        counts[twigs] = counts[left] + counts[right]
        nodes["rows"][twigs] = nodes["rows"][left] + nodes["rows"][right]
        renamed = np.r_[: state.size, NONE].astype(np.int32)
        renamed[left] = renamed[right] = twigs
        held[:] = renamed[held]
        tests[twigs] = LEAF
        state.survey()
