"""P-HT's main loop. It grows the tree and its alternates, and moves the window.

Leaves learn row by row. The structure changes only when a block closes, at row counts that depend
on the model alone, so neither batch sizes nor the number of shards can change the outcome.
"""

from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from stormtree.trees.tree import NONE, ROOT

from . import alternates, forgetting
from .budget import Budget, budget_for
from .columns import measure_columns
from .interactions import split_on_interactions
from .planning import Plan
from .requests import CountRequest, Decisions
from .row_loop import Batch, learn_rows
from .splitting import reclaim_nodes, split
from .tree_state import TreeState

# Learning yields a request when a block closes, and is resumed with the decisions.
type Learning = Generator[CountRequest, Decisions]

_LONGEST_BLOCK = 16_384
_KEPT_EVENTS = 1_000


class Grower:
    def __init__(self, state: TreeState) -> None:
        self.state, self.window = state, state.window
        self.events: deque[dict[str, Any]] = deque(maxlen=_KEPT_EVENTS)

    def learn(self, batch: Batch) -> Learning:
        state, row, rows = self.state, 0, len(batch.labels)
        if batch.labels.min(initial=0) < 0:
            raise ValueError("a row without a label cannot be learned")
        while row < rows:
            coming = rows - row
            self.window.reserve(min(coming, int(state.clock["boundary"]) - state.rows), coming)
            row = self.advance(batch, row)
            if state.rows == state.clock["boundary"]:
                yield from self._close_block()
            elif row < rows:
                state.widen_for(batch.values[:, row], batch.labels[row], batch.weights[row])

    def advance(self, batch: Batch, start: int, kernel: Callable[..., int] = learn_rows) -> int:
        """Learn rows until one needs more than the kernel can do, and return that row."""
        state, window, settings = self.state, self.window, self.state.settings
        stop = kernel(
            state.tree, state.linear, state.stats, window.arrays, window.tail, state.scratch,
            batch, start, state.class_weights, settings.checkinterval, settings.detection == "on",
            settings.recency,
        )  # fmt: skip
        window.tail += stop - start
        return stop

    def can_advance(self) -> bool:
        """Can `advance` take one more row, with no need to grow the window or close the block?"""
        state, window = self.state, self.window
        return (
            window.tail < len(window.arrays.labels)
            and state.clock["rows"] + 1 < state.clock["boundary"]
            and state.stats.errors[0, 0] + 1 < state.settings.checkinterval
        )

    def add_event(self, kind: str, **details: Any) -> None:
        self.events.append({"row": self.state.rows, "kind": kind, **details})

    def _close_block(self) -> Learning:
        state, window, settings = self.state, self.window, self.state.settings
        clock, block = state.clock, state.open_rows
        measure_columns(state)
        budget = budget_for(state)
        reclaim_nodes(state, budget.nodes)
        evidence = alternates.sum_errors(state.nodes, settings.checkinterval)
        for swap in alternates.compare(state):
            self.add_event("swap", **swap)

        forget = max(len(window) - budget.window, 0)
        if drifted := int(clock["alarm"]):
            self.add_event("drift", since=state.rows - drifted)
            forget = forgetting.shrink(state, drifted, forget)
            state.nodes["alternate"][ROOT] = NONE
            state.link()
            alternates.start(state, [ROOT], min(drifted, len(window) - forget), budget.nodes)
        else:
            if settings.forgetting == "always":
                forgetting.subtract(state, forget)
            if settings.detection == "on":
                failing = alternates.failing(evidence)
                alternates.start(state, failing, min(block, len(window) - forget), budget.nodes)
        before, after = len(window) - block, len(window) - forget
        if after < before or before < budget.window == after:
            self.add_event("window", before=before, after=after)

        plan, tried_at = Plan(state, forget), state.nodes["tried_at"].copy()
        plan.update_leaves(budget.slots)
        unchecked = state.rows - clock["checked_at"]
        if settings.alternates == "on" and unchecked >= settings.validityinterval:
            clock["checked_at"] = state.rows
            plan.check_inner_nodes()
        (splits, subsets), accepted = yield plan.request()
        window.drop(forget)

        reported, inner = plan.reported, splits["inner"] != 0
        if state.size == 1 and len(splits):
            state.clock["root_merits"] = splits[0]["merit"], splits[0]["runner_up_merit"]
        # A leaf without a slot is counted afresh, under new edges, when it is next due.
        state.nodes["slot"][reported[splits["stale_edges"] != 0]] = NONE
        if (chosen := accepted & ~inner).any():
            split(state, reported[chosen], splits[chosen], subsets[chosen], budget.nodes)
        split_on_interactions(state, reported, splits, tried_at, budget.nodes)
        rows = alternates.FIRST_ROWS * state.weight_ratio
        alternates.start(state, reported[accepted & inner], rows, budget.nodes)
        self._open_block(budget)

    def _open_block(self, budget: Budget) -> None:
        """Blocks are short while the concept is young, and grow with its age."""
        clock, rows = self.state.clock, self.state.rows
        age = rows - int(clock["concept_start"])
        longest = min(_LONGEST_BLOCK, budget.window // 4)
        length = min(max(age // 4, min(age // 2, 500), min(age, self.state.settings.nmin)), longest)
        clock["block_start"], clock["boundary"] = rows, rows + length
        self.window.expected = budget.window + longest
