"""Which counts the shards must update when a block closes, and which nodes they report on."""

import numpy as np

from stormtree.trees.tree import NONE

from . import alternates
from .requests import ADD, BUILD, JOB, SCRATCH_SLOT, SUBTRACT
from .settings import Settings
from .structure import newest_rows_under, rows_at
from .tree_state import TreeState
from .weighting import effective_rows, stretch
from .window import Window

MAX_DEPTH = 60
# An inner node's split is checked on at most this many of its newest rows.
_CHECKED_ROWS = 2_000
# A leaf's counts by attribute start from at most this many of its newest rows.
_FIRST_ROWS = 2_000


class Plan:
    """Collects an order's jobs. `reported` lists the nodes in the order of their findings."""

    def __init__(
        self, state: TreeState, window: Window, settings: Settings, class_weights: np.ndarray
    ) -> None:
        self._class_weights = class_weights
        self.state, self.window, self.settings = state, window, settings
        self._jobs = [np.zeros(0, JOB)]
        self._rows = [np.zeros(0, np.int32)]
        self.reported = np.zeros(0, np.int32)

    def work(self) -> tuple[np.ndarray, np.ndarray]:
        """The order's jobs and rows."""
        # numpy is slow to concatenate records.
        jobs = np.frombuffer(bytearray().join(part.data for part in self._jobs), JOB)
        return jobs, np.concatenate(self._rows)

    def update_leaves(self, block: int, forget: int, most_slots: int) -> None:
        """Count the newest `block` rows, subtract the oldest `forget` if that is the setting,
        and report on the leaves that are due."""
        nodes, size = self.state.nodes, len(self.window)
        subtract = self.settings.forgetting == "always" and forget > 0
        due = self._due_leaves()
        unbuilt = self._give_slots(np.flatnonzero(due & (nodes["slot"] == NONE)), most_slots)
        counting = nodes["slot"] != NONE
        counting[unbuilt] = False
        built = np.flatnonzero(counting).astype(np.int32)
        if subtract:
            self._leaf_jobs(SUBTRACT, built, 0, forget, size)
        self._report(self._leaf_jobs(ADD, built, size - block, size, size), built, due[built])
        # Rows that will be subtracted later must all be counted.
        most = (
            size
            if self.settings.forgetting == "always"
            else _FIRST_ROWS * stretch(self._class_weights)
        )
        jobs = self._leaf_jobs(BUILD, unbuilt, forget, size, most)
        nodes["rows"][unbuilt] = jobs["stop"] - jobs["start"]
        self._report(jobs, unbuilt, np.ones(len(unbuilt), bool))

    def check_inner_nodes(self) -> None:
        nodes = self.state.nodes
        wait = self.settings.nmin * 5
        if self.settings.detection == "on":  # Errors reveal drift, so an old split can wait.
            wait = np.maximum(wait, nodes["tried_at"] * 2)
        due = alternates.can_start(self.state) & (nodes["seen"] - nodes["tried_at"] >= wait)
        inner = np.flatnonzero(due).astype(np.int32)
        rows, ends = newest_rows_under(self.window.view().leaves[0], inner, nodes, _CHECKED_ROWS)
        jobs = self._add(BUILD, rows, ends)
        jobs["slot"], jobs["incumbent"] = SCRATCH_SLOT, self.state.tree.tests["feature"][inner]
        self._report(jobs, inner, np.ones(len(inner), bool))
        jobs["counted"] = jobs["stop"] - jobs["start"]
        if len(self._class_weights):
            held, counts = self.window.view(), np.zeros((len(inner), self.state.classes))
            owners = np.repeat(np.arange(len(inner)), jobs["counted"])
            np.add.at(counts, (owners, held.labels[rows]), held.weights[rows])
            jobs["counted"] = effective_rows(jobs["counted"], counts, self._class_weights)

    def _due_leaves(self) -> np.ndarray:
        nodes = self.state.nodes
        # A fifth more rows seldom changes a verdict, so a large leaf waits for that many.
        wait = np.maximum(self.settings.nmin, nodes["rows"] // 5)
        due = self.state.is_leaf() & (nodes["seen"] - nodes["tried_at"] >= wait)
        due &= nodes["depth"] < MAX_DEPTH
        due[due] = np.count_nonzero(self.state.tree.counts[due], axis=1) > 1
        return due

    def _give_slots(self, leaves: np.ndarray, most: int) -> np.ndarray:
        """Give leaves a slot each. If there are too few, the leaves that err most get them."""
        nodes = self.state.nodes
        slots = nodes["slot"]
        slots[slots >= most] = NONE
        holders = np.flatnonzero(slots != NONE)
        if len(holders) + len(leaves) >= most:
            rivals = np.concatenate([holders, leaves])
            counts = self.state.tree.counts[rivals]
            promise = counts.sum(axis=1) - counts.max(axis=1)
            promise[: len(holders)] *= 2  # Counting a leaf again has its price.
            ranked = np.argsort(-promise, kind="stable")
            losers = rivals[ranked[most - 1 :]]
            slots[losers] = NONE
            nodes["tried_at"][losers] = nodes["seen"][losers]
            leaves = np.setdiff1d(leaves, losers)
        free = np.ones(min(most, self.state.clock["slots"] + len(leaves) + 1) + 1, bool)
        free[slots] = free[SCRATCH_SLOT] = False
        slots[leaves] = np.flatnonzero(free)[: len(leaves)]
        clock, highest = self.state.clock, max(slots.max(), SCRATCH_SLOT)
        if highest >= clock["slots"]:  # Shards copy their counts to grow, so grow in strides.
            clock["slots"] = highest * 3 // 2 + 8
        clock["slots"] = min(clock["slots"], most)
        return leaves.astype(np.int32)

    def _leaf_jobs(
        self, action: int, leaves: np.ndarray, start: int, stop: int, most: int
    ) -> np.ndarray:
        nodes, head = self.state.nodes, self.window.head
        rows, ends = rows_at(
            self.window.held.leaves, head + start, head + stop, leaves, nodes, most
        )
        jobs = self._add(action, rows + np.int32(start), ends)
        jobs["slot"] = nodes["slot"][leaves]
        return jobs

    def _add(self, action: int, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        jobs = np.zeros(len(ends), JOB)
        jobs["action"], jobs["report"], jobs["incumbent"] = action, NONE, NONE
        jobs["start"][1:], jobs["stop"] = ends[:-1], ends
        earlier = sum(map(len, self._rows))
        jobs["start"] += earlier
        jobs["stop"] += earlier
        self._jobs.append(jobs)
        self._rows.append(rows)
        return jobs

    def _report(self, jobs: np.ndarray, owners: np.ndarray, wanted: np.ndarray) -> None:
        nodes, owners = self.state.nodes, owners[wanted]
        jobs["report"][wanted] = len(self.reported) + np.arange(len(owners))
        rows = nodes["rows"][owners]
        if len(self._class_weights):
            rows = effective_rows(rows, self.state.tree.counts[owners], self._class_weights)
        jobs["counted"][wanted] = rows
        nodes["tried_at"][owners] = nodes["seen"][owners]
        self.reported = np.concatenate([self.reported, owners])
