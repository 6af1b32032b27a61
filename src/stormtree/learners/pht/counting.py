"""A shard's kernel, which keeps the counts N[i][j][k] and finds each node's two best attributes.

N[i][j][k] is the weight of a node's rows whose attribute i is in bin j and whose class is k. A
split's merit is its information gain less log(splits tried) / n, or else an id would always win.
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

from .arrays import BINARY_BINS
from .requests import BUILD, SPLIT, SUBTRACT, Report
from .window import WindowArrays

_BINARY_EDGES = np.array([-5e-324, 0.5, 1.0] + [np.inf] * (EDGES - 3))


class Counts(NamedTuple):
    features: np.ndarray  # the attributes held, ascending
    starts: np.ndarray  # each one's first bin in `table`, and the end of the last
    lines: np.ndarray  # each one's line in `edges`; NONE if it is categorical
    table: np.ndarray  # (slots, bins of all attributes, classes): N for each leaf
    edges: np.ndarray  # (slots, numeric attributes, EDGES)


class Gathered(NamedTuple):
    """A request's rows. Their labels and weights are gathered once for all attributes."""

    positions: np.ndarray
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
        candidate=np.zeros(1, SPLIT),
    )


@inline
def _count(
    column: np.ndarray, update: Any, rows: Gathered, N: np.ndarray, edges: np.ndarray
) -> None:
    """Add an update's rows to one attribute's N[j][k]. A categorical attribute has no edges."""
    for at in range(np.uintp(update["start"]), np.uintp(update["stop"])):
        value = column[np.uintp(rows.positions[at])]
        if len(edges):
            j = bin_of(edges, value)
        else:
            j = 1 + int(value) if value == value else MISSING_BIN
        N[np.uintp(j), np.uintp(rows.labels[at])] += rows.weights[at]


@inline
def _edges_are_stale(N: np.ndarray, edges: np.ndarray, whole: float) -> bool:
    """Do most of an attribute's values lie outside those that its edges were drawn from?"""
    last = 1 + count_below(edges, (0,), np.inf)
    outside = weight_of(N[1]) + (weight_of(N[last]) if last > 1 else 0)
    bounded = edges[0] > -np.inf and (last == 1 or edges[last - 2] < np.inf)
    return bounded and outside > max((whole - weight_of(N[MISSING_BIN])) / 2, whole / 20)


@inline
def _rank(best: Any, candidate: Any, feature: int, merit: float) -> bool:
    """Keep the two best merits, and return whether this one is now the best."""
    if merit <= best["merit"]:
        best["runner_up_merit"] = max(best["runner_up_merit"], merit)
        return False
    best["runner_up_merit"], best["merit"] = best["merit"], merit
    best["feature"], best["missing_left"] = feature, candidate["missing_left"]
    best["threshold"], best["multiway"] = candidate["threshold"], candidate["multiway"]
    best["low"], best["high"] = candidate["low"], candidate["high"]
    return True


@inline
def _evaluate(
    feature: int,
    update: Any,
    N: np.ndarray,
    edges: np.ndarray,
    branching: Branching,
    report: Report,
    work: Workspace,
) -> None:
    """Find one attribute's best split, and enter it in the report if it is the node's best."""
    best, totals = report.splits[update["report"]], work.totals[update["report"]]
    if best["n"] == 0:  # Every attribute has counted the same rows.
        for j in range(len(N)):
            add(totals, N[j], 1)
        for total in totals:
            best["classes"] += total > 0
        best["n"], best["inner"] = update["n"], update["current"] != NONE
    if best["classes"] < 2:
        return
    whole, candidate = weight_of(totals), work.candidate[0]
    if len(edges):
        remaining, search = best_threshold(N, edges, totals, work.left, ENTROPY, candidate)
        best["stale_edges"] |= _edges_are_stale(N, edges, whole)
    else:
        remaining, search = best_subset(
            N, totals, update["n"] / whole, ENTROPY, branching, work, candidate
        )
    if remaining == np.inf:
        return
    gain = (entropy(totals) - remaining) / whole
    # The merit is in bits. It is rounded, since hosts may differ in a logarithm's last digit.
    merit = np.rint(max((gain - search / update["n"]) / math.log(2), 0.0) * 2.0**30) / 2.0**30
    if feature == update["current"]:
        best["current_merit"] = merit
    if _rank(best, candidate, feature, merit):
        subset = report.subsets[update["report"]]
        subset[:] = 0
        for code in range(0 if len(edges) else len(N) - 1):
            subset[code >> 3] |= work.chosen[1 + code] << (code & 7)


@lean_kernel
def apply_updates(
    counts: Counts,
    window: WindowArrays,
    head: int,
    updates: np.ndarray,
    rows: Gathered,
    branching: Branching,
    report: Report,
    work: Workspace,
) -> None:
    for update in updates:
        sign = -1 if update["action"] == SUBTRACT else 1
        for at in range(update["start"], update["stop"]):
            rows.labels[at] = window.labels[head + rows.positions[at]]
            rows.weights[at] = sign * window.weights[head + rows.positions[at]]
    all_columns = len(window.values) > len(counts.features)
    for i in range(len(counts.features)):
        column = window.values[counts.features[i] if all_columns else i, head:]
        line = counts.lines[i]
        for update in updates:
            N = counts.table[update["slot"], counts.starts[i] : counts.starts[i + 1]]
            edges = work.left[:0] if line == NONE else counts.edges[update["slot"], line]
            if update["action"] == BUILD:
                N[:] = 0
                if len(edges) and len(N) == BINARY_BINS:
                    for edge in range(EDGES):
                        edges[edge] = _BINARY_EDGES[edge]
                elif len(edges):
                    own = rows.positions[update["start"] : update["stop"]]
                    draw_edges(column, own, work.sample, edges)
            _count(column, update, rows, N, edges)
            if update["report"] != NONE:
                _evaluate(counts.features[i], update, N, edges, branching, report, work)
