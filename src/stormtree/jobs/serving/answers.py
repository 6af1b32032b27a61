"""The lines that answer a batch of rows, and how they are grouped into messages."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stormtree.jobs.codecs import Encoder
from stormtree.kafka.batches import Origin

# This is under the size that a broker takes by default.
_MESSAGE_BYTES = 900_000


class Answers(NamedTuple):
    places: np.ndarray  # for each row, the message that brought it and its line there
    text: bytes  # a JSON object and a line break for each row
    ends: np.ndarray  # where each row ends in the text

    def lines(self) -> list[bytes]:
        return self.text.split(b"\n")[:-1]


class Written(NamedTuple):
    """What OutputBolt gets of a batch."""

    origin: Origin
    answers: Answers | None  # None for labels
    rejections: list[Any]


def as_messages(
    origin: Origin, answers: Answers, encode: Encoder | None = None
) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values: one message for each that came in, or several if it would be too large."""
    places, text, ends = answers
    if encode:
        keys = (f"{origin.name(message)}:{line}".encode() for message, line in places.tolist())
        yield from zip(keys, encode(answers.lines()), strict=True)
        return
    starts = np.append(0, ends)
    is_first = np.diff(places[:, 0], prepend=-1) != 0
    # Sizes count from the start of each message, so that a replay in other batches has equal keys.
    within = starts[:-1] - np.maximum.accumulate(starts[:-1] * is_first)
    firsts = np.flatnonzero(is_first | (np.diff(within // _MESSAGE_BYTES, prepend=0) != 0))
    spans = pairwise([*starts[firsts].tolist(), len(text)])
    for (message, line), (start, stop) in zip(places[firsts].tolist(), spans, strict=True):
        yield f"{origin.name(message)}:{line}".encode(), text[start : stop - 1]
