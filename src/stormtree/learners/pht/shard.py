"""The counts of some attributes, for every leaf. One process has one shard; Storm has Pnum."""

from collections.abc import Mapping, Sequence

import numpy as np

from stormtree.base.packing import digest
from stormtree.trees.binning import EDGES
from stormtree.trees.tree import NONE

from .counting import Counts, Taken, run_jobs, workspace
from .requests import FINDING, Order, Report
from .window import Window


class Shard:
    def __init__(self, features: Sequence[int], categorical: Sequence[int]) -> None:
        own = np.array(features, np.int32)
        numeric = ~np.isin(own, categorical)
        self.counts = Counts(
            features=own,
            starts=np.zeros(len(own) + 1, np.int64),
            lines=np.where(numeric, np.cumsum(numeric) - 1, NONE),
            table=np.zeros((0, 0, 0)),
            edges=np.zeros((0, numeric.sum(), EDGES)),
        )
        self._bins = b""
        self._subset_bytes = 0

    def run(self, order: Order, window: Window) -> Report:
        """Carry out an order. The window holds either all attributes or this shard's alone."""
        self._fit(order.slots, order.bins, order.classes)
        findings = np.zeros(order.reports, FINDING)
        findings["feature"] = NONE
        report = Report(findings, np.zeros((order.reports, self._subset_bytes), np.uint8))
        taken = Taken(order.rows, np.empty_like(order.rows), np.empty(len(order.rows)))
        work = workspace(order.reports, 8 * self._subset_bytes + 2, order.classes)
        run_jobs(
            self.counts, window.held, window.head, order.jobs, taken, order.branching, report, work
        )
        return report

    @property
    def nbytes(self) -> int:
        return self.counts.table.nbytes + self.counts.edges.nbytes

    def attribute(self, own: int) -> dict[str, np.ndarray]:
        """All that is held of one attribute; the same whichever shard holds it."""
        _, starts, lines, table, edges = self.counts
        arrays = {"counts": table[:, starts[own] : starts[own + 1]]}
        if lines[own] != NONE:
            arrays["edges"] = edges[:, lines[own]]
        return arrays

    def digest(self, own: int) -> str:
        return digest(self.attribute(own).values())

    def restore(self, attributes: Sequence[Mapping[str, np.ndarray]]) -> None:
        """Take over what `attribute` returned, for each of this shard's attributes."""
        slots, _, classes = attributes[0]["counts"].shape if attributes else (0, 0, 0)
        self._lay_out(
            attributes, slots, [arrays["counts"].shape[1] for arrays in attributes], classes
        )

    def _fit(self, slots: int, bins: np.ndarray, classes: int) -> None:
        old_slots, _, old_classes = self.counts.table.shape
        if (slots, bins.tobytes(), classes) != (old_slots, self._bins, old_classes):
            attributes = [self.attribute(own) for own in range(len(self.counts.features))]
            self._lay_out(attributes, slots, bins[self.counts.features].tolist(), classes)
            self._bins = bins.tobytes()
            widths = np.diff(self.counts.starts)[self.counts.lines == NONE]
            self._subset_bytes = int(widths.max(initial=0) + 6) // 8

    def _lay_out(
        self,
        attributes: Sequence[Mapping[str, np.ndarray]],
        slots: int,
        bins: list[int],
        classes: int,
    ) -> None:
        starts = np.cumsum([0, *bins])
        table = np.zeros((slots, starts[-1], classes))
        edges = np.zeros((slots, *self.counts.edges.shape[1:]))
        for start, line, arrays in zip(starts, self.counts.lines, attributes, strict=False):
            kept = arrays["counts"][:slots]
            table[: len(kept), start : start + kept.shape[1], : kept.shape[2]] = kept
            if line != NONE:
                edges[: len(kept), line] = arrays["edges"][:slots]
        self.counts = self.counts._replace(starts=starts, table=table, edges=edges)
