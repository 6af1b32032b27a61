"""Clips a regression target that lies far outside those of the latest rows.

A far value is believed once it has come three times, and an absurd one once it fills a hundredth
of the rows, so a rare large outcome and a new level are both learned. A lone burst of them is
taken back when it ends.
"""

from typing import Any

import numpy as np

from stormtree.base.jit import kernel

_KEPT, _REFRESH = 2_048, 512
# A target is far, or absurd, this many times the others' range away from them.
_FAR, _ABSURD = 20.0, 10_000.0
# The range of fewer targets than these says nothing, or little.
_FIRST, _FEW = 4, 16
# A longer burst is a new level, and bursts that are closer together are a pattern.
_LONGEST_BURST, _BURST_GAP = 1_000, 10_000

TARGETS = np.dtype(
    [
        ("stored", np.int64),
        ("range", np.float64, 2),  # of the latest targets, without the far ones
        ("margin", np.float64),  # how far outside the range a target may lie; 0 for no limit
        ("passed", np.float64, 2),  # the least and the greatest target that the learner was given
        ("burst", np.int64),  # `stored` when the present run of wild targets began, or 0
        ("before_burst", np.float64, 2),  # the limits at that time
        ("next_burst", np.int64),  # `stored` from which a burst is a lone one again
        # A target that repeats the last is left out, so that a run of zeros leaves room for others.
        ("latest", np.float64, _KEPT),
    ]
)


@kernel
def _measure(state: Any) -> None:
    ordered = np.sort(state["latest"][: min(state["stored"], _KEPT)])
    cut = 1 + len(ordered) // 100
    low, high = ordered[cut], ordered[-1 - cut]
    reach = _ABSURD * (high - low)
    ordered = ordered[(low - reach <= ordered) & (ordered <= high + reach)]
    cut = 2 if len(ordered) >= _FEW else 0
    low, high = min(low, ordered[cut]), max(high, ordered[-1 - cut])
    state["range"][0], state["range"][1] = low, high
    state["margin"] = _FAR * (high - low) if cut else reach


@kernel
def _is_wild(state: Any, target: float) -> bool:
    margin = state["margin"]
    return margin > 0 and not state["range"][0] - margin <= target <= state["range"][1] + margin


@kernel
def _ends_lone_burst(state: Any, target: float, wild: bool) -> bool:
    """If so, the target takes the places of the burst's."""
    stored, start, limits = state["stored"], state["burst"], state["before_burst"]
    if not start:
        if wild:
            state["burst"] = stored
            limits[0] = state["range"][0] - state["margin"]
            limits[1] = state["range"][1] + state["margin"]
        return False
    if stored - start < _LONGEST_BURST and not limits[0] <= target <= limits[1]:
        return False
    state["burst"] = 0
    if stored - start < 3:
        return False
    lone = start >= state["next_burst"] and stored - start < _LONGEST_BURST
    state["next_burst"] = stored + _BURST_GAP
    for at in range(start, stored if lone else start):
        state["latest"][at % _KEPT] = target + 0.0
    return lone


@kernel
def clip(states: np.ndarray, targets: np.ndarray) -> tuple[int, int, bool]:
    """Clip targets in place. Returns how many were read, and how many of them were clipped.

    It stops early, and says so, once earlier targets that it let through turn out to be wild.
    """
    state, clipped = states[0], 0
    passed = state["passed"]
    for row, target in enumerate(targets):
        stored, wild = state["stored"], _is_wild(state, target)
        measured = _ends_lone_burst(state, target, wild)
        if wild or not stored or target != state["latest"][(stored - 1) % _KEPT]:
            state["latest"][stored % _KEPT] = target + 0.0
            state["stored"] = stored = stored + 1
            due = not stored & (stored - 1) or not stored % _REFRESH
            measured |= stored >= _FIRST and (wild or due)
        if measured:
            _measure(state)
        if _is_wild(state, target):
            targets[row] = target = min(max(target, state["range"][0]), state["range"][1])
            clipped += 1
        passed[0] = min(passed[0], target) if stored > 1 else target
        passed[1] = max(passed[1], target) if stored > 1 else target
        if measured and (_is_wild(state, passed[0]) or _is_wild(state, passed[1])):
            passed[0], passed[1] = state["range"][0], state["range"][1]
            return row + 1, clipped, True
    return len(targets), clipped, False
