"""Which counts the shards must update when a block closes, and which nodes they report on."""

import numpy as np

from stormtree.trees.tree import NONE

from . import alternates
from .arrays import MAIN
from .requests import ADD, BUILD, SUBTRACT, UPDATE, CountRequest
from .tree_state import TreeState
from .weighting import effective_rows
from .window import newest_rows_under

_MAX_DEPTH = 60
# A node that is counted afresh starts from at most this many of its newest rows.
_FIRST_ROWS = 2_000
# This slot holds an inner node's counts while its split is checked. Leaves have the others.
_SCRATCH_SLOT = 0


class Plan:
    """Builds a request. `reported` lists the nodes in the order that the report will have."""

    def __init__(self, state: TreeState, forget: int) -> None:
        self._state, self._forget = state, forget
        self._updates, self._rows = [np.zeros(0, UPDATE)], [np.zeros(0, np.int32)]
        self.reported = np.zeros(0, np.int32)

    def request(self) -> CountRequest:
        state = self._state
        # Joining bytes is faster than numpy's concatenation of records.
        updates = np.frombuffer(bytearray().join(part.data for part in self._updates), UPDATE)
        sizes = state.bins, state.classes, int(state.clock["slots"]), len(self.reported)
        rows, branching = np.concatenate(self._rows), state.settings.branching
        return CountRequest(updates, rows, *sizes, branching, self._forget, state.bound)

    def update_leaves(self, max_slots: int) -> None:
        """Count the block's rows, subtract those that leave, and report on leaves that are due."""
        state, forget = self._state, self._forget
        nodes, size, subtracts = (
            state.nodes,
            len(state.window),
            state.settings.forgetting == "always",
        )
        due = self._due_leaves()
        new = self._give_slots(np.flatnonzero(due & (nodes["slot"] == NONE)), max_slots)
        counting = nodes["slot"] != NONE
        counting[new] = False
        old = np.flatnonzero(counting).astype(np.int32)
        if subtracts and forget:
            self._update(SUBTRACT, old, 0, forget, size)
        self._report(self._update(ADD, old, size - state.open_rows, size, size), old, due[old])
        # Rows that will be subtracted later must all be counted.
        limit = size if subtracts else _FIRST_ROWS * state.weight_ratio
        updates = self._update(BUILD, new, forget, size, limit)
        nodes["rows"][new] = updates["stop"] - updates["start"]
        self._report(updates, new, np.ones(len(new), bool))

    def check_inner_nodes(self) -> None:
        """CVFDT's validity check. Inner nodes keep no counts, so their rows are counted again."""
        state, nodes, window = self._state, self._state.nodes, self._state.window.view()
        wait = state.settings.nmin * 5
        if state.settings.detection == "on":  # Errors reveal drift, so an old split can wait.
            wait = np.maximum(wait, nodes["tried_at"] * 2)
        due = alternates.can_start(state) & (nodes["seen"] - nodes["tried_at"] >= wait)
        inner = np.flatnonzero(due).astype(np.int32)
        rows, ends = newest_rows_under(window.leaves[MAIN], inner, nodes, _FIRST_ROWS)
        updates = self._add(BUILD, rows, ends)
        updates["slot"], updates["current"] = _SCRATCH_SLOT, state.tree.tests["feature"][inner]
        self._report(updates, inner, np.ones(len(inner), bool))
        updates["n"] = updates["stop"] - updates["start"]
        if len(state.class_weights):
            counts = np.zeros((len(inner), state.classes))
            owners = np.repeat(np.arange(len(inner)), updates["n"])
            np.add.at(counts, (owners, window.labels[rows]), window.weights[rows])
            updates["n"] = effective_rows(updates["n"], counts, state.class_weights)

    def _due_leaves(self) -> np.ndarray:
        state, nodes = self._state, self._state.nodes
        # Fewer than a fifth more rows seldom change the outcome, so a large leaf waits longer.
        wait = np.maximum(state.settings.nmin, nodes["rows"] // 5)
        due = state.is_leaf() & (nodes["seen"] - nodes["tried_at"] >= wait)
        due &= nodes["depth"] < _MAX_DEPTH
        due[due] = np.count_nonzero(state.tree.counts[due], axis=1) > 1
        return due

    def _give_slots(self, leaves: np.ndarray, limit: int) -> np.ndarray:
        """Give leaves a slot each. If there are too few, the leaves that err most get them."""
        nodes, clock = self._state.nodes, self._state.clock
        slots = nodes["slot"]
        slots[slots >= limit] = NONE
        holders = np.flatnonzero(slots != NONE)
        if len(holders) + len(leaves) >= limit:
            candidates = np.concatenate([holders, leaves])
            counts = self._state.tree.counts[candidates]
            errors = counts.sum(axis=1) - counts.max(axis=1)
            errors[: len(holders)] *= 2  # Holders are favoured, since counting again takes time.
            losers = candidates[np.argsort(-errors, kind="stable")[limit - 1 :]]
            slots[losers] = NONE
            nodes["tried_at"][losers] = nodes["seen"][losers]
            leaves = np.setdiff1d(leaves, losers)
        free = np.ones(min(limit, clock["slots"] + len(leaves) + 1) + 1, bool)
        free[slots] = free[_SCRATCH_SLOT] = False
        slots[leaves] = np.flatnonzero(free)[: len(leaves)]
        if (highest := max(slots.max(), _SCRATCH_SLOT)) >= clock["slots"]:
            clock["slots"] = (
                highest * 3 // 2 + 8
            )  # Shards copy their counts to grow, so do it seldom.
        clock["slots"] = min(clock["slots"], limit)
        return leaves.astype(np.int32)

    def _update(
        self, action: int, leaves: np.ndarray, start: int, stop: int, limit: int
    ) -> np.ndarray:
        updates = self._add(action, *self._state.rows_at(leaves, start, stop, limit))
        updates["slot"] = self._state.nodes["slot"][leaves]
        return updates

    def _add(self, action: int, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        updates = np.zeros(len(ends), UPDATE)
        updates["action"], updates["report"], updates["current"] = action, NONE, NONE
        earlier = sum(map(len, self._rows))
        updates["stop"], updates["start"] = ends + earlier, earlier
        updates["start"][1:] += ends[:-1]
        self._updates.append(updates)
        self._rows.append(rows)
        return updates

    def _report(self, updates: np.ndarray, owners: np.ndarray, wanted: np.ndarray) -> None:
        state, nodes, owners = self._state, self._state.nodes, owners[wanted]
        updates["report"][wanted] = len(self.reported) + np.arange(len(owners))
        n = nodes["rows"][owners]
        if len(state.class_weights):
            n = effective_rows(n, state.tree.counts[owners], state.class_weights)
        updates["n"][wanted] = n
        nodes["tried_at"][owners] = nodes["seen"][owners]
        self.reported = np.concatenate([self.reported, owners])
