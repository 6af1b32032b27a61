"""The counts of some attributes, for every leaf. Each thread or ParallelBolt has one shard."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stormtree.base.packing import digest
from stormtree.learners.encoding.recoding import Recoding
from stormtree.trees.binning import EDGES, MISSING_BIN
from stormtree.trees.splits import Branching
from stormtree.trees.tree import NONE

from .counting import Counts, Gathered, apply_updates, workspace
from .requests import SPLIT, CountRequest, Report
from .window import Window

# One attribute's "counts" and, if it is numeric, its "edges". They are the same in any shard.
type Attribute = Mapping[str, np.ndarray]

_BRANCHINGS = {
    "auto": Branching(8, True),
    "binary": Branching(0, True),
    "multiway": Branching(2**31, False),
}


class Shard:
    def __init__(self, features: Sequence[int], categorical: Sequence[int]) -> None:
        numeric = ~np.isin(features, categorical)
        self.counts = Counts(
            features=np.array(features, np.int32),
            starts=np.zeros(len(features) + 1, np.int64),
            lines=np.where(numeric, np.cumsum(numeric) - 1, NONE),
            table=np.zeros((0, 0, 0)),
            edges=np.zeros((0, numeric.sum(), EDGES)),
        )
        self._bins, self._subset_bytes = b"", 0

    def run(self, request: CountRequest, window: Window) -> Report:
        """Update the counts and report. The window may hold all attributes, or only these."""
        updates, rows, bins, classes, slots, reports, branching, *_ = request
        if (slots, classes) != self.counts.table.shape[::2] or bins.tobytes() != self._bins:
            self._resize(self.attributes(), slots, bins[self.counts.features].tolist(), classes)
            self._bins = bins.tobytes()
        report = Report(np.zeros(reports, SPLIT), np.zeros((reports, self._subset_bytes), np.uint8))
        report.splits["feature"] = NONE
        gathered = Gathered(rows, np.empty_like(rows), np.empty(len(rows)))
        work = workspace(reports, 8 * self._subset_bytes + 2, classes)
        counts, head, branches = self.counts, window.head, _BRANCHINGS[branching]
        apply_updates(counts, window.arrays, head, updates, gathered, branches, report, work)
        return report

    def recode(self, recoding: Recoding, bins: np.ndarray) -> None:
        """Forget the counts of freed codes and of dead classes. `bins` is by attribute."""
        table, attributes = self.counts.table, self.attributes()
        for feature, _, unknown, freed, *_ in recoding.columns:
            if feature in attributes and (counts := attributes[feature]["counts"]).size:
                # All attributes must go on counting the same rows, so these become unknown ones.
                length = counts.shape[1]
                gone = np.union1d(1 + freed[1 + freed < length], np.arange(bins[feature], length))
                moved, counts[:, gone] = counts[:, gone].sum(axis=1), 0
                counts[:, 1 + unknown if 1 + unknown < length else MISSING_BIN] += moved
        if (kept := recoding.classes) is not None:
            self.counts = self.counts._replace(table=table.take(kept[kept < table.shape[2]], 2))
        own = np.minimum(bins[self.counts.features], np.diff(self.counts.starts))
        if own.sum() < self.counts.starts[-1]:
            self._resize(self.attributes(), len(table), own.tolist(), self.counts.table.shape[2])
            self._bins = b""

    def attributes(self) -> dict[int, Attribute]:
        features, starts, lines, table, edges = self.counts
        found: dict[int, Any] = {}
        for at, feature in enumerate(features.tolist()):
            found[feature] = {"counts": table[:, starts[at] : starts[at + 1]]}
            if lines[at] != NONE:
                found[feature]["edges"] = edges[:, lines[at]]
        return found

    def digests(self) -> list[tuple[int, str]]:
        return [(feature, digest(arrays.values())) for feature, arrays in self.attributes().items()]

    def restore(self, attributes: Mapping[int, Attribute]) -> None:
        """Take this shard's attributes out of stored ones, which may include others."""
        if shapes := [attributes[feature]["counts"].shape for feature in self.counts.features]:
            self._resize(attributes, shapes[0][0], [shape[1] for shape in shapes], shapes[0][2])

    def _resize(
        self, attributes: Mapping[int, Attribute], slots: int, bins: list[int], classes: int
    ) -> None:
        features, lines, starts = self.counts.features, self.counts.lines, np.cumsum([0, *bins])
        table = np.zeros((slots, starts[-1], classes))
        edges = np.zeros((slots, *self.counts.edges.shape[1:]))
        for feature, start, length, line in zip(features, starts, bins, lines, strict=False):
            kept = attributes[feature]["counts"][:slots, :length]
            table[: len(kept), start : start + kept.shape[1], : kept.shape[2]] = kept
            if line != NONE:
                edges[: len(kept), line] = attributes[feature]["edges"][:slots]
        self.counts = Counts(features, starts, lines, table, edges)
        self._subset_bytes = int(np.diff(starts)[lines == NONE].max(initial=0) + 6) // 8
