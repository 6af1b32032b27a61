"""Groups rows into messages that are small enough for a broker and for a batch."""

from collections.abc import Iterator, Sequence

import numpy as np

_MESSAGE_BYTES, _MESSAGE_CELLS = 200_000, 100_000


def group_lines(
    lines: Sequence[bytes], features: int, most_rows: int = _MESSAGE_CELLS
) -> Iterator[Sequence[bytes]]:
    """Yield the lines of each message. A line that is too long for one goes alone."""
    most_rows = min(most_rows, _MESSAGE_CELLS // max(features, 1))
    starts = np.append(0, np.cumsum(np.fromiter(map(len, lines), int, len(lines)) + 1))
    first = 0
    while first < len(lines):
        fitting = starts.searchsorted(starts[first] + _MESSAGE_BYTES, "right") - 1 - first
        yield lines[first : (first := first + min(max(int(fitting), 1), most_rows))]
