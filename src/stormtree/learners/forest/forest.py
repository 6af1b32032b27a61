"""The forest and its calendar. It leaves the finding of leaves, and all growing, to its driver."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.class_weights import unseen_classes, weights_by_class
from stormtree.data.codebook import Codebook
from stormtree.data.schema import Schema
from stormtree.learners.pool import WorkerPool
from stormtree.trees.leaves import LINES
from stormtree.trees.predictor import Predictor
from stormtree.trees.simd import padded

from .budget import buffer_rows
from .buffer import Buffer
from .ensemble import Stand, flat_form
from .growing import Order
from .renewal import lag_rows, order_trees, period_rows, renewed, trees_wanted
from .settings import Settings
from .state import Memory
from .tally import Block, Rules, tally

NO_GUESSES, NO_SHARES = np.empty(0), np.empty((0, 0))
_NO_LEAVES = np.empty((0, 0), np.int32)
_NO_TARGET = np.full(1, np.nan)
# A block has at most this many rows times trees.
_BLOCK_LEAVES = 1 << 17
# What is left of a stored row's claim after a drift
_AFTER_DRIFT = 1 / 64


class Vote(NamedTuple):
    """Asks for the leaves of some rows in every tree, as (trees, rows)."""

    start: int
    stop: int


# An Order asks for its candidates, now that they are due. A driver that looks at `Forest.order`
# whenever it has the turn can start on them long before.
Learning = Generator[Vote | Order, Any]


class Forest:
    def __init__(self, codebook: Codebook, settings: Settings) -> None:
        features = len(codebook.schema.features)
        self.codebook, self.settings = codebook, settings
        self.stand, self.memory = Stand.seedling(features), Memory.new()
        self.buffer = Buffer.empty(buffer_rows(settings, features), features)
        self.pool = WorkerPool(threads=1)
        self.order: Order | None = None
        self.make_room(1)
        self.clock["period_end"] = period_rows(settings, self.clock)

    @property
    def rows(self) -> int:
        return int(self.clock["rows"])

    def learn(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        guesses: np.ndarray = NO_GUESSES,
        delay: int = 0,
        shares: np.ndarray = NO_SHARES,
    ) -> Learning:
        """Before row i is learned, `guesses[i]` and `shares[i]` are made for row i + `delay`."""
        if not self.codebook.schema.regression and labels.max(initial=0) >= self._sums.shape[1]:
            self.make_room(int(labels.max()) + 1)
        if self.settings.classweights and not self.codebook.schema.regression:
            weights = weights * weights_by_class(self.settings.classweights, self.codebook)[labels]
        targets, start = labels.astype(float), 0
        while start < len(targets):
            due = self.clock["join_at" if self.order else "period_end"]
            stop = min(start + min(int(due) - self.rows, self._block_rows()), len(targets))
            found, asked = (yield Vote(start, stop)), guesses[start:stop]
            guessing = asked, _NO_LEAVES, NO_GUESSES
            if delay and len(asked):
                later = yield Vote(start + delay, start + delay + len(asked))
                guessing = NO_GUESSES, later, asked
            block = Block(values, targets, weights, start, found, *guessing, shares[start:stop])
            start += self._tally(block)
            yield from self._keep_dates()

    def rows_ahead(self) -> int:
        """How many rows the trees, with those on order, are likely to be asked about."""
        settings, clock = self.settings, self.clock
        next_period = min(2 * (clock["period_end"] - clock["period_start"]), settings.period)
        renewal = clock["period_end"] + lag_rows(settings, next_period)
        return min(int(renewal) - self.rows, self._block_rows())

    def answer_one(self, values: np.ndarray, found: np.ndarray) -> tuple[float, np.ndarray]:
        """A row's guess and its probabilities, given the latest labels."""
        guess, shares = _NO_TARGET.copy(), np.zeros((1, self.clock["outputs"]))
        guessing = guess, _NO_LEAVES, NO_GUESSES, shares
        self._tally(Block(values, _NO_TARGET, _NO_TARGET, 0, found, *guessing))
        return guess[0], shares[0]

    def retune(self, settings: Settings) -> None:
        """A new period holds for the open one too. Trees that are on order join as planned."""
        before, self.settings = self.settings, self.settings.retuned(settings)
        if self.settings.period != before.period:
            clock = self.clock
            end = clock["period_start"] + period_rows(self.settings, clock)
            clock["period_end"] = max(end, self.rows + 1, clock["join_at"] if self.order else 0)
            self._refit_buffer()

    def widen(self, schema: Schema) -> None:
        self.codebook.widen(schema)
        self.stand = self.stand.widened(features=len(schema.features))
        self._refit_buffer()

    def make_room(self, outputs: int) -> None:
        """Room for classes that have not come yet changes no answer."""
        self.stand, self.memory = self.stand.widened(outputs=outputs), self.memory.sized(outputs)
        self.clock = self.memory.clock[0]
        self._sums = np.zeros((2, outputs))
        self._scratch = np.zeros((LINES, padded(outputs)), np.float32)

    def predictor(self) -> Predictor:
        regression, members = self.codebook.schema.regression, self.stand.members
        # With late labels, the codebook knows classes that have not been learned yet.
        outputs = 0 if not self.rows else 1 if regression else len(self.codebook.classes)
        packed = self.stand.widened(outputs=outputs).packed(outputs)
        tree, roots = flat_form(members, *packed, regression)
        return Predictor(self.codebook, tree, None, roots, members["vote"].copy())

    def summary(self) -> dict[str, Any]:
        clock, members, regression = self.clock, self.stand.members, self.codebook.schema.regression
        score, scored = "mae" if regression else "accuracy", self.rows - regression
        summary = {
            score: float(clock["score"]) / scored if scored > 0 else None,
            f"recent_{score}": float(clock["recent_score"]) if scored > 0 else None,
            "trees": len(members),
            "leaves": int((members["nodes"] + 1).sum()) // 2,
            "stored_rows": self.buffer.held,
            "drifts": int(clock["drifts"]),
            "swaps": int(clock["swaps"]),
            **unseen_classes(self.settings.classweights, self.codebook),
        }
        if members["nodes"].max() > 1:
            return summary
        if not clock["swaps"]:
            return summary | {"unsplit": "the first trees have not joined yet"}
        return summary | {"unsplit": "no column says more about the target than chance would"}

    def _block_rows(self) -> int:
        return _BLOCK_LEAVES // max(len(self.stand.members), self.settings.trees)

    def _tally(self, block: Block) -> int:
        settings, clock, literal = self.settings, self.clock, self.settings.literal
        rules = Rules(
            regression=self.codebook.schema.regression,
            literal=literal,
            counting=not (literal and clock["swaps"]),
            storing_all=not (literal and clock["periods"]) or settings.selection == "period",
            margin=float(settings.margin),
            seed=settings.seed,
        )
        return tally(self.stand, self.buffer, self.memory, rules, block, self._sums, self._scratch)

    def _keep_dates(self) -> Learning:
        clock = self.clock
        if clock["alarm"]:
            clock["calm_since"], clock["period_end"] = self.rows - clock["alarm"], self.rows
            clock["drifts"] += 1
            clock["alarm"] = clock["intervals"] = 0
            self.buffer.discount_before(clock["calm_since"], _AFTER_DRIFT)
            self.order = None  # Its trees would be of the old concept.
        yield from self._join_if_due()
        if self.rows == clock["period_end"]:
            self._end_period()
            yield from self._join_if_due()

    def _join_if_due(self) -> Learning:
        if self.order and self.rows == self.clock["join_at"]:
            self.stand = renewed(self.stand, self.order, (yield self.order), self.buffer, self.pool)
            self.clock["swaps"] += self.order.wanted
            self.order = None

    def _end_period(self) -> None:
        settings, clock, schema = self.settings, self.clock, self.codebook.schema
        first, hard_share = (
            not clock["periods"],
            clock["hard"] / (self.rows - clock["period_start"]),
        )
        clock["periods"] += not first or self.rows >= settings.period
        clock["period_start"], clock["hard"] = self.rows, 0
        rows = period_rows(settings, clock)
        clock["period_end"], clock["join_at"] = (
            self.rows + rows,
            self.rows + lag_rows(settings, rows),
        )
        wanted = trees_wanted(settings, self.stand, first, rows < settings.period, hard_share)
        self.order = order_trees(settings, schema, clock, self.stand, self.buffer, first, wanted)
        clock["serials"] += self.order.candidates if self.order else 0
        if settings.literal and clock["periods"]:
            self.buffer = Buffer.empty(len(self.buffer.kept), len(schema.features))

    def _refit_buffer(self) -> None:
        (values, kept), features = self.buffer.rows(), len(self.codebook.schema.features)
        values = np.pad(values, ((0, features - len(values)), (0, 0)), constant_values=np.nan)
        self.buffer = Buffer.of(buffer_rows(self.settings, features), values, kept)
