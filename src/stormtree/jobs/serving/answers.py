"""The lines that answer a batch of rows, and how they are grouped into messages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stormtree.data import json_text
from stormtree.data.json_text import Piece
from stormtree.data.message_columns import NULL, ByteStrings, Messages
from stormtree.jobs.codecs import Encoder
from stormtree.kafka.batches import Origin
from stormtree.kafka.record_batches import gathered, taken

# This is under the size that a broker takes by default.
_MESSAGE_BYTES = 900_000


class Answers(NamedTuple):
    places: np.ndarray  # for each row, the message that brought it and its line there
    text: bytes  # a JSON object and a line break for each row
    ends: np.ndarray  # where each row ends in the text

    def lines(self) -> list[bytes]:
        return self.text.split(b"\n")[:-1]


class Written(NamedTuple):
    """What OutputBolt gets of a batch. The keys and headers are those of the batch's messages."""

    origin: Origin
    answers: Answers | None  # None for labels
    rejections: list[Any]
    keys: ByteStrings | None = None
    headers: ByteStrings | None = None

    @classmethod
    def from_parts(cls, parts: Sequence[Any]) -> Written:
        origin, answers, rejections, *columns = parts
        keys, headers = (column and ByteStrings(*column) for column in columns)
        return cls(Origin(*origin), answers and Answers(*answers), rejections, keys, headers)


def origin_pieces(origin: Origin, places: np.ndarray) -> list[Piece]:
    """The end of each row's name, TOPIC:PARTITION:OFFSET:LINE, from its first colon on."""
    pieces: list[Piece] = []
    for numbers in (origin.partitions[places[:, 0]], origin.offsets[places[:, 0]], places[:, 1]):
        is_constant = len(numbers) and (numbers == numbers[0]).all()
        pieces += [b":%d" % numbers[0]] if is_constant else [b":", json_text.numbers(numbers)]
    return pieces


def as_messages(batch: Written, encode: Encoder | None = None) -> tuple[Messages, np.ndarray]:
    """The answers' messages, and the partition from which the rows of each came.

    There is one for each message that came in, or several if it would be too large. An encoder
    makes one for each row.
    """
    origin, answers, _, keys, headers = batch
    assert answers and keys and headers
    places, starts = answers.places, np.append(0, answers.ends)
    if encode:
        values = ByteStrings.of(encode(answers.lines()))
    else:
        room = np.maximum(_MESSAGE_BYTES - keys.sizes - headers.sizes, 1)[places[:, 0]]
        is_first = np.diff(places[:, 0], prepend=-1) != 0
        # Sizes count from each message's start, so that a replay in other batches has equal parts.
        within = starts[:-1] - np.maximum.accumulate(starts[:-1] * is_first)
        firsts = np.flatnonzero(is_first | (np.diff(within // room, prepend=0) != 0))
        sizes = np.diff(starts[firsts], append=starts[-1]) - 1
        places, values = places[firsts], ByteStrings(answers.text, sizes.astype(np.int32))
    owners = places[:, 0]
    headers = taken(headers, owners)
    timestamps = np.zeros(len(owners), np.int64)  # The writer gives them the present time.
    messages = Messages(values, _keys(origin, places, keys), headers, timestamps)
    return messages, origin.partitions[owners]


def _keys(origin: Origin, places: np.ndarray, keys: ByteStrings) -> ByteStrings:
    """An answer keeps its input's key. If there is none, it gets the name of its first row."""
    data, starts, sizes = keys.data, keys.spans()[places[:, 0], 0], keys.sizes[places[:, 0]]
    if len(keyless := np.flatnonzero(sizes == NULL)):
        pieces = [origin.topic.encode(), *origin_pieces(origin, places[keyless])]
        names, ends = json_text.lines(pieces, len(keyless))
        sizes[keyless] = np.diff(ends, prepend=0) - 1
        starts[keyless], data = len(data) + ends - 1 - sizes[keyless], data + names
    return gathered(data, starts, sizes)
