"""Merge the shards' reports and apply the Hoeffding bound."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .requests import Bound, Decisions, Report


def merge(reports: Sequence[Report]) -> Report:
    """The report that one shard with all the attributes would have made."""
    if len(reports) == 1:
        return reports[0]
    findings = np.stack([report.findings for report in reports])
    winners = np.lexsort((findings["feature"], -findings["merit"]), axis=0)[0]
    merged = findings[winners, np.arange(findings.shape[1])]
    merits = np.concatenate([findings["merit"], findings["runner_up_merit"]])
    merged["runner_up_merit"] = np.sort(merits, axis=0)[-2]
    merged["incumbent_merit"] = findings["incumbent_merit"].max(axis=0)
    merged["outgrown"] = findings["outgrown"].max(axis=0)
    subsets = np.zeros((len(merged), max(report.subsets.shape[1] for report in reports)), np.uint8)
    for shard, report in enumerate(reports):
        subsets[winners == shard, : report.subsets.shape[1]] = report.subsets[winners == shard]
    return Report(merged, subsets)


def beyond_chance(merit: Any, rows: Any, classes: Any, bound: Bound) -> Any:
    """Chance alone gains about half a nat for each class, and more the more attributes it tries."""
    chance = math.log(max(bound.features, 1) / bound.delta) + classes / 2
    return merit * rows * math.log(2) > chance


def decide(report: Report, bound: Bound) -> Decisions:
    """Which leaves split, and which inner nodes grow an alternate."""
    findings = report.findings
    merit, rows = findings["merit"], np.maximum(findings["counted"], 1)
    spread = np.log2(np.maximum(findings["classes"], 2))
    epsilon = spread * np.sqrt(math.log(1 / bound.delta) / (2 * rows))
    tied = epsilon < bound.tau
    # Without this test, a tie between useless attributes would become a split.
    real = beyond_chance(merit, rows, findings["classes"], bound)
    splits = tied | (merit - findings["runner_up_merit"] > epsilon)
    lead = merit - findings["incumbent_merit"]
    outdated = (lead > epsilon) | (tied & (lead > bound.tau / 2))
    return Decisions(report, real & np.where(findings["inner"], outdated, splits))
