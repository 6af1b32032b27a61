"""A level's two passes over the attribute lists: one finds splits, and one marks rows.

Both work node by node and list by list. Threads take stripes of that work in turn.
"""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel
from stormtree.trees.tree import NONE

from .categories import CountMatrix, best_subset, fill_matrix
from .entries import MISSING, is_constant, label_of, present, rank_of, row_of, run_end, weight_of
from .levels import Level, Marks, beats
from .thresholds import best_cut

_STRIPE_ENTRIES = 20_000


class Task(NamedTuple):
    """What one thread needs for a pass over a group of lists."""

    lists: np.ndarray
    features: np.ndarray  # of the lists, ascending
    codes: (
        np.ndarray
    )  # each feature's number of categories; 0 if it is numeric. This is its pool's code.
    weights: Any  # by row, or None
    least: int  # the fewest rows on a side
    matrix: CountMatrix
    thread: int
    threads: int


@inline
def _is_mine(task: Task, done: int, stripe: int) -> tuple[bool, int, int]:
    """Is the next piece of work this thread's? Also returns the new `done` and `stripe`."""
    if done < _STRIPE_ENTRIES:
        return stripe == task.thread, done, stripe
    return stripe == task.thread, 0, stripe + 1 if stripe + 1 < task.threads else 0


@inline
def _goes_right(table: np.ndarray, entry: int) -> Any:
    row = row_of(entry)
    return table[row >> np.uintp(3)] >> (row & np.uintp(7)) & np.uintp(1)


@inline
def _divide(entries: np.ndarray, table: np.ndarray, spare: np.ndarray) -> None:
    """Move the left child's entries to the front. Both children's stay sorted."""
    rights = np.uintp(0)
    for at in range(np.uintp(len(entries))):
        entry = entries[at]
        entries[at - rights] = spare[rights] = entry
        rights += _goes_right(table, entry)
    tail = entries[len(entries) - np.intp(rights) :]
    for place in range(len(tail)):
        tail[place] = spare[place]


@lean_kernel
def close_gaps(lists: np.ndarray, parents: np.ndarray) -> None:
    """Move the parents' entries over those of finished leaves."""
    for entries in lists:
        for parent in parents:
            source, target = entries[parent["source"] :], entries[parent["start"] : parent["stop"]]
            for at in range(len(target)):
                target[at] = source[at]


@lean_kernel
def search(task: Task, level: Level, spare: np.ndarray, best: np.ndarray) -> None:
    """Divide each parent's entries, then enter its children's candidates in `best`."""
    lists, features, codes, weights, least, matrix = task[:6]
    done = stripe = 0
    for parent in level.parents:
        for own, feature in enumerate(features):
            entries = lists[own, parent["start"] : parent["stop"]]
            mine, done, stripe = _is_mine(task, done + len(entries), stripe)
            # A constant stretch is constant in any order, so it is never read or divided again.
            if not mine or is_constant(entries):
                continue
            if parent["middle"] < parent["stop"]:
                _divide(entries, level.table, spare)
            for index in range(parent["first"], parent["last"]):
                node, totals, candidate = level.nodes[index], level.totals[index], best[index]
                entries = lists[own, node["start"] : node["stop"]]
                if is_constant(entries):
                    continue
                if codes[feature]:
                    gain, cut = best_subset(entries, weights, node, totals, least, matrix)
                else:
                    gain, cut = best_cut(entries, weights, node, totals, least, matrix.left)
                if gain >= 0 and beats(gain, feature, candidate):
                    candidate["gain"], candidate["feature"], candidate["cut"] = gain, feature, cut


@inline
def _send_right(entries: np.ndarray, weights: Any, index: int, marks: Marks) -> None:
    counts = marks.right_totals[index]
    for at in range(len(entries)):
        row = row_of(entries[at])
        marks.table[row >> np.uintp(3)] |= np.uintp(1) << (row & np.uintp(7))
        counts[label_of(entries[at])] += weight_of(entries[at], weights)
    marks.splits[index]["right_rows"] += len(entries)


@inline
def _mark_cut(entries: np.ndarray, weights: Any, cut: int, index: int, marks: Marks) -> None:
    split, known, below = marks.splits[index], present(entries), abs(cut)
    _send_right(entries[below : known if cut < 0 else len(entries)], weights, index, marks)
    split["low_row"], split["high_row"] = row_of(entries[below - 1]), row_of(entries[below])
    split["missing_left"], values = cut < 0, 1
    for at in range(1, len(entries)):
        values += rank_of(entries[at]) != rank_of(entries[at - 1])
    split["values"] = values


@inline
def _given_cut(entries: np.ndarray, candidate: Any) -> int:
    at = 0
    while row_of(entries[at]) != candidate["cut"]:
        at += 1
    return run_end(entries, at) * (-1 if candidate["missing_left"] else 1)


@inline
def _choose_given(
    matrix: CountMatrix, entries: np.ndarray, values: int, candidate: Any, subset: np.ndarray
) -> None:
    for value in range(values):
        code = rank_of(entries[matrix.ends[value]])
        if code == MISSING:
            matrix.chosen[value] = candidate["missing_left"]
        else:
            matrix.chosen[value] = code >> 3 < len(subset) and subset[code >> 3] >> (code & 7) & 1


@inline
def _mark_subset(
    task: Task, entries: np.ndarray, values: int, pool: int, index: int, marks: Marks, start: int
) -> None:
    """Unknown categories go right, so that is the side of the pool, or else the heavier side."""
    matrix, split, balance = task.matrix, marks.splits[index], 0.0
    for value in range(values):
        if rank_of(entries[matrix.ends[value]]) == pool:
            balance = 1.0 if matrix.chosen[value] else -1.0
            break
        for count in matrix.counts[value, :-1]:
            balance += count if matrix.chosen[value] else -count
    for value in range(values):
        own = entries[matrix.ends[value] : matrix.ends[value + 1]]
        code = rank_of(own[0])
        if matrix.chosen[value] != (balance <= 0):
            _send_right(own, task.weights, index, marks)
        elif code == MISSING:
            split["missing_left"] = 1
        else:
            marks.subsets[start + (code >> 3)] |= 1 << (code & 7)
    split["values"] = values


@lean_kernel
def mark(task: Task, level: Level, best: np.ndarray, given: np.ndarray, marks: Marks) -> None:
    """Fill in the `marks` of the nodes that these lists have won.

    `given` is laid out as `marks.subsets`, and has the subsets of the candidates that are given.
    """
    lists, features, codes, weights, least, matrix = task[:6]
    done = stripe = subset = 0
    for index, node in enumerate(level.nodes):
        feature = best[index]["feature"]
        if feature == NONE:
            continue
        subset, start = subset + (codes[feature] + 7) // 8, subset
        own = np.searchsorted(features, feature)
        if own == len(features) or features[own] != feature:
            continue
        entries = lists[own, node["start"] : node["stop"]]
        mine, done, stripe = _is_mine(task, done + len(entries), stripe)
        if not mine:
            continue
        candidate, totals = best[index], level.totals[index]
        if not codes[feature]:
            cut = _given_cut(entries, candidate) if candidate["given"] else candidate["cut"]
            _mark_cut(entries, weights, cut, index, marks)
        else:
            if candidate["given"]:
                values = fill_matrix(entries, weights, totals, matrix)
                _choose_given(matrix, entries, values, candidate, given[start:subset])
            else:
                values = best_subset(entries, weights, node, totals, least, matrix)[1]
            _mark_subset(task, entries, values, codes[feature], index, marks, start)
        marks.splits[index]["missing_seen"] = rank_of(entries[len(entries) - 1]) == MISSING
