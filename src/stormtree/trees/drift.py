"""The drift test: the P-HT paper's Poisson tail bound, on two adjoining spans of rows."""

import math
from typing import Any

import numpy as np

from stormtree.base.jit import inline

HISTORY = 64
# A test fires by chance with a probability under e^-12. With a few tests every 1,000 rows, that
# is fewer than one false alarm in twenty million rows.
EVIDENCE = 12.0


@inline
def _poisson_exponent(observed: float, expected: float) -> float:
    """((1 + e) ln(1 + e) - e) E[X], where X = (1 + e) E[X] was observed."""
    return expected - observed + (observed * math.log(observed / expected) if observed else 0.0)


@inline
def evidence_of_rise(old_rows: int, old_errors: int, new_rows: int, new_errors: int) -> float:
    """Minus the log of the bound on seeing this many new errors if nothing changed.

    Both spans give the expected rate and add an exponent, which allows for noise in the older one.
    """
    if new_errors * old_rows <= old_errors * new_rows:
        return 0.0
    rate = (old_errors + new_errors) / (old_rows + new_rows)
    new = _poisson_exponent(new_errors, rate * new_rows)
    return new + _poisson_exponent(old_errors, rate * old_rows)


@inline
def _rows_since_drift(errors: np.ndarray, intervals: int) -> int:
    """Test the newest 1, 2, 4... intervals against the rest. Returns 0 for no drift."""
    all_rows = all_errors = rows = wrong = drifted = 0
    for line in range(intervals):
        all_rows += errors[line, 0]
        all_errors += errors[line, 1]
    strongest = EVIDENCE
    for line in range(intervals // 2):
        rows += errors[line, 0]
        wrong += errors[line, 1]
        if line & (line + 1) == 0:
            evidence = evidence_of_rise(all_rows - rows, all_errors - wrong, rows, wrong)
            if evidence > strongest:
                strongest, drifted = evidence, rows
    return drifted


@inline
def record_error(
    clock: Any, errors: np.ndarray, wrong: bool, interval_rows: int, detect: bool
) -> None:
    """Count a row in the history of errors, and test for drift when an interval is full.

    `errors` has the rows and errors of each interval, the open one first. A drift sets the
    `alarm` of the learner's `clock` to the number of rows since it began.
    """
    errors[0, 0] += 1
    errors[0, 1] += wrong
    if errors[0, 0] < interval_rows:
        return
    clock["intervals"] = min(clock["intervals"] + 1, len(errors))
    if detect:
        clock["alarm"] = _rows_since_drift(errors, clock["intervals"])
    for line in range(len(errors) - 1, 0, -1):
        errors[line, 0], errors[line, 1] = errors[line - 1, 0], errors[line - 1, 1]
    errors[0, 0] = errors[0, 1] = 0
