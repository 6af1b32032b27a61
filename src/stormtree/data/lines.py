"""Finds the rows in a batch of messages. A row is called a line, though it may span several."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from . import records
from .json_tokens import find_lines
from .message_columns import NEWLINE, Messages

# A message in a Schema Registry's framing starts with this byte. It is one row, and not text.
MAGIC_BYTE = 0

_CELL = rb' *+(?:"(?:[^"]++|"")*+"|[^,"\n][^,\n]*+|)'


class Lines(NamedTuple):
    spans: np.ndarray  # (lines, 2): where each starts and stops in the values' buffer
    places: np.ndarray  # (lines, 2): its message, and its number there from 1
    framed: np.ndarray  # whether it is a whole message in a registry's framing


def split(messages: Messages, form: str, cells: int) -> Lines:
    """The lines that are not blank. A CSV row is to have this many `cells`."""
    text, whole = messages.values.data, messages.values.spans()
    letters = np.frombuffer(text, np.uint8)
    framed = (letters[whole[:, 0]] == MAGIC_BYTE) & (form == "json")
    breaks = whole[:, 1].astype(np.int64) if framed.all() else np.flatnonzero(letters == NEWLINE)
    if framed.any():
        owners = whole[:, 1].searchsorted(breaks)
        breaks = breaks[~framed[owners] | (breaks == whole[owners, 1])]
    spans, places = find_lines(letters, breaks, whole[:, 1] + 1)
    keep = ~np.isin(places[:, 0], [index for index, _ in messages.refused])
    if len(breaks) > len(whole):
        message_stops = whole[places[:, 0], 1]
        candidates = keep & (spans[:, 1] < message_stops)
        if form == "json":
            candidates &= (places[:, 1] == 1) & (letters[spans[:, 1] - 1] != ord("}"))
        for line in np.flatnonzero(candidates).tolist() if form == "json" or b'"' in text else ():
            start, last = int(spans[line, 0]), int(message_stops[line])
            if not keep[line]:
                continue
            stop = (
                _object_stop(text, start, last)
                if form == "json"
                else _csv_stop(text, start, last, cells)
            )
            if stop > spans[line, 1]:
                spans[line, 1], following = stop, line + 1
                while following < len(spans) and spans[following, 0] < stop:
                    keep[following], following = False, following + 1
    if not keep.all():
        spans, places = spans[keep], places[keep]
    return Lines(spans, places, framed[places[:, 0]])


def _object_stop(text: bytes, start: int, last: int) -> int:
    """A message may be one object, printed over several lines."""
    with suppress(records.BadRecord):
        records.from_json(text[start:last])
        return last
    return start


def _csv_stop(text: bytes, start: int, last: int, cells: int) -> int:
    """A quoted cell may hold line breaks. A stray quote makes no row, so it harms no other line."""
    row = _csv_row(cells).match(text, start, last)
    return row.end() if row else start


@lru_cache
def _csv_row(cells: int) -> re.Pattern[bytes]:
    pattern = rb"(?:\xef\xbb\xbf)?+%b(?:,%b){%d}+\r?$" % (_CELL, _CELL, max(cells - 1, 0))
    return re.compile(pattern, re.MULTILINE)
