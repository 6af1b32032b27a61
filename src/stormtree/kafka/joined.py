"""Joined rows on their way to the trainer. A message may be sent again, so it has a number.

Its first line is {"stormtree.joined":[SERIES,NUMBER]}, and a series is one epoch of serving.
"""

import re
from collections.abc import Sequence

import numpy as np

from stormtree.data.message_columns import Messages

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


def take_numbers(messages: Messages) -> tuple[Messages, list[tuple[int, int, int]]]:
    """Blank the numbered messages' first lines. Also gives each one's index, series and number."""
    text, spans = messages.values.data, messages.values.spans()
    letters = np.frombuffer(text, np.uint8)
    marked = np.flatnonzero(letters[spans[:, 0]] == _MARK[0])
    for place in (len(_MARK) - 1, 11, 2):  # A few letters rule out nearly all other messages.
        marked = marked[letters.take(spans[marked, 0] + place, mode="clip") == _MARK[place]]
    found, blanked = [], bytearray(text if len(marked) else b"")
    for index in marked.tolist():
        if line := _FIRST_LINE.match(text, *spans[index].tolist()):
            found.append((index, int(line[1]), int(line[2])))
            blanked[line.start() : line.end() - 1] = b" " * (len(line[0]) - 1)
    values = messages.values._replace(data=bytes(blanked)) if found else messages.values
    return messages._replace(values=values), found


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
