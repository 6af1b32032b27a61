"""Overrules a node's best split where it is no better than chance, but some columns interact.

No shard has all the columns, so the search runs on a sample of rows that follows the tree's growth.
"""

import math
from typing import Any

import numpy as np

from stormtree.base.jit import kernel
from stormtree.trees.interactions import (
    KNOWN_DELTA,
    LEAST_BUDGET,
    Interaction,
    Table,
    ample_budget,
    find_interaction,
    halve_classes,
)
from stormtree.trees.tree import NONE, ROOT

from .levels import Level

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 512, 16_384, 2**21
_DELTA = 1e-4
# A split is weak if its evidence is within this of chance, or is less than this for each row.
_CHANCE_NATS, _NATS_A_ROW = 4.0, 0.005
# A weak split may be real too, so an interaction must have this many times its evidence.
_LEAD = 8
# Steps of search for each cell of a node. Nodes near the root get more, as in P-HT.
_NODE_STEPS, _TOP_STEPS = 2, 256
# Below the root, a node needs this many rows of the sample, unless its parent's columns interact.
_LEAST_SAMPLED = 256


def sample_rows(rows: int, features: int) -> np.ndarray:
    """Rows of which any first part is spread evenly, even over a sorted or periodic table."""
    stride = int(rows * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, rows) > 1:
        stride += 1
    size = min(max(_MOST_CELLS // features, _FEWEST_ROWS), _MOST_ROWS, rows)
    return np.arange(size) * stride % rows


class InteractionSearch:
    def __init__(
        self,
        rows: np.ndarray,
        values: np.ndarray,
        labels: np.ndarray,
        codes: np.ndarray,
        least: int,
    ) -> None:
        """`values` and `labels` are those of the sampled `rows`. `least` is the smallest leaf."""
        self._rows, self._labels, self._codes, self._least = rows, labels, codes, least
        self._table, self._features = Table(values, codes > 0), np.arange(len(codes))
        self._owners = np.full(len(rows), ROOT, np.int32)  # each sampled row's node
        # By open node: whether its parent's split was weak too, so that a search would be repeated
        self._searched = np.zeros(1, bool)
        self._known: dict[int, np.ndarray] = {}  # by node: the features that interact at its parent
        self._found: dict[int, np.ndarray] = {}  # the same, by the node at which they were found
        self._active = len(rows) > 0

    def overrule(
        self, level: Level, ids: np.ndarray, depth: int, candidates: np.ndarray
    ) -> dict[int, np.ndarray]:
        """Change some candidates. Returns, by their index, the codes that go left in each."""
        self._found = {}
        if not self._active:
            return {}
        if not depth:
            self._share = len(self._rows) / level.nodes[0]["stop"]  # of the rows, in the sample
        nodes, self._ids = level.nodes, ids
        subsets: dict[int, np.ndarray] = {}
        rows = nodes["stop"] - nodes["start"]
        budgets = self._budgets(rows, depth) * (rows * self._share >= _LEAST_SAMPLED * (depth > 0))
        self._active = bool(budgets.max() >= LEAST_BUDGET or self._known)
        if not self._active:
            return {}
        # A categorical candidate's `cut` is its number of values, which limits its subsets.
        subsets_tried = 2.0 ** np.minimum(np.abs(candidates["cut"]) - 1, 9)
        tried = np.where(self._table.categorical[candidates["feature"]], subsets_tried, rows)
        chance = np.log(tried * len(self._codes)).round(6) + _CHANCE_NATS
        least_gain = 2 * nodes["noise"] * np.maximum(chance, _NATS_A_ROW * rows)
        self._weak = candidates["gain"] < least_gain
        if depth:  # Little is spent where little can be won.
            gini = 1 - np.square(level.totals).sum(axis=1) / np.square(nodes["weight"])
            budgets *= np.minimum(2 * gini, 1) ** 2
        due = (budgets >= LEAST_BUDGET) & ~self._searched
        if self._known:
            due |= np.isin(ids, list(self._known))
        for index in np.flatnonzero(due & self._weak).tolist():
            own, budget = np.flatnonzero(self._owners == ids[index]), budgets[index]
            found = self._search(node := int(ids[index]), own, budget)
            nats = candidates["gain"][index] / (2 * nodes["noise"][index])
            if found and (node in self._known or found.nats > _LEAD * min(nats, chance[index])):
                subsets |= self._impose(found, own, candidates[index], index)
                if candidates[index]["given"]:
                    self._weak[index], self._found[node] = False, found.features
        return subsets

    def follow(
        self, split: np.ndarray, first: int, table: np.ndarray, open_ids: np.ndarray
    ) -> None:
        """Move on to the children of the nodes that were `split`, whose ids start at `first`."""
        if not self._active:
            return
        _descend(self._owners, self._rows, table, self._ids[0], split.copy(), first)
        parents = split[(open_ids - first) // 2]
        self._searched = self._weak[np.searchsorted(self._ids, parents)]
        inheriting = np.flatnonzero(np.isin(parents, list(self._found))) if self._found else ()
        self._known = {int(open_ids[at]): self._found[parents[at]] for at in inheriting}

    def _budgets(self, rows: np.ndarray, depth: int) -> np.ndarray:
        cells, ample = rows * float(len(self._codes)), ample_budget(len(self._codes))
        near_root = np.minimum(cells * _TOP_STEPS, ample) / 4 ** min(depth, 30) if depth else ample
        return np.maximum(cells * _NODE_STEPS, near_root)

    def _search(self, node: int, own: np.ndarray, budget: float) -> Interaction | None:
        if len(own) < 2:
            return None
        # With more than two classes, a signal may lie within one half, so a large node tries twice.
        twice = budget > 8 * LEAST_BUDGET and np.count_nonzero(np.bincount(self._labels[own])) > 2
        for seed in range(node, node + 1 + twice):
            sample = self._table, own, halve_classes(self._labels[own], seed)
            found = None
            if node in self._known:
                known = self._known[node]
                found = find_interaction(*sample, known, ample_budget(1), KNOWN_DELTA, seed)
            if not found and budget >= LEAST_BUDGET:
                found = find_interaction(*sample, self._features, budget, _DELTA, seed)
            if found:
                return found
        return None

    def _impose(
        self, found: Interaction, own: np.ndarray, candidate: Any, index: int
    ) -> dict[int, np.ndarray]:
        feature = found.features[0]
        column, pool = self._table.values[feature, own], self._codes[feature]
        left = np.isin(column, found.left_codes) if pool else column <= found.threshold
        left[np.isnan(column)] = found.missing_left
        if pool and pool in found.left_codes:
            left = ~left
        if not self._least <= left.sum() <= len(own) - self._least:
            return {}
        candidate["feature"], candidate["given"] = feature, 1
        candidate["missing_left"] = np.isnan(column[left]).any()
        left &= ~np.isnan(column)
        if pool:
            return {index: np.unique(column[left]).astype(int)}
        candidate["cut"] = self._rows[own[left][column[left].argmax()]]
        return {}


@kernel
def _descend(
    owners: np.ndarray, rows: np.ndarray, table: np.ndarray, lowest: int, split: np.ndarray,
    first: int,
) -> None:  # fmt: skip
    """Move rows to their children, whose ids start at `first`. Open ids start at `lowest`."""
    left_child = np.full(first - lowest, NONE, np.int32)
    for place, node in enumerate(split):
        left_child[node - lowest] = first + 2 * place
    for at, row in enumerate(rows):
        child = left_child[owners[at] - lowest] if owners[at] >= lowest else NONE
        owners[at] = NONE if child == NONE else child + (table[row >> 3] >> (row & 7) & 1)
