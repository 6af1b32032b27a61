"""Merges the shards' reports and applies the Hoeffding bound."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .requests import Bound, Decisions, Report


def merge(reports: Sequence[Report]) -> Report:
    """The report that one shard with all the attributes would have made."""
    if len(reports) == 1:
        return reports[0]
    splits = np.stack([report.splits for report in reports])
    winners = np.lexsort((splits["feature"], -splits["merit"]), axis=0)[0]
    best = splits[winners, np.arange(splits.shape[1])]
    merits = np.concatenate([splits["merit"], splits["runner_up_merit"]])
    best["runner_up_merit"] = np.sort(merits, axis=0)[-2]
    best["current_merit"] = splits["current_merit"].max(axis=0)
    best["stale_edges"] = splits["stale_edges"].max(axis=0)
    subsets = np.zeros((len(best), max(report.subsets.shape[1] for report in reports)), np.uint8)
    for shard, report in enumerate(reports):
        subsets[winners == shard, : report.subsets.shape[1]] = report.subsets[winners == shard]
    return Report(best, subsets)


def is_significant(merit: Any, n: Any, classes: Any, bound: Bound) -> Any:
    """Noise gains about half a nat for each class, and more when more attributes are tried."""
    noise = math.log(max(bound.features, 1) / bound.delta) + classes / 2
    return merit * n * math.log(2) > noise


def decide(report: Report, bound: Bound) -> Decisions:
    """Accept a split that leads by ε = √(R² ln(1/δ) / 2n), or break the tie once ε < τ."""
    best = report.splits
    merit, n = best["merit"], np.maximum(best["n"], 1)
    R = np.log2(np.maximum(best["classes"], 2))
    epsilon = R * np.sqrt(math.log(1 / bound.delta) / (2 * n))
    tied = epsilon < bound.tau
    splits = tied | (merit - best["runner_up_merit"] > epsilon)
    lead = merit - best["current_merit"]
    outdated = (lead > epsilon) | (tied & (lead > bound.tau / 2))
    # Without this test, a tie between useless attributes would become a split.
    significant = is_significant(merit, n, best["classes"], bound)
    return Decisions(report, significant & np.where(best["inner"], outdated, splits))
