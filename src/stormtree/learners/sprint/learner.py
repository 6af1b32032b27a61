"""A finished SPRINT tree, and the loop that builds one in one process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema
from stormtree.learners.driver import drive
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import ROOT, Tree, levels

from .encoding import RowEncoder
from .grower import Report, grow
from .settings import Settings
from .shard import Shard

_STRAYS = "rows_with_stray_label"


@dataclass
class Learner:
    codebook: Codebook
    tree: Tree
    rows: int
    settings: Settings
    stray_rows: int = 0  # rows that were left out for their labels

    @classmethod
    def build(
        cls,
        schema: Schema,
        settings: Settings,
        batches: Iterable[Rows],
        threads: int = 1,
        report: Report = lambda stage, share: None,
        weights: np.ndarray | None = None,
    ) -> Learner:
        """`weights` are above 0, and run through all the batches."""
        encoder = RowEncoder(schema)
        with Shard(range(len(schema.features)), settings, threads) as shard:
            shard.weights = weights
            for rows in batches:
                shard.append(*encoder.encode(rows))
            class_codes, learned = encoder.finish()
            growing = grow(encoder, class_codes, learned, settings, report)
            tree = drive(growing, lambda call: [getattr(shard, call.method)(*call.arguments)])
        return cls(encoder.codebook, tree, learned, settings, encoder.rows - learned)

    def answer(self, values: np.ndarray) -> np.ndarray:
        return self.predictor().answer_values(values)[0]

    def predictor(self) -> Predictor:
        return Predictor(self.codebook, self.tree)

    def summary(self) -> dict[str, Any]:
        tests, counts = self.tree.tests, self.tree.counts
        summary = {
            "training_accuracy": float(counts.max(axis=1).sum() / counts.sum()),
            "leaves": len(tests) // 2 + 1,
            "depth": len(list(levels(tests, np.array([ROOT])))) - 1,
        } | self._strays()
        return summary | ({} if summary["depth"] else {"unsplit": self._why_unsplit()})

    def fingerprint(self) -> str:
        text = orjson.dumps([self.codebook.texts(), self.codebook.class_keys(), self.rows])
        return digest([np.frombuffer(text, np.uint8), *self.tree, *self.codebook.arrays()])

    def to_parts(self) -> dict[str, Any]:
        parts = self.predictor().to_parts()
        return parts | {"rows": self.rows, "settings": self.settings.to_json()} | self._strays()

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        predictor, settings = Predictor.from_parts(parts), Settings().changed(parts["settings"])
        if not predictor.codebook.classes or predictor.codebook.schema.regression:
            raise ValueError("it has no class")
        rows, strays = int(parts["rows"]), int(parts.get(_STRAYS, 0))
        return cls(predictor.codebook, predictor.tree, rows, settings, strays)

    def _strays(self) -> dict[str, Any]:
        return {_STRAYS: self.stray_rows} if self.stray_rows else {}

    def _why_unsplit(self) -> str:
        if len(self.codebook.classes) < 2:
            return "fewer than two classes have been seen"
        if self.settings.prune:
            return "no test saves more bits than it costs; prune=false keeps every split"
        return "no column divides the rows into two parts of at least min_samples_leaf"
