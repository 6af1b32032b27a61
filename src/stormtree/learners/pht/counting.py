"""A shard's kernel: keep each attribute's counts, and find each node's two best attributes.

A split's merit is its information gain less the log of the number of splits that were tried, per
row. Otherwise an attribute with many values, such as an id, would always look best.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.binning import EDGES, MISSING_BIN, SAMPLE, bin_of, draw_edges
from stormtree.trees.simd import count_below
from stormtree.trees.splits import (
    ENTROPY,
    Branching,
    Workspace,
    add,
    best_subset,
    best_threshold,
    entropy,
    weight_of,
)
from stormtree.trees.tree import NONE

from .arrays import Held
from .requests import BUILD, FINDING, FLAG_BINS, SUBTRACT, Report

_FLAG_EDGES = np.array([-5e-324, 0.5, 1.0] + [np.inf] * (EDGES - 3))


class Counts(NamedTuple):
    features: np.ndarray  # the attributes held, ascending
    starts: np.ndarray  # each one's first bin in `table`, and the end of the last
    lines: np.ndarray  # each one's line in `edges`; NONE if it is categorical
    table: np.ndarray  # (slots, bins, classes): N[i][j][k] for each leaf
    edges: np.ndarray  # (slots, numeric attributes, EDGES)


class Taken(NamedTuple):
    """An order's rows, with room to gather their labels and weights once for all attributes."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


def workspace(reports: int, bins: int, classes: int) -> Workspace:
    return Workspace(
        sample=np.empty((2, SAMPLE)),
        totals=np.zeros((reports, classes)),
        left=np.zeros(classes),
        keys=np.empty(bins),
        seen=np.empty(bins, np.int64),
        chosen=np.zeros(bins, np.uint8),
        candidate=np.zeros(1, FINDING),
    )


@inline
def _count(
    column: np.ndarray, job: Any, taken: Taken, table: np.ndarray, edges: np.ndarray
) -> None:
    """Add the job's rows to one attribute's table. A categorical attribute has no edges."""
    for at in range(np.uintp(job["start"]), np.uintp(job["stop"])):
        value = column[np.uintp(taken.rows[at])]
        if len(edges):
            bin = bin_of(edges, value)
        else:
            bin = 1 + int(value) if value == value else MISSING_BIN
        table[np.uintp(bin), np.uintp(taken.labels[at])] += taken.weights[at]


@inline
def _outgrown(table: np.ndarray, edges: np.ndarray, whole: float) -> bool:
    """Do most of an attribute's values lie outside those that its edges were drawn from?"""
    last = 1 + count_below(edges, (0,), np.inf)
    outside = weight_of(table[1]) + (weight_of(table[last]) if last > 1 else 0)
    bounded = edges[0] > -np.inf and (last == 1 or edges[last - 2] < np.inf)
    return bounded and outside > max((whole - weight_of(table[MISSING_BIN])) / 2, whole / 20)


@inline
def _rank(finding: Any, candidate: Any, feature: int, merit: float) -> bool:
    """Keep the two best merits. Returns whether this one is now the best."""
    if merit <= finding["merit"]:
        finding["runner_up_merit"] = max(finding["runner_up_merit"], merit)
        return False
    finding["runner_up_merit"], finding["merit"] = finding["merit"], merit
    finding["feature"], finding["missing_left"] = feature, candidate["missing_left"]
    finding["threshold"], finding["multiway"] = candidate["threshold"], candidate["multiway"]
    finding["low"], finding["high"] = candidate["low"], candidate["high"]
    return True


@inline
def _judge(
    feature: int,
    job: Any,
    table: np.ndarray,
    edges: np.ndarray,
    branching: Branching,
    report: Report,
    work: Workspace,
) -> None:
    """Find one attribute's best split, and enter it in the node's finding."""
    finding, totals = report.findings[job["report"]], work.totals[job["report"]]
    if finding["counted"] == 0:  # Every attribute has counted the same rows.
        for bin in range(len(table)):
            add(totals, table[bin], 1)
        for total in totals:
            finding["classes"] += total > 0
        finding["counted"], finding["inner"] = job["counted"], job["incumbent"] != NONE
    if finding["classes"] < 2:
        return
    whole, candidate = weight_of(totals), work.candidate[0]
    if len(edges):
        remaining, search = best_threshold(table, edges, totals, work.left, ENTROPY, candidate)
        finding["outgrown"] |= _outgrown(table, edges, whole)
    else:
        remaining, search = best_subset(
            table, totals, job["counted"] / whole, ENTROPY, branching, work, candidate
        )
    if remaining == np.inf:
        return
    nats = (entropy(totals) - remaining) / whole - search / job["counted"]
    # Rounded, since hosts may differ in a logarithm's last digit.
    merit = np.rint(max(nats / math.log(2), 0.0) * 2.0**30) / 2.0**30
    if feature == job["incumbent"]:
        finding["incumbent_merit"] = merit
    if _rank(finding, candidate, feature, merit):
        subset = report.subsets[job["report"]]
        subset[:] = 0
        for code in range(0 if len(edges) else len(table) - 1):
            subset[code >> 3] |= work.chosen[1 + code] << (code & 7)


@lean_kernel
def run_jobs(
    counts: Counts,
    held: Held,
    head: int,
    jobs: np.ndarray,
    taken: Taken,
    branching: Branching,
    report: Report,
    work: Workspace,
) -> None:
    for job in jobs:
        sign = -1 if job["action"] == SUBTRACT else 1
        for at in range(job["start"], job["stop"]):
            taken.labels[at] = held.labels[head + taken.rows[at]]
            taken.weights[at] = sign * held.weights[head + taken.rows[at]]
    whole_rows = len(held.values) > len(counts.features)
    for own in range(len(counts.features)):
        column = held.values[counts.features[own] if whole_rows else own, head:]
        line = counts.lines[own]
        for job in jobs:
            table = counts.table[job["slot"], counts.starts[own] : counts.starts[own + 1]]
            edges = work.left[:0] if line == NONE else counts.edges[job["slot"], line]
            if job["action"] == BUILD:
                table[:] = 0
                if len(edges) and len(table) == FLAG_BINS:
                    for edge in range(EDGES):
                        edges[edge] = _FLAG_EDGES[edge]
                elif len(edges):
                    draw_edges(column, taken.rows[job["start"] : job["stop"]], work.sample, edges)
            _count(column, job, taken, table, edges)
            if job["report"] != NONE:
                _judge(counts.features[own], job, table, edges, branching, report, work)
