"""The framing: a zero byte, the schema's id in four bytes, and a body in that schema's format."""

from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import islice

import numpy as np

from stormtree.data.columns import Problems
from stormtree.data.messages import Part
from stormtree.data.records import BadRecord
from stormtree.data.schema import MAX_FEATURES, Schema

from .contract import AVRO, JSON, PROTOBUF, Format, Source

HEADER_BYTES = 5
_TOO_SHORT = "it is too short to hold a schema id"
_SCHEMAS_KEPT = 1_000


class FramedDecoder:
    """`lookup` raises BadRecord for an id that the registry lacks, and Unavailable if it is down.

    In `as_json`, a time in one of the `numeric` columns is a number.
    """

    def __init__(self, lookup: Callable[[int], Source], numeric: Collection[str] = ()) -> None:
        self._numeric = numeric
        self._format_or_reason = lru_cache(_SCHEMAS_KEPT)(lambda number: _opened(lookup(number)))

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        is_whole = spans[:, 1] - spans[:, 0] >= HEADER_BYTES
        problems = dict.fromkeys(np.flatnonzero(~is_whole).tolist(), _TOO_SHORT)
        parts: list[Part] = []
        if not len(lines := np.flatnonzero(is_whole)):
            return parts, problems
        bodies = spans + np.array([HEADER_BYTES, 0], np.int32)
        # This view has the number that starts at each byte.
        ids = np.ndarray(len(text) - 3, ">u4", text, strides=1)[spans[lines, 0] + 1].astype(int)
        order = np.argsort(ids, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
            own, number = lines[alike], int(ids[alike[0]])
            try:
                found, bad = self._format(number).read(text, bodies.take(own, axis=0), schema)
            except BadRecord as error:
                problems |= dict.fromkeys(own.tolist(), str(error))
            else:
                parts += [part._replace(lines=own[part.lines]) for part in found]
                problems |= {int(own[at]): f"{why} (schema id {number})" for at, why in bad.items()}
        return parts, problems

    def as_json(self, message: bytes) -> bytes:
        return self._format_of(message).as_json(message[HEADER_BYTES:], self._numeric)

    def opening(self, message: bytes) -> bytes:
        """The first bytes, which all messages of one type share."""
        return message[: HEADER_BYTES + self._format_of(message).type_bytes(message[HEADER_BYTES:])]

    def columns(self, opening: bytes) -> tuple[list[tuple[str, str]], bool]:
        """The columns of a type of message with their types, and whether its text is verbatim."""
        found = self._format_of(opening)
        try:
            declared = list(islice(found.columns(opening[HEADER_BYTES:]), 2 * MAX_FEATURES))
        except (TypeError, AttributeError) as error:
            raise BadRecord(f"its schema is not valid: {error}") from None
        return [column for column in declared if column[0]], found.is_verbatim

    def _format_of(self, message: bytes) -> Format:
        if len(message) < HEADER_BYTES:
            raise BadRecord(_TOO_SHORT)
        return self._format(int.from_bytes(message[1:HEADER_BYTES]))

    def _format(self, number: int) -> Format:
        if isinstance(found := self._format_or_reason(number), str):
            raise BadRecord(f"the schema with id {number} cannot be read: {found}")
        return found


def header(number: int) -> bytes:
    return number.to_bytes(HEADER_BYTES)


def _opened(source: Source) -> Format | str:
    """A schema's reader, or why it has none. Each format's libraries are imported on first use."""
    opener: Callable[[Source], Format]
    if source.format == AVRO:
        from .avro import Avro, warm_up

        warm_up()
        opener = Avro
    elif source.format == PROTOBUF:
        from .protobuf import Protobuf as opener
    elif source.format == JSON:
        from .framed_json import FramedJson as opener
    else:
        return f"its type is {source.format!r:.40}"
    try:
        return opener(source)
    except OSError:  # such as a full disk, which is no fault of the schema
        raise
    except Exception as error:  # The parsers raise errors of many types.
        return f"{type(error).__name__}: {str(error).strip():.300}"
