"""A message's key as the id of a row or a label that has none of its own."""

from contextlib import suppress
from typing import Any

import numpy as np

from stormtree.data import records
from stormtree.data.cells import MAX_TEXT
from stormtree.data.lines import MAGIC_BYTE
from stormtree.data.message_columns import Messages
from stormtree.data.messages import Decoder, Parsed


def take_ids_from_keys(
    parsed: Parsed, messages: Messages, name: str, decoder: Decoder | None
) -> np.ndarray:
    """Fill in `parsed.ids`, and mark the rows that got one. A key cannot name several rows."""
    owners, taken = parsed.places[:, 0], np.zeros(len(parsed.places), bool)
    if (messages.keys.sizes <= 0).all() or None not in parsed.ids:
        return taken
    lines = np.bincount(parsed.lines.places[:, 0], minlength=messages.size)
    usable = ((lines == 1) & (messages.keys.sizes > 0))[owners]
    rows = [row for row in np.flatnonzero(usable).tolist() if parsed.ids[row] is None]
    for row, key in zip(rows, messages.keys.items(owners[rows]), strict=True):
        found = _id_in(key or b"", name, decoder)
        if type(found) is not str or len(found) <= MAX_TEXT:
            parsed.ids[row], taken[row] = found, True
    return taken


def _id_in(key: bytes, name: str, decoder: Decoder | None) -> Any:
    with suppress(ValueError):
        text = decoder.as_json(key) if decoder and key[0] == MAGIC_BYTE else key
        if text is not key or key[:1] in b'{"':
            (value,) = records.loads(b"[%b]" % text)
            if type(value) is dict:  # Kafka Connect's keys are records of the key's columns.
                value = value.get(name, *value.values()) if len(value) == 1 else value.get(name)
            if type(value) in (str, int, float):
                return value
        if (plain := text.decode()).isprintable():
            return plain
    # Java's serializers write an integer as four or eight bytes.
    return int.from_bytes(key, signed=True) if len(key) in (4, 8) else key.hex()
