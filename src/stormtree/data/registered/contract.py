"""What the readers of Avro, Protobuf and framed JSON have in common."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from stormtree.data.columns import Problems
from stormtree.data.messages import Part
from stormtree.data.schema import Schema

AVRO, PROTOBUF, JSON = "AVRO", "PROTOBUF", "JSON"
# A few bytes can stand for a very long list, so a message's lists and maps have a limit.
MAX_ITEMS = 1_000_000
TOO_MANY_ITEMS = f"its lists and maps have more than {MAX_ITEMS:,} items"
# Beside a column's own types, a registered schema may declare these.
LIST, OBJECT, UNCLEAR = "list", "object", "unclear"

type Declared = Iterator[tuple[str, str]]  # each column's dotted name, and its type


class Source(NamedTuple):
    """A schema as the registry has it."""

    format: str
    text: str
    # Every schema that it refers to, directly or not, by name. Each comes after those it needs.
    references: Mapping[str, str] = {}


class Format(Protocol):
    """Reads the bodies of one registered schema's messages. Making one may raise an error."""

    is_verbatim: bool = True  # Text such as NA is a value, and not a missing one.

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        """Each span of the text is a body. It is in one of the parts, or has a problem."""

    def as_json(self, body: bytes, numeric: Collection[str]) -> bytes:
        """A time is ISO 8601, or a number in the `numeric` columns. Raises BadRecord."""

    def type_bytes(self, body: bytes) -> int:
        """How many of the body's first bytes choose among the schema's types of message."""
        return 0

    def columns(self, body: bytes) -> Declared:
        """Those of the type that the body's first bytes choose, or else of the first type."""


def dotted(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name
