"""The kernels of a long-tailed column, which keep what each category's labels have been.

A category without a code of its own is coded by its *group*: the class that it leans to, or for a
number the side of the mean, and how far. A row is coded before its own label is counted, so the
label does not leak into it (as in CatBoost's ordered target statistics).
"""

from typing import Any, NamedTuple

import numpy as np

from stormtree.base.jit import inline, lean_kernel

# The first two groups. The others follow, side by side and level by level.
NEW, NEUTRAL, FIRST_GROUP = 0, 1, 2
# A level begins at each of these: a share of the way from the class's usual rate to certainty,
# or a number of standard deviations.
CLASS_LEVELS = np.array([0.01, 0.03, 0.08, 0.16, 0.26, 0.37, 0.48, 0.62, 0.78])
NUMBER_LEVELS = np.r_[np.arange(1, 30, 2) / 20, 1.6, 1.8, 2, 2.3, 2.6, 3, 3.5, 4, 5]

ENTRY = np.dtype(
    [
        ("recent", np.float32),  # its rows, fading fast, which tell how frequent it is now
        ("rows", np.float32),  # its rows, fading slowly
        # For two classes, how many more of those rows had the class than usual. For a number, the
        # first is the sum of their standardised targets.
        ("excess", np.float32, 2),
        ("classes", np.int16, 2),
        ("own", np.int32),  # 1 if the category has a code of its own
    ]
)

STATE = np.dtype(
    [
        ("rows", np.int64),
        ("known", np.int64),  # rows since the last review whose category had an entry
        ("recent", np.float64),  # all rows, fading as an entry's do
        ("frequent", np.float64),  # the `recent` at which a category earns a code of its own
        ("step", np.float64),  # what a row adds to `class_rows`, more and more (forward decay)
        ("mass", np.float64),  # their sum
        ("mean", np.float64),
        ("variance", np.float64),  # for classes, the Gini index
        # The sum and the squares of leaning times outcome in this test, and its usual mean
        ("agreement", np.float64, 2),
        ("usual_agreement", np.float64),
        ("groups", np.int64),  # how many have a code
    ]
)

_MEAN_ROWS, _TEST_ROWS = 5_000, 2_048
# An entry's past weighs this many rows over the Gini index, so a rare class is counted for longer.
_PAST_ROWS = 64
_MOST_GROUPS = 2_048


class Table(NamedTuple):
    keys: np.ndarray  # (buckets, ways), as are the next two
    codes: np.ndarray
    entries: np.ndarray
    state: np.ndarray  # one STATE record
    class_rows: np.ndarray
    group_codes: np.ndarray  # by group; -1 until it needs one
    taken: np.ndarray  # by code: whether it is in use, or still remembered


@inline
def _find(table: Table, key: int) -> tuple[int, int]:
    bucket = key & (len(table.keys) - 1)
    for way in range(table.keys.shape[1]):
        if table.keys[bucket, way] == key:
            return bucket, way
    return bucket, -1


@inline
def _insert(table: Table, bucket: int, key: int) -> int:
    """Put a category in the place of its bucket's rarest. Returns -1 if all have codes."""
    found, least = -1, np.inf
    for way in range(table.keys.shape[1]):
        if not table.entries[bucket, way]["own"] and table.entries[bucket, way]["recent"] < least:
            found, least = way, table.entries[bucket, way]["recent"]
    if found >= 0:
        entry, table.keys[bucket, found] = table.entries[bucket, found], key
        entry["recent"] = entry["rows"] = entry["excess"][0] = entry["excess"][1] = 0
        entry["classes"][0] = entry["classes"][1] = -1
    return found


@inline
def _rate(table: Table, label: int) -> float:
    state = table.state[0]
    return (table.class_rows[label] + state["step"] / 2) / (state["mass"] + state["step"])


@inline
def _leaning(table: Table, entry: Any, regression: bool) -> tuple[int, float]:
    """The side that a category leans to, and how far. Few rows say little, so it is shrunk."""
    if regression:
        return int(entry["excess"][0] > 0), abs(entry["excess"][0]) / (entry["rows"] + 1.0)
    side, most, rows = 0, 0.0, entry["rows"] + 1 / max(table.state[0]["variance"], 1e-4)
    for at in range(2):
        label = entry["classes"][at]
        if label >= 0:
            leaning = entry["excess"][at] / (rows * (1 - _rate(table, label)))
            if leaning > most:
                side, most = label, leaning
    return side, most


@inline
def _count_class(table: Table, entry: Any, label: int) -> None:
    classes, excess = entry["classes"], entry["excess"]
    for at in range(2):
        if classes[at] >= 0:
            excess[at] += (classes[at] == label) - _rate(table, classes[at])
    if label != classes[0] and label != classes[1]:
        own = 1 - (entry["rows"] + 1.0) * _rate(table, label)
        at = int(classes[0] >= 0 and (classes[1] < 0 or excess[1] < excess[0]))
        if classes[at] < 0 or own > excess[at]:
            classes[at], excess[at] = label, own


@inline
def _fade(entry: Any, factor: float) -> None:
    entry["rows"] *= factor
    entry["excess"][0] *= factor
    entry["excess"][1] *= factor


@inline
def _count(table: Table, entry: Any, target: float, regression: bool) -> None:
    state, (side, leaning) = table.state[0], _leaning(table, entry, regression)
    if regression:
        score = (target - state["mean"]) / np.sqrt(state["variance"]) if state["variance"] else 0.0
        score = min(max(score, -10.0), 10.0)
        entry["excess"][0] += score
        agreement, past = leaning * (score if side else -score), 2.0 * _PAST_ROWS
    else:
        agreement = leaning * ((side == target) - _rate(table, side))
        past = _PAST_ROWS / max(state["variance"], 1e-4)
        _count_class(table, entry, int(target))
    state["agreement"][0] += agreement
    state["agreement"][1] += agreement**2
    entry["rows"] += 1
    entry["recent"] += 1
    if entry["rows"] > past:
        _fade(entry, past / entry["rows"])


@inline
def _group_code(table: Table, entry: Any, regression: bool) -> int:
    side, leaning = _leaning(table, entry, regression)
    levels, level = NUMBER_LEVELS if regression else CLASS_LEVELS, 0
    for least in levels:
        level += leaning >= least
    group = FIRST_GROUP + side * len(levels) + level - 1 if level else NEUTRAL
    if table.group_codes[group] < 0 and table.state[0]["groups"] < _MOST_GROUPS:
        for code in range(len(table.taken)):
            if not table.taken[code]:
                table.taken[code], table.group_codes[group] = True, code
                table.state[0]["groups"] += 1
                break
    return table.group_codes[group if table.group_codes[group] >= 0 else NEW]


@inline
def _follow_stream(table: Table, target: float, regression: bool) -> None:
    state = table.state[0]
    state["rows"] += 1
    state["recent"] += 1
    alpha = 1 / min(state["rows"], _MEAN_ROWS)
    if regression:
        state["mean"] += alpha * (target - state["mean"])
        state["variance"] += alpha * ((target - state["mean"]) ** 2 - state["variance"])
    else:
        state["variance"] += alpha * (1 - _rate(table, int(target)) - state["variance"])
        table.class_rows[int(target)] += state["step"]
        state["mass"] += state["step"]
        state["step"] *= 1 + 1 / _MEAN_ROWS
    if state["rows"] % _TEST_ROWS == 0:
        _test_for_drift(table)


@inline
def _test_for_drift(table: Table) -> None:
    """If the leanings foretell less than half of what they did, let each count as one row."""
    state = table.state[0]
    mean, error = state["agreement"][0] / _TEST_ROWS, np.sqrt(state["agreement"][1]) / _TEST_ROWS
    state["agreement"][0] = state["agreement"][1] = 0
    state["usual_agreement"] += (mean - state["usual_agreement"]) / 10
    if max(mean, 0.0) + 3 * error < state["usual_agreement"] / 2:
        state["usual_agreement"] = 0
        for bucket in table.entries:
            for entry in bucket:
                _fade(entry, 1 / max(entry["rows"], 1.0))


@inline
def _code_at(table: Table, key: int, bucket: int, way: int) -> float:
    if not key:
        return np.nan
    return float(table.codes[bucket, way]) if way >= 0 else float(table.group_codes[NEW])


@lean_kernel
def learn_column(
    table: Table,
    regression: bool,
    keys: np.ndarray,
    targets: np.ndarray,
    codes: np.ndarray,
    asked_keys: np.ndarray,
    asked_codes: np.ndarray,
    frequent: np.ndarray,
) -> int:
    """Code each row and then count it. Before each, code the row that is asked about, if any.

    A key of 0 is a missing value, and a row without a class is not counted. Fills `frequent` with
    the rows whose categories have earned codes of their own, and returns how many there are.
    """
    state, found = table.state[0], 0
    for row in range(len(keys)):
        if row < len(asked_keys):
            asked_codes[row] = _code_at(table, asked_keys[row], *_find(table, asked_keys[row]))
        bucket, way = _find(table, keys[row])
        codes[row] = _code_at(table, keys[row], bucket, way)
        if targets[row] < 0 and not regression:
            continue
        if keys[row]:
            state["known"] += way >= 0
            way = way if way >= 0 else _insert(table, bucket, keys[row])
        if keys[row] and way >= 0:
            entry = table.entries[bucket, way]
            _count(table, entry, targets[row], regression)
            if not entry["own"]:
                table.codes[bucket, way] = _group_code(table, entry, regression)
                frequent[found] = row
                found += entry["recent"] >= state["frequent"]
        _follow_stream(table, targets[row], regression)
    return found


@lean_kernel
def age(table: Table, fast: float, slow: float, least: float) -> int:
    """Fade the entries, drop those whose `recent` falls below `least`, and count the rest."""
    left = 0
    for bucket in range(len(table.keys)):
        for way in range(table.keys.shape[1]):
            entry = table.entries[bucket, way]
            entry["recent"] *= fast
            _fade(entry, slow)
            if entry["recent"] < least and not entry["own"]:
                table.keys[bucket, way] = table.codes[bucket, way] = entry["recent"] = 0
                _fade(entry, 0.0)
            left += table.keys[bucket, way] != 0
    return left


@lean_kernel
def mark_codes(column: np.ndarray, marks: np.ndarray) -> None:
    for code in column:
        if code == code:
            marks[int(code)] = True
