"""The forest's core. It asks its driver to find the rows' leaves and to grow new trees."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.class_weights import unseen_classes, weights_by_class
from stormtree.data.codebook import Codebook
from stormtree.data.schema import Schema
from stormtree.learners.encoding.encoder import Encoder
from stormtree.learners.encoding.long_tail import Needs
from stormtree.learners.encoding.recoding import Recoding
from stormtree.learners.pool import WorkerPool
from stormtree.trees.leaves import LINES
from stormtree.trees.predictor import Predictor
from stormtree.trees.simd import padded

from .budget import buffer_rows
from .buffer import Buffer
from .ensemble import Ensemble, flat_form
from .growing import GrowRequest
from .history import History
from .recoding import recode
from .renewal import end_period, handle_drift, lag_rows, period_rows, replace_trees
from .settings import Settings
from .updating import NO_PREDICTIONS, NO_SHARES, Block, Rules, learn_block

_NO_TARGET = np.full(1, np.nan)
# A block has at most this many rows times trees.
_BLOCK_LEAVES = 1 << 17
# In a long tail, a rarer category has too few stored rows for a tree to learn it by its own code.
_NEEDS = Needs(share=0.01, low_codes=False)


class LeafRequest(NamedTuple):
    """Asks for the leaves of some rows in every tree, as (trees, rows)."""

    start: int
    stop: int
    late: bool = False  # whether they are the later rows that are answered, and not learned yet


class Forest:
    """`request` describes the trees that are to join next. A driver may start on them at once."""

    def __init__(self, codebook: Codebook, settings: Settings, threads: int = 1) -> None:
        features, self.regression = len(codebook.schema.features), codebook.schema.regression
        self.codebook, self.settings, self.pool = codebook, settings, WorkerPool(threads)
        self.ensemble, self.history = Ensemble.single_leaf(features), History.new()
        self.buffer = Buffer.empty(buffer_rows(settings, features), features)
        self.request: GrowRequest | None = None
        self.encoder = Encoder(codebook, _NEEDS, settings.memory)
        self.reserve_outputs(1)
        self.clock["period_end"] = period_rows(settings, self.clock)

    @property
    def rows(self) -> int:
        return int(self.clock["rows"])

    def steps(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        predictions: np.ndarray = NO_PREDICTIONS,
        shares: np.ndarray = NO_SHARES,
        late: bool = False,
    ) -> Generator[LeafRequest | GrowRequest, Any]:
        """Learn rows. Before row i, `predictions[i]` and `shares[i]` answer it, or a `late` one."""
        if not self.regression and labels.max(initial=0) >= self._sums.shape[1]:
            self.reserve_outputs(int(labels.max()) + 1)
        if not self.regression and self.settings.classweights:
            weights = weights * weights_by_class(self.settings.classweights, self.codebook)[labels]
        targets, start, clock = labels.astype(float), 0, self.clock
        while start < len(targets):
            due = clock["join_at" if self.request else "period_end"]
            stop = min(start + min(int(due) - self.rows, self._block_rows()), len(targets))
            found, asked = (yield LeafRequest(start, stop)), predictions[start:stop]
            block = Block(values, targets, weights, start, found, shares[start:stop], asked)
            if late:
                later = yield LeafRequest(start, stop, late)
                block = block._replace(
                    predictions=NO_PREDICTIONS, found_later=later, predictions_later=asked
                )
            start += self._learn_block(block)
            if clock["alarm"]:
                handle_drift(self)
            yield from self._join_if_due()
            if self.rows == clock["period_end"]:
                end_period(self)
                yield from self._join_if_due()

    def rows_ahead(self) -> int:
        """How many more rows the current and the requested trees are likely to be asked about."""
        settings, clock = self.settings, self.clock
        next_period = min(2 * (clock["period_end"] - clock["period_start"]), settings.period)
        renewal = clock["period_end"] + lag_rows(settings, next_period)
        return min(int(renewal) - self.rows, self._block_rows())

    def answer_one(self, values: np.ndarray, found: np.ndarray) -> tuple[float, np.ndarray]:
        """A row's prediction and probabilities."""
        prediction, shares = _NO_TARGET.copy(), np.zeros((1, self.clock["outputs"]))
        self._learn_block(Block(values, _NO_TARGET, _NO_TARGET, 0, found, shares, prediction))
        return prediction[0], shares[0]

    def retune(self, settings: Settings) -> None:
        """A new period length applies to the open period too. Requested trees join as planned."""
        before, self.settings, clock = self.settings, self.settings.retuned(settings), self.clock
        if self.settings.period != before.period:
            end = clock["period_start"] + period_rows(self.settings, clock)
            clock["period_end"] = max(end, self.rows + 1, clock["join_at"] if self.request else 0)
            self.fill_buffer(*self.buffer.rows())

    def recode(self, recoding: Recoding) -> None:
        recode(self, recoding)

    def widen(self, schema: Schema) -> None:
        self.codebook.widen(schema)
        self.ensemble = self.ensemble.widened(features=len(schema.features))
        values, records = self.buffer.rows()
        added = len(schema.features) - len(values)
        self.fill_buffer(np.pad(values, ((0, added), (0, 0)), constant_values=np.nan), records)

    def fill_buffer(self, values: np.ndarray, records: np.ndarray) -> None:
        self.buffer = Buffer.of(buffer_rows(self.settings, len(values)), values, records)

    def reserve_outputs(self, outputs: int) -> None:
        """Space for classes that have not been learned yet changes no answer."""
        self.ensemble = self.ensemble.widened(outputs=outputs)
        self.history = self.history.resized(outputs)
        self.clock, self._sums = self.history.clock[0], np.zeros((2, outputs))
        self._scratch = np.zeros((LINES, padded(outputs)), np.float32)

    def predictor(self) -> Predictor:
        outputs = 0 if not self.rows else 1 if self.regression else len(self.codebook.classes)
        trees = self.ensemble.widened(outputs=outputs)
        tree, roots = flat_form(trees.members, trees.packed(outputs), self.regression)
        votes, strays = trees.members["vote"].copy(), self.encoder.classes.strays()
        return Predictor(self.codebook, tree, None, roots, votes, strays)

    def summary(self) -> dict[str, Any]:
        clock, members = self.clock, self.ensemble.members
        score, scored = "mae" if self.regression else "accuracy", self.rows - self.regression
        summary = {
            score: float(clock["score"]) / scored if scored > 0 else None,
            f"recent_{score}": float(clock["recent_score"]) if scored > 0 else None,
            "trees": len(members),
            "leaves": int((members["nodes"] + 1).sum()) // 2,
            "stored_rows": int(np.count_nonzero(self.buffer.records["priority"])),
            "drifts": int(clock["drifts"]),
            "swaps": int(clock["swaps"]),
            **unseen_classes(self.settings.classweights, self.codebook),
            **self.encoder.summary(),
        }
        if members["nodes"].max() > 1:
            return summary
        if not clock["swaps"]:
            return summary | {"unsplit": "the first trees have not joined yet"}
        return summary | {"unsplit": "no column says more about the target than chance would"}

    def stored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        values, records = self.buffer.rows()
        if not self.request:
            return values, records["target"]
        sample = self.request.sample
        added = (0, len(values) - len(sample.values)), (0, 0)
        requested = np.pad(sample.values, added, constant_values=np.nan)
        return np.hstack([values, requested]), np.append(records["target"], sample.targets)

    def _block_rows(self) -> int:
        return _BLOCK_LEAVES // max(len(self.ensemble.members), self.settings.trees)

    def _learn_block(self, block: Block) -> int:
        settings, clock, paper = self.settings, self.clock, self.settings.paper
        rules = Rules(
            self.regression,
            paper,
            update_leaves=not (paper and clock["swaps"]),
            store_all=not (paper and clock["periods"]) or settings.selection == "period",
            margin=float(settings.margin),
            seed=settings.seed,
            recency=settings.recency and not paper,
        )
        state = self.ensemble, self.buffer, self.history
        return learn_block(*state, rules, block, self._sums, self._scratch)

    def _join_if_due(self) -> Generator[GrowRequest, Any]:
        if self.request and self.rows == self.clock["join_at"]:
            replace_trees(self, self.request, (yield self.request))
