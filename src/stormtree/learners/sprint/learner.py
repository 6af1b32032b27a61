"""A finished SPRINT tree, and the loop that builds one in one process."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows, fixed_point
from stormtree.data.schema import Schema
from stormtree.learners.driver import drive
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE, Tree

from .grower import Report, grow
from .intake import Intake
from .settings import Settings
from .shard import Shard


@dataclass
class Learner:
    codebook: Codebook
    tree: Tree
    rows: int
    settings: Settings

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
        intake = Intake(schema)
        with Shard(range(len(schema.features)), settings, threads) as shard:
            shard.weights = weights = None if weights is None else _as_repeats(weights)
            for rows in batches:
                own = None if weights is None else weights[intake.rows : intake.rows + len(rows)]
                shard.append(*intake.take(rows, own))
            intake.check()
            growing = grow(intake.codebook, intake.totals, intake.rows, settings, report)
            tree = drive(growing, lambda call: [getattr(shard, call.method)(*call.arguments)])
        return cls(intake.codebook, tree, intake.rows, settings)

    def answer(self, values: np.ndarray) -> np.ndarray:
        return self.predictor().answer_values(values)[0]

    def predictor(self) -> Predictor:
        return Predictor(self.codebook, self.tree)

    def summary(self) -> dict[str, Any]:
        tests, counts = self.tree.tests, self.tree.counts
        # Nodes are numbered level by level, so the last is among the deepest.
        inner = np.flatnonzero(tests["feature"] != NONE)
        depth, node = 0, len(tests) - 1
        while node > 0:
            depth, node = depth + 1, inner[(node - 1) // 2]
        summary = {
            "training_accuracy": float(counts.max(axis=1).sum() / counts.sum()),
            "leaves": len(tests) - len(inner),
            "depth": depth,
        }
        return summary | ({} if len(inner) else {"unsplit": self._why_unsplit()})

    def fingerprint(self) -> str:
        text = orjson.dumps([self.codebook.texts(), self.codebook.class_keys(), self.rows])
        return digest([np.frombuffer(text, np.uint8), *self.tree])

    def to_parts(self) -> dict[str, Any]:
        return self.predictor().to_parts() | {
            "rows": self.rows,
            "settings": self.settings.to_json(),
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Learner:
        predictor, settings = (
            Predictor.from_parts(dict(parts)),
            Settings().changed(parts["settings"]),
        )
        tests = predictor.tree.tests
        children = tests[["left", "right"]][tests["feature"] != NONE]
        if not np.array_equal(children["left"], np.arange(1, len(tests), 2)):
            raise ValueError("its nodes are not numbered level by level")
        return cls(predictor.codebook, predictor.tree, int(parts["rows"]), settings)

    def _why_unsplit(self) -> str:
        if len(self.codebook.classes) < 2:
            return "fewer than two classes have been seen"
        if self.settings.prune:
            return "no test saves more bits than it costs; prune=false keeps every split"
        return "no column divides the rows into two parts of at least min_samples_leaf"


def _as_repeats(weights: np.ndarray) -> np.ndarray:
    """Pruning counts rows. Whole weights are repeated rows; others are given a mean of 1."""
    whole = np.array_equal(weights, np.floor(weights))
    return weights.copy() if whole else fixed_point(weights / weights.mean())
