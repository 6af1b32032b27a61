"""P-HT without its counts by attribute: the tree, its alternates and the window.

Leaves learn row by row. The structure changes only when a block closes, at row counts that depend
on the model alone, so neither batch sizes nor the number of shards can change the outcome.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from stormtree.trees.leaves import ADJUSTED, BLENDED
from stormtree.trees.tree import NONE, ROOT

from . import alternates, forgetting
from .budget import Budget, budget_for
from .columns import measure_columns
from .planning import Plan
from .requests import BRANCHINGS, Bound, Decisions, Order, Report
from .settings import Settings
from .splitting import split, tidy
from .stream import learn_rows
from .structure import close_accounts
from .tree_state import TreeState, new_arrays
from .weighting import stretch
from .window import Window

# Learning stops at each boundary with an order for the shards, and goes on with their decisions.
Learning = Generator[Order, Decisions]

_FIRST_BLOCK, _LONGEST_BLOCK = 32, 16_384
NO_GUESSES, NO_SHARES = np.zeros(0, np.int32), np.zeros((0, 0))
_KEPT_EVENTS = 1_000


class Grower:
    def __init__(self, features: int, categorical: Sequence[int], settings: Settings) -> None:
        self.settings = settings
        self.state = TreeState(new_arrays(features, categorical, settings.leaves == "adaptive"))
        self.state.clock["boundary"] = _FIRST_BLOCK
        self.window = Window(features)
        self.class_weights = np.zeros(0)  # by class code, or empty
        self.events: deque[dict[str, Any]] = deque(maxlen=_KEPT_EVENTS)

    @property
    def rows(self) -> int:
        return int(self.state.clock["rows"])

    @property
    def open_rows(self) -> int:
        """Rows in the open block, which the shards have not seen yet."""
        return self.rows - int(self.state.clock["block_start"])

    @property
    def bound(self) -> Bound:
        return Bound(len(self.state.bins), self.settings.delta, self.settings.tau)

    def learn(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        guesses: np.ndarray = NO_GUESSES,
        delay: int = 0,
        shares: np.ndarray = NO_SHARES,
    ) -> Learning:
        """Learn a row for each label. See `learn_rows` for the guesses."""
        state, row = self.state, 0
        if labels.min(initial=0) < 0:
            raise ValueError("a row without a label cannot be learned")
        while row < len(labels):
            coming = len(labels) - row
            self.window.reserve(min(coming, int(state.clock["boundary"]) - self.rows), coming)
            row = self.advance(values, labels, weights, guesses, row, delay, shares=shares)
            if self.rows == state.clock["boundary"]:
                yield from self._close_block()
            elif row < len(labels):
                state.make_room(values[:, row], labels[row], weights[row])

    def advance(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        guesses: np.ndarray,
        start: int = 0,
        delay: int = 0,
        kernel: Callable[..., int] = learn_rows,
        shares: np.ndarray = NO_SHARES,
    ) -> int:
        """Learn rows until one needs more than the kernel can do. Returns that row."""
        state, window, settings = self.state, self.window, self.settings
        stop = kernel(
            state.tree, state.linear, state.growth, window.held, state.scratch,
            values, labels, weights, self.class_weights, guesses, shares, start, window.tail, delay,
            settings.checkinterval, settings.detection == "on",
        )  # fmt: skip
        window.tail += stop - start
        return stop

    def has_quiet_room(self) -> bool:
        """Can `advance` take one more row, with no need to grow the window or close the block?"""
        state, window = self.state, self.window
        clock = state.clock
        return (
            window.tail < len(window.held.labels)
            and clock["rows"] + 1 < clock["boundary"]
            and state.growth.errors[0, 0] + 1 < self.settings.checkinterval
        )

    def latest_probabilities(self) -> np.ndarray:
        """The probabilities behind the guess that `advance` has just made."""
        line = ADJUSTED if self.settings.leaves == "adaptive" else BLENDED
        shares = self.state.scratch[line, : self.state.classes].astype(np.float64)
        return shares / shares.sum()

    def add_feature(self, categorical: bool) -> None:
        """A new last column, missing in all rows so far. The shards must start empty."""
        self.state.add_feature(categorical)
        self.window.add_column()

    def note(self, kind: str, **facts: Any) -> None:
        self.events.append({"row": self.rows, "kind": kind, **facts})

    def _close_block(self) -> Learning:
        state, window, settings = self.state, self.window, self.settings
        clock, block = state.clock, self.open_rows
        measure_columns(state, window, block)
        budget = budget_for(settings, state)
        tidy(state, window, budget.nodes)
        evidence = close_accounts(state.nodes, settings.checkinterval)
        class_weights = self.class_weights[: state.classes]
        for swap in alternates.judge(state, window, settings.testsamples, len(class_weights) > 0):
            self.note("swap", **swap)

        forget = max(len(window) - budget.window, 0)
        if drifted := int(clock["alarm"]):
            self.note("drift", since=self.rows - drifted)
            forget = forgetting.shrink(state, window, settings, drifted, forget)
            alternates.drop(state, ROOT)
            self._start_alternates([ROOT], min(drifted, len(window) - forget), budget)
        else:
            if settings.forgetting == "always":
                forgetting.subtract(state, window, forget)
            if settings.detection == "on":
                failing = alternates.failing(evidence)
                self._start_alternates(failing, min(block, len(window) - forget), budget)

        if (before := len(window) - block) > len(window) - forget or (
            before < budget.window == len(window) - forget
        ):
            self.note("window", before=before, after=len(window) - forget)

        plan = Plan(state, window, settings, class_weights)
        plan.update_leaves(block, forget, budget.slots)
        unchecked = self.rows - clock["checked_at"]
        if settings.alternates == "on" and unchecked >= settings.validityinterval:
            clock["checked_at"] = self.rows
            plan.check_inner_nodes()
        decisions = yield Order(
            *plan.work(),
            bins=state.bins,
            classes=state.classes,
            slots=int(clock["slots"]),
            reports=len(plan.reported),
            branching=BRANCHINGS[settings.branching],
            forget=forget,
            bound=self.bound,
        )
        window.drop(forget)
        self._carry_out(plan.reported, decisions, budget)
        self._open_block(budget)

    def _open_block(self, budget: Budget) -> None:
        """Blocks are short while the concept is young, and grow with its age."""
        clock = self.state.clock
        age = self.rows - int(clock["calm_since"])
        longest = min(_LONGEST_BLOCK, budget.window // 4)
        length = min(max(age // 4, min(age // 2, 500), min(age, self.settings.nmin)), longest)
        clock["block_start"], clock["boundary"] = self.rows, self.rows + length
        self.window.expected = budget.window + longest

    def _start_alternates(self, nodes: Any, rows: int, budget: Budget) -> None:
        if self.settings.alternates == "on":
            rows = rows if self.settings.refill == "on" else 0
            alternates.start(self.state, self.window, nodes, rows, budget.nodes)

    def _carry_out(self, reported: np.ndarray, decisions: Decisions, budget: Budget) -> None:
        (findings, subsets), accepted = decisions
        state, inner = self.state, findings["inner"] != 0
        if state.size == 1 and len(findings):
            state.clock["root_merits"] = findings[0]["merit"], findings[0]["runner_up_merit"]
        # A leaf without a slot is counted afresh, under new edges, when it is next due.
        state.nodes["slot"][reported[findings["outgrown"] != 0]] = NONE
        far = stretch(self.class_weights[: state.classes])
        if (splits := accepted & ~inner).any():
            report = Report(findings[splits], subsets[splits])
            split(state, self.window, self.settings, reported[splits], report, budget.nodes, far)
        self._start_alternates(reported[accepted & inner], alternates.FIRST_ROWS * far, budget)
