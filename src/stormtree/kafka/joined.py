"""Joined rows on their way to the trainer. A message may be sent again, so it has a number.

Its first line is {"stormtree.joined":[SERIES,NUMBER]}, and a series is one epoch of serving.
"""

import re
from collections.abc import Sequence
from typing import Any

from .grouping import group_lines

_MARK = b'{"stormtree.joined":'
_FIRST_LINE = re.compile(re.escape(_MARK) + rb"\[(\d{1,18}),(\d{1,18})\]\}\n")
_KEPT_SERIES = 100

# For each series, the numbers that have come are kept as ascending [first, last] runs.
Seen = dict[str, list[list[int]]]


def numbered(lines: Sequence[bytes], features: int, series: int, first: int) -> list[bytes]:
    return [
        b"%s[%d,%d]}\n%s" % (_MARK, series, number, b"\n".join(group))
        for number, group in enumerate(group_lines(lines, features), first)
    ]


def take_numbers(messages: list[Any]) -> list[tuple[int, int, int]]:
    """Blank the numbered messages' first lines. Returns each one's index, series and number."""
    found = []
    for index, message in enumerate(messages):
        if type(message) is bytes and (line := _FIRST_LINE.match(message)):
            found.append((index, int(line[1]), int(line[2])))
            messages[index] = message[line.end() - 1 :]
    return found


def is_new(seen: Seen, series: int, number: int) -> bool:
    """Whether a number comes for the first time. This also adds it to those `seen`."""
    runs = seen.setdefault(str(series), [])
    if any(first <= number <= last for first, last in runs):
        return False
    before = next((run for run in runs if run[1] == number - 1), [number, number])
    after = next((run for run in runs if run[0] == number + 1), [number, number])
    runs[:] = sorted([*(run for run in runs if run not in (before, after)), [before[0], after[1]]])
    if len(seen) > _KEPT_SERIES:
        del seen[next(iter(seen))]
    return True
