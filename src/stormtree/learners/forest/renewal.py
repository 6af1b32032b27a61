"""When periods end, which trees are requested then, and which trees they replace."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from stormtree.data.schema import CATEGORICAL
from stormtree.trees.tree import NONE

from .budget import max_nodes
from .buffer import Buffer
from .cart import Sample
from .ensemble import Ensemble, update_trees
from .growing import Candidate, GrowRequest
from .settings import SELECTIONS, Settings
from .updating import TOLERANCE, weigh_votes

if TYPE_CHECKING:
    from .forest import Forest

_FIRST_ROWS, _ROWS_AFTER_DRIFT = 8, 256
_DRIFT_DISCOUNT = 1 / 64
# A short period replaces at least this share of the trees.
_SHORT_PERIOD_SHARE = 0.5
# This share of a node's draws ignores which features have been useful.
_UNIFORM_SHARE = 0.3


def period_rows(settings: Settings, clock: Any) -> int:
    """Periods are short within the first full one, and after a drift."""
    start = int(clock["period_start"])
    if not clock["periods"]:
        return min(max(start // 3, _FIRST_ROWS), settings.period - start)
    if clock["drifts"]:
        return min(max(start - int(clock["concept_start"]), _ROWS_AFTER_DRIFT), settings.period)
    return settings.period


def lag_rows(settings: Settings, period: int) -> int:
    return min(settings.lag, period if period == settings.period else period // 4)


def handle_drift(forest: Forest) -> None:
    """Cut the period short, and discount the rows of the old concept."""
    clock = forest.clock
    clock["concept_start"], clock["period_end"] = forest.rows - clock["alarm"], forest.rows
    clock["drifts"] += 1
    clock["alarm"] = clock["intervals"] = 0
    forest.buffer.discount_before(clock["concept_start"], _DRIFT_DISCOUNT)
    forest.request = None  # Its trees would fit the old concept.


def end_period(forest: Forest) -> None:
    settings, clock, now = forest.settings, forest.clock, forest.rows
    first, hard_share = not clock["periods"], clock["hard"] / (now - clock["period_start"])
    clock["periods"] += not first or now >= settings.period
    clock["period_start"], clock["hard"] = now, 0
    rows = period_rows(settings, clock)
    clock["period_end"], clock["join_at"] = now + rows, now + lag_rows(settings, rows)

    share, members = settings.prune, forest.ensemble.members
    if first and (settings.paper or members["serial"][0] == NONE):
        share = 1
    elif settings.paper:
        share = min(share, hard_share)
    elif first or (share and rows < settings.period):
        share = max(share, _SHORT_PERIOD_SHARE)
    joining = max(math.ceil(share * settings.trees - 1e-9), settings.trees - len(members))
    if joining or settings.trees != len(members):
        _request_trees(forest, joining, first)
    if settings.paper and clock["periods"]:
        forest.buffer = Buffer.empty(len(forest.buffer.records), len(forest.buffer.values))


def _request_trees(forest: Forest, joining: int, first_period: bool) -> None:
    settings, clock, (values, records) = forest.settings, forest.clock, forest.buffer.rows()
    hard, outputs = records["hard"] > 0, int(clock["outputs"])
    usable = hard | (first_period or not settings.paper)
    if not usable.any():
        return
    categorical = np.array([kind == CATEGORICAL for kind in forest.codebook.schema.kinds], bool)
    cdf = _feature_cdf(forest.ensemble.gains, 1 if settings.paper else _UNIFORM_SHARE)
    forest.request = GrowRequest(
        sample=Sample(values, records["target"].copy(), categorical, cdf, forest.regression),
        weights=forest.buffer.weights(records),
        hard=hard,
        usable=usable,
        features=settings.features,
        outputs=outputs,
        paper=settings.paper,
        selection=SELECTIONS.index(settings.selection),
        tolerance=TOLERANCE * float(clock["recent_score"]),
        max_nodes=max_nodes(settings, outputs),
        seed=settings.seed,
        first_serial=int(clock["serials"]),
        candidates=joining if first_period else math.ceil(joining * settings.candidates - 1e-9),
        joining=joining,
        trees=settings.trees,
        row=forest.rows,
    )
    clock["serials"] += forest.request.candidates


def _feature_cdf(gains: np.ndarray, uniform: float) -> np.ndarray:
    useful = np.sqrt(gains.cumsum(axis=0)[-1] + 1e-9).cumsum()
    return uniform * np.linspace(0, 1, len(useful) + 1)[1:] + (1 - uniform) * useful / useful[-1:]


def replace_trees(forest: Forest, request: GrowRequest, candidates: Iterable[Candidate]) -> None:
    """Put the best candidates in the place of the trees with the largest errors."""
    best = sorted(candidates, key=lambda tree: (-tree.score, tree.serial))[: request.joining]
    trees, ranked = forest.ensemble, ranking(forest.ensemble.members, request)
    staying, usual_loss = ranked[: request.staying], np.median(trees.members["loss"])
    if request.trees < len(ranked):
        trees = Ensemble(*(array.take(ranked[: request.trees], axis=0) for array in trees))
        staying = np.arange(len(staying))
    slots = sorted(set(range(request.trees)) - set(staying.tolist()))
    forest.ensemble = trees = trees.with_trees(slots, best)
    trees.members["loss"][slots] = usual_loss
    for field in ("weight", "errors", "squares"):
        trees.members[field] = 0
    weigh_votes(trees.members)
    if not request.paper:
        _catch_up(forest, request, np.array(slots, int))
    forest.clock["swaps"] += request.joining
    forest.request = None


def ranking(members: np.ndarray, request: GrowRequest) -> np.ndarray:
    """Sort the slots by mean squared error, which for classes is the error rate.

    Under the paper's rule, regression uses the variance of a tree's differences from the forest.
    """
    rows = np.maximum(members["weight"], 1e-300)
    bias = members["errors"] / rows * (request.paper and request.sample.regression)
    return np.lexsort((-members["serial"], members["squares"] / rows - np.square(bias)))


def _catch_up(forest: Forest, request: GrowRequest, slots: np.ndarray) -> None:
    """Let new trees count the stored rows that came while they grew."""
    values, records = forest.buffer.rows(request.row)
    if not len(records):
        return
    rows = request.sample._replace(values=values, targets=records["target"].copy())
    weights = forest.buffer.weights(records)

    def update(part: slice) -> None:
        scratch = np.empty((2, len(weights)), np.int32)
        update_trees(forest.ensemble, slots[part], rows, weights, scratch)

    forest.pool.for_trees(update, len(slots), len(weights)).finish()
