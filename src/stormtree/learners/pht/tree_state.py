"""A tree while it grows: the owner of its arrays. Node ids only grow, until `compact`."""

from collections.abc import Sequence

import numpy as np

from stormtree.trees.drift import HISTORY
from stormtree.trees.leaves import Linear, scratch_for
from stormtree.trees.recency import CUES
from stormtree.trees.simd import padded
from stormtree.trees.tree import LEAF, NONE, ROOT, TEST, Tree, pack_subsets

from .arrays import CLOCK, NODE, Growth
from .requests import FLAG_BINS
from .structure import survey

# Arrays with a line for each node, and how many lines come before the root's
PER_NODE = {
    "tests": 0, "counts": 0, "priors": 0, "blend": 0, "nodes": 0,
    "weights": 1, "moments": 1, "traces": 1,
}  # fmt: skip
# What a child takes over from its parent
_INHERITED = ("priors", "blend", "weights", "moments", "traces")
# A leaf's priors weigh as much as this many rows.
PRIOR_ROWS = 2.0


def new_arrays(features: int, categorical: Sequence[int], adaptive: bool) -> dict[str, np.ndarray]:
    numeric = np.array(sorted(set(range(features)) - set(categorical)), np.int64)
    inputs = padded(len(numeric) + 1) if adaptive else 0
    nodes = np.zeros(1, NODE)
    nodes["alternate"] = nodes["slot"] = nodes["rival"] = nodes["parent"] = NONE
    moments = np.zeros((2, 2, inputs), np.float32)
    moments[:, 0, len(numeric) : len(numeric) + 1] = moments[:, 1] = 1
    bins = np.ones(features, np.int64)
    bins[numeric] = FLAG_BINS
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
        "clock": np.zeros(1, CLOCK),
        "nodes": nodes,
        "moments": moments,
        "effort": np.zeros(0, np.float32),
        "traces": np.zeros((2, 2, 0), np.float32),
        "trust": np.zeros((CUES, 0), np.float32),
        "errors": np.zeros((HISTORY, 2), np.int64),
        "bins": bins,
    }


class TreeState:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.size = len(arrays["tests"])
        self._store = dict(arrays)  # with spare lines for nodes to come
        self._publish()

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
        return (self.tree.tests["feature"] == NONE) & (self.nodes["lane"] != NONE)

    def survey(self) -> None:
        survey(self.tree.tests, self.nodes)

    def sprout(self, parents: np.ndarray) -> np.ndarray:
        """New leaves that start from what other nodes know. Returns their ids."""
        first, self.size = self.size, self.size + len(parents)
        if self.size > len(self._store["tests"]):
            for name, lead in PER_NODE.items():
                self._store[name] = _grown(self._store[name], 0, lead + self.size * 3 // 2 + 16)
        self._publish()
        for name in _INHERITED:
            lines = self.arrays[name][PER_NODE[name] :]
            lines[first:] = lines[parents]
        self.tree.tests[first:] = LEAF
        self.tree.counts[first:] = 0
        self.nodes[first:] = _FRESH
        return np.arange(first, self.size, dtype=np.int32)

    def copy_node(self, source: int, target: int) -> None:
        for name, lead in PER_NODE.items():
            self.arrays[name][lead + target] = self.arrays[name][lead + source]

    def lean_on_counts(self, leaves: np.ndarray) -> None:
        """Make what the leaves believe now their priors, before their counts are cleared."""
        beliefs = self.tree.counts[leaves] + self.tree.priors[leaves]
        weight = PRIOR_ROWS * self.clock["mean_weight"]
        self.tree.priors[leaves] = beliefs * (weight / beliefs.sum(axis=1, keepdims=True))

    def add_subsets(self, subsets: np.ndarray) -> int:
        """Store the bits of new categorical tests. Returns where they start."""
        start = len(self.tree.subsets)
        self._store["subsets"] = np.concatenate([self.tree.subsets, subsets.ravel()])
        self._publish()
        return start

    def make_room(self, row: np.ndarray, label: int, weight: float) -> None:
        """Widen the arrays for a new class or category, at the very row that brings it."""
        while label >= self.classes:
            self._add_class(self.clock["mean_weight"] or weight)
        features, _, lines = self.linear.spans.T
        if (short := row[features] >= lines).any():
            lines = lines.copy()
            lines[short] = [max(8, 1 << int(code).bit_length()) for code in row[features[short]]]
            self._widen_spans(lines)
            self.bins[features] = 1 + lines

    def add_feature(self, categorical: bool) -> None:
        store, feature = self._store, len(self.bins)
        store["bins"] = np.append(self.bins, 1 if categorical else FLAG_BINS)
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
        self._publish()

    def _add_class(self, row_weight: float) -> None:
        classes = self.classes + 1
        for name in ("counts", "priors", "weights"):
            self._store[name] = _grown(self._store[name], 1, classes)
        for name, axis in (("effects", 1), ("trust", 1), ("traces", 2)):
            self._store[name] = _grown(self._store[name], axis, padded(classes))
        self._store["priors"][:, -1] = PRIOR_ROWS * row_weight / classes**2
        self._publish()

    def _widen_spans(self, lines: np.ndarray) -> None:
        """Give each categorical feature this many lines of effects."""
        spans = self.linear.spans
        starts = np.cumsum(lines) - lines
        moved = np.repeat(starts - spans[:, 1], spans[:, 2]) + np.arange(spans[:, 2].sum())
        for name in ("effects", "effort"):
            wider = np.zeros((lines.sum(), *self._store[name].shape[1:]), np.float32)
            wider[moved] = self._store[name]
            self._store[name] = wider
        spans[:, 1], spans[:, 2] = starts, lines
        self._publish()

    def compact(self) -> np.ndarray:
        """Drop the nodes that are out of the tree. Returns each old id's new one, NONE last."""
        kept = np.flatnonzero(self.nodes["lane"] != NONE)
        renamed = np.full(self.size + 1, NONE, np.int32)
        renamed[kept] = np.arange(len(kept))
        for name, lead in PER_NODE.items():
            self._store[name] = self.arrays[name][np.r_[:lead, lead + kept]]
        tests, nodes = self._store["tests"], self._store["nodes"]
        for links in (tests["left"], tests["right"], nodes["alternate"]):
            links[:] = renamed[links]
        self._store["subsets"] = pack_subsets(tests, self.tree.subsets)
        self.size = len(kept)
        self._publish()
        self.survey()
        return renamed

    def _publish(self) -> None:
        arrays = dict(self._store)
        for name, lead in PER_NODE.items():
            arrays[name] = arrays[name][: lead + self.size]
        self.arrays = arrays
        self.tree = Tree(*map(arrays.__getitem__, Tree._fields))
        self.linear = Linear(*map(arrays.__getitem__, Linear._fields))
        self.growth = Growth(*map(arrays.__getitem__, Growth._fields))
        self.nodes, self.bins, self.clock = arrays["nodes"], arrays["bins"], arrays["clock"][0]
        self.scratch = scratch_for(self.linear)


_FRESH = new_arrays(0, (), False)["nodes"][ROOT]


def _grown(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    grown = np.zeros((*array.shape[:axis], length, *array.shape[axis + 1 :]), array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown
