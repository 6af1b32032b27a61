"""All that the stages of learning read and change, except for the shards' counts."""

import numpy as np

from stormtree.base.jit import inline, kernel
from stormtree.data.schema import Schema
from stormtree.trees.drift import HISTORY
from stormtree.trees.leaves import Linear, scratch_for
from stormtree.trees.recency import RECENCY_INPUTS
from stormtree.trees.simd import padded
from stormtree.trees.tree import LEAF, NONE, ROOT, TEST, Tree, pack_subsets

from .arrays import ALTERNATE, BINARY_BINS, CLOCK, MAIN, NODE, Statistics, grouped
from .requests import Bound
from .settings import Settings
from .window import Window, rows_at

# Arrays with a line for each node, and how many lines come before the root's
PER_NODE = {
    "tests": 0, "counts": 0, "priors": 0, "blend": 0, "nodes": 0,
    "weights": 1, "moments": 1, "traces": 1,
}  # fmt: skip
# What a child takes over from its parent
_INHERITED = ("priors", "blend", "weights", "moments", "traces")
# A leaf's priors weigh as much as this many rows.
_PRIOR_ROWS = 2.0
_FIRST_BLOCK = 32
_NEW_NODE = np.zeros(1, NODE)
_NEW_NODE["alternate"] = _NEW_NODE["slot"] = _NEW_NODE["challenger"] = _NEW_NODE["parent"] = NONE


def new_arrays(schema: Schema, settings: Settings) -> dict[str, np.ndarray]:
    features, categorical = len(schema.features), schema.categorical
    numeric = np.array(sorted(set(range(features)) - set(categorical)), np.int64)
    inputs = padded(len(numeric) + 1) if settings.leaves == "adaptive" else 0
    clock = np.zeros(1, CLOCK)
    clock["boundary"] = _FIRST_BLOCK
    moments = np.zeros((2, 2, inputs), np.float32)
    moments[:, 0, len(numeric) : len(numeric) + 1] = moments[:, 1] = 1
    bins = np.ones(features, np.int64)
    bins[numeric] = BINARY_BINS
    return {
        "tests": np.array([LEAF], TEST),
        "subsets": np.zeros(0, np.uint8),
        "counts": np.zeros((1, 0)),
        "priors": np.zeros((1, 0)),
        "numeric": numeric,
        "scale": np.zeros((2, len(numeric))),
        "weights": np.zeros((2, 0, inputs), np.float32),
        "spans": np.array([(feature, 0, 0) for feature in categorical], np.int64).reshape(-1, 3),
        "effects": np.zeros((0, 0), np.float32),
        "blend": np.full((1, 3), 1 / 3, np.float32),
        "clock": clock,
        "nodes": _NEW_NODE.copy(),
        "moments": moments,
        "effort": np.zeros(0, np.float32),
        "traces": np.zeros((2, 2, 0), np.float32),
        "trust": np.zeros((RECENCY_INPUTS, 0), np.float32),
        "errors": np.zeros((HISTORY, 2), np.int64),
        "bins": bins,
    }


class TreeState:
    """Owns the tree's arrays and the window. Node ids only grow, until `compact` renumbers them."""

    tree: Tree
    linear: Linear
    stats: Statistics

    def __init__(self, arrays: dict[str, np.ndarray], settings: Settings) -> None:
        self.settings, self.size = settings, len(arrays["tests"])
        self.window = Window(len(arrays["bins"]))
        self.class_weights = np.zeros(0)  # by class code, or empty if there are none
        self._store = dict(arrays)  # with spare lines for nodes to come
        self._refresh()

    @property
    def rows(self) -> int:
        return int(self.clock["rows"])

    @property
    def open_rows(self) -> int:
        """Rows in the open block, which the shards have not seen yet."""
        return self.rows - int(self.clock["block_start"])

    @property
    def bound(self) -> Bound:
        return Bound(len(self.bins), self.settings.delta, self.settings.tau)

    @property
    def weight_ratio(self) -> int:
        """How many times more rows it takes to see enough of the heaviest class."""
        weights = self.class_weights[: self.classes]
        return int(np.ceil(weights.max() / weights.min())) if len(weights) else 1

    @property
    def classes(self) -> int:
        return self.tree.counts.shape[1]

    @property
    def node_bytes(self) -> int:
        return sum(self.arrays[name][:1].nbytes for name in PER_NODE) + self.subset_bytes

    @property
    def subset_bytes(self) -> int:
        return int(self.linear.spans[:, 2].max(initial=0)) // 8

    def is_leaf(self) -> np.ndarray:
        return (self.tree.tests["feature"] == NONE) & (self.nodes["role"] != NONE)

    def link(self) -> None:
        link_nodes(self.tree.tests, self.nodes)

    def rows_at(self, leaves: np.ndarray, start: int, stop: int, limit: int) -> list[np.ndarray]:
        """The kernel `rows_at`, with positions that count from the window's head."""
        counted, head = self.window.arrays.leaves, self.window.head
        rows, ends = rows_at(counted, head + start, head + stop, leaves, self.nodes, limit)
        return [rows + np.int32(start) if start else rows, ends]

    def add_leaves(self, parents: np.ndarray) -> np.ndarray:
        """Add leaves that start from their parents' priors and models, and return their ids."""
        first, self.size = self.size, self.size + len(parents)
        if self.size > len(self._store["tests"]):
            for name, lead in PER_NODE.items():
                self._store[name] = _grown(self._store[name], 0, lead + self.size * 5 // 4 + 16)
        self._refresh()
        for name in _INHERITED:
            lines = self.arrays[name][PER_NODE[name] :]
            lines[first:] = lines[parents]
        self.tree.tests[first:] = LEAF
        self.tree.counts[first:] = 0
        self.nodes[first:] = _NEW_NODE
        return np.arange(first, self.size, dtype=np.int32)

    def counts_to_priors(self, leaves: np.ndarray) -> None:
        """Keep the leaves' class shares as their priors, before their counts are cleared."""
        shares = self.tree.counts[leaves] + self.tree.priors[leaves]
        weight = _PRIOR_ROWS * self.clock["mean_weight"]
        self.tree.priors[leaves] = shares * (weight / shares.sum(axis=1, keepdims=True))

    def add_subsets(self, subsets: np.ndarray) -> int:
        """Store the bits of new categorical tests, and return where they start."""
        start = len(self.tree.subsets)
        self._store["subsets"] = np.concatenate([self.tree.subsets, subsets.ravel()])
        self._refresh()
        return start

    def widen_for(self, row: np.ndarray, label: int, weight: float) -> None:
        """Widen the arrays for a new class or category, at the very row that brings it."""
        while label >= self.classes:
            self._add_class(self.clock["mean_weight"] or weight)
        features, _, lines = self.linear.spans.T
        if (short := row[features] >= lines).any():
            lines = lines.copy()
            lines[short] = [lines_for(int(code)) for code in row[features[short]]]
            self.resize_spans(lines)

    def add_feature(self, categorical: bool) -> None:
        """Add a last column, which is missing in all rows so far. The shards must start empty."""
        store, feature, rows = self._store, len(self.bins), self.window.arrays
        values = np.vstack([rows.values, np.full(len(rows.labels), np.nan)])
        self.window.arrays = rows._replace(values=values)
        store["bins"] = np.append(self.bins, 1 if categorical else BINARY_BINS)
        store["nodes"]["slot"] = NONE
        if categorical:
            store["spans"] = np.vstack([store["spans"], (feature, len(store["effects"]), 0)])
        else:
            place = len(store["numeric"])
            store["numeric"] = np.append(store["numeric"], feature)
            store["scale"] = _grown(store["scale"], 1, place + 1)
            for name in ("weights", "moments") if store["weights"].shape[2] else ():
                wider = np.insert(store[name], place, 0, axis=2)[..., : padded(place + 2)]
                store[name] = _grown(wider, 2, padded(place + 2))
            store["moments"][:, 1][store["moments"][:, 1] == 0] = 1
        self._refresh()

    def _add_class(self, row_weight: float) -> None:
        classes = self.classes + 1
        for name in ("counts", "priors", "weights"):
            self._store[name] = _grown(self._store[name], 1, classes)
        for name, axis in (("effects", 1), ("trust", 1), ("traces", 2)):
            self._store[name] = _grown(self._store[name], axis, padded(classes))
        self._store["priors"][:, -1] = _PRIOR_ROWS * row_weight / classes**2
        self._refresh()

    def resize_spans(self, lines: np.ndarray) -> None:
        """Give each categorical feature this many lines of effects, and bins to match."""
        spans = self.linear.spans
        starts, kept = np.cumsum(lines) - lines, np.minimum(lines, spans[:, 2])
        codes = np.arange(kept.sum()) - np.repeat(np.cumsum(kept) - kept, kept)
        new, old = (np.repeat(first, kept) + codes for first in (starts, spans[:, 1]))
        for name in ("effects", "effort"):
            resized = np.zeros((lines.sum(), *self._store[name].shape[1:]), np.float32)
            resized[new] = self._store[name][old]
            self._store[name] = resized
        spans[:, 1], spans[:, 2], self.bins[spans[:, 0]] = starts, lines, 1 + lines
        self._refresh()

    def replace_arrays(self, changed: dict[str, np.ndarray]) -> None:
        self._store = self.arrays | changed
        self._refresh()

    def pack_subsets(self) -> None:
        """Drop the bits that no test uses."""
        self._store["subsets"] = pack_subsets(self.tree.tests, self.tree.subsets)
        self._refresh()

    def compact(self) -> None:
        """Drop the nodes that are out of the tree, and renumber the others."""
        kept = np.flatnonzero(self.nodes["role"] != NONE)
        new_ids = np.full(self.size + 1, NONE, np.int32)
        new_ids[kept] = np.arange(len(kept))
        for name, lead in PER_NODE.items():
            self._store[name] = self.arrays[name][np.r_[:lead, lead + kept]]
        tests, nodes = self._store["tests"], self._store["nodes"]
        for links in (tests["left"], tests["right"], nodes["alternate"], self.window.view().leaves):
            links[:] = new_ids[links]
        self.size = len(kept)
        self._refresh()
        self.pack_subsets()
        self.link()

    def _refresh(self) -> None:
        """Make new views of the arrays, without their spare lines."""
        self.arrays = arrays = dict(self._store)
        for name, lead in PER_NODE.items():
            arrays[name] = arrays[name][: lead + self.size]
        self.tree, self.linear, self.stats = grouped(arrays)
        self.nodes, self.bins, self.clock = arrays["nodes"], arrays["bins"], arrays["clock"][0]
        self.scratch = scratch_for(self.linear)


@inline
def _place(
    nodes: np.ndarray, child: int, parent: int, role: int, depth: int, challenger: int
) -> None:
    node = nodes[child]
    node["parent"], node["role"], node["depth"], node["challenger"] = (
        parent,
        role,
        depth,
        challenger,
    )


@kernel
def link_nodes(tests: np.ndarray, nodes: np.ndarray) -> None:
    """Derive each node's place from the tests. A child's id is always above its parent's."""
    for index in range(len(nodes)):
        _place(nodes, index, NONE, MAIN if index == ROOT else NONE, 0, NONE)
    for index in range(len(nodes)):
        node = nodes[index]
        if node["role"] == NONE or tests[index]["feature"] != NONE:
            node["slot"] = NONE
        if node["role"] == NONE or node["challenger"] != NONE or tests[index]["feature"] == NONE:
            node["alternate"] = NONE  # A path keeps only its highest alternate.
        elif node["alternate"] != NONE:
            node["challenger"] = node["alternate"]
            _place(nodes, node["alternate"], NONE, ALTERNATE, node["depth"], NONE)
        if node["role"] != NONE and tests[index]["feature"] != NONE:
            for child in (tests[index]["left"], tests[index]["right"]):
                _place(nodes, child, index, node["role"], node["depth"] + 1, node["challenger"])


def lines_for(highest_code: int) -> int:
    return max(8, 1 << highest_code.bit_length())


def _grown(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    grown = np.zeros((*array.shape[:axis], length, *array.shape[axis + 1 :]), array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown
