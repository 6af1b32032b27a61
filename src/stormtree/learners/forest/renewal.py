"""The end of a period: which trees are ordered, and which make way for them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from stormtree.data.schema import CATEGORICAL, Schema
from stormtree.learners.pool import WorkerPool
from stormtree.trees.tree import NONE

from .budget import most_nodes
from .buffer import Buffer
from .cart import Sample
from .ensemble import Stand, count_rows
from .growing import Candidate, Order
from .settings import SELECTIONS, Settings
from .tally import TOLERANCE, share_votes

_FIRST_ROWS, _ROWS_AFTER_DRIFT = 8, 256
# The least share of the trees that a short period replaces
_HASTY_SHARE = 0.5
# The share of a node's draws that ignore which features have been of use
_BLIND_SHARE = 0.3


def period_rows(settings: Settings, clock: Any) -> int:
    """Periods are short within the first full one, and after a drift."""
    start = int(clock["period_start"])
    if not clock["periods"]:
        return min(max(start // 3, _FIRST_ROWS), settings.period - start)
    if clock["drifts"]:
        return min(max(start - int(clock["calm_since"]), _ROWS_AFTER_DRIFT), settings.period)
    return settings.period


def lag_rows(settings: Settings, period: int) -> int:
    return min(settings.lag, period if period == settings.period else period // 4)


def trees_wanted(
    settings: Settings, stand: Stand, first: bool, hasty: bool, hard_share: float
) -> int:
    """`first` says that the rows are those of the first period, `hasty` that the next is short."""
    share = settings.prune
    if first and (settings.literal or stand.members["serial"][0] == NONE):
        share = 1
    elif settings.literal:
        share = min(share, hard_share)
    elif first or (hasty and share):
        share = max(share, _HASTY_SHARE)
    return max(math.ceil(share * settings.trees - 1e-9), settings.trees - len(stand.members))


def order_trees(
    settings: Settings,
    schema: Schema,
    clock: Any,
    stand: Stand,
    buffer: Buffer,
    first: bool,
    wanted: int,
) -> Order | None:
    if not wanted and settings.trees == len(stand.members):
        return None
    values, kept = buffer.rows()
    hard = kept["hard"] > 0
    usable = hard | (first or not settings.literal)
    if not usable.any():
        return None
    sample = Sample(
        values=values,
        targets=kept["target"].copy(),
        categorical=np.array([kind == CATEGORICAL for kind in schema.kinds], bool),
        odds=_odds(stand.gains, 1 if settings.literal else _BLIND_SHARE),
        regression=schema.regression,
    )
    return Order(
        sample=sample,
        weights=buffer.weights(kept),
        hard=hard,
        usable=usable,
        features=settings.features,
        outputs=int(clock["outputs"]),
        literal=settings.literal,
        selection=SELECTIONS.index(settings.selection),
        tolerance=TOLERANCE * float(clock["recent_score"]),
        most_nodes=most_nodes(settings, int(clock["outputs"])),
        seed=settings.seed,
        first_serial=int(clock["serials"]),
        candidates=wanted if first else math.ceil(wanted * settings.candidates - 1e-9),
        wanted=wanted,
        trees=settings.trees,
        row=int(clock["rows"]),
    )


def renewed(
    stand: Stand, order: Order, candidates: Iterable[Candidate], buffer: Buffer, pool: WorkerPool
) -> Stand:
    """The stand with the best candidates in place of the trees that have the worst records."""
    best = sorted(candidates, key=lambda tree: (-tree.score, tree.serial))[: order.wanted]
    members, usual_loss = stand.members, np.median(stand.members["loss"])
    ranked = ranking(stand, order)
    staying = ranked[: order.staying]
    if order.trees < len(members):
        stand, staying = stand.only(ranked[: order.trees]), np.arange(len(staying))
    slots = sorted(set(range(order.trees)) - set(staying.tolist()))
    stand = stand.planted(slots, best)
    stand.members["loss"][slots] = usual_loss
    for field in ("reviewed", "errors", "squares"):
        stand.members[field] = 0
    share_votes(stand.members)
    if not order.literal:
        _catch_up(stand, np.array(slots, int), order, buffer, pool)
    return stand


def ranking(stand: Stand, order: Order) -> np.ndarray:
    """The slots, from the best record to the worst."""
    return np.lexsort((-stand.members["serial"], _faults(stand.members, order)))


def _faults(members: np.ndarray, order: Order) -> np.ndarray:
    """Error rates or mean squared errors; by the paper's rule, variances about the forest."""
    rows = np.maximum(members["reviewed"], 1e-300)
    bias = members["errors"] / rows * (order.literal and order.sample.regression)
    return members["squares"] / rows - np.square(bias)


def _catch_up(
    stand: Stand, slots: np.ndarray, order: Order, buffer: Buffer, pool: WorkerPool
) -> None:
    """Let new trees count the stored rows that came while they grew."""
    values, kept = buffer.rows(order.row)
    if not len(kept):
        return
    targets, weights = kept["target"].copy(), buffer.weights(kept)

    def count(hand: slice) -> None:
        scratch, regression = np.empty((2, len(kept)), np.int32), order.sample.regression
        count_rows(stand, slots[hand], values, targets, weights, regression, scratch)

    pool.for_trees(count, len(slots), len(kept)).finish()


def _odds(gains: np.ndarray, blind: float) -> np.ndarray:
    use = np.sqrt(gains.cumsum(axis=0)[-1] + 1e-9).cumsum()
    return blind * np.linspace(0, 1, len(use) + 1)[1:] + (1 - blind) * use / use[-1:]
