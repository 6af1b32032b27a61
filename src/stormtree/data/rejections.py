"""A rejected row as it was sent, so that it can be mended and sent again."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .lines import MAGIC_BYTE, Lines
from .message_columns import QUOTED_BYTES, Messages, slices
from .messages import Decoder, Rejection
from .records import BadRecord

# A `Rejection`, and the fields that quote its row and its key
Quoted = tuple[int, int, str, dict[str, Any]]


def quoted(
    rejections: Sequence[Rejection], messages: Messages, lines: Lines, decoder: Decoder | None
) -> list[Quoted]:
    if not rejections:
        return []
    owners = [message for message, *_ in rejections]
    spans = messages.values.spans()[owners]  # An empty or refused message has no lines.
    numbers = lines.places[:, 0].astype(int) << 32 | lines.places[:, 1]
    wanted = [message << 32 | line for message, line, _ in rejections]
    for at, line in enumerate(numbers.searchsorted(wanted).tolist()):
        if line < len(numbers) and numbers[line] == wanted[at]:
            spans[at] = lines.spans[line]
    rows, keys = slices(messages.values.data, spans), messages.keys.items(owners)
    return [
        (*rejection, _fields("row", row, decoder) | _fields("key", key, decoder))
        for rejection, row, key in zip(rejections, rows, keys, strict=True)
    ]


def _fields(name: str, sent: bytes | None, decoder: Decoder | None) -> dict[str, Any]:
    if sent is None:
        return {}
    if decoder and sent and sent[0] == MAGIC_BYTE:
        with suppress(BadRecord):
            sent = decoder.as_json(sent)
    start = sent[:QUOTED_BYTES]
    fields: dict[str, Any] = {name: start.decode(errors="replace")}
    if len(start) < len(sent):
        fields[f"{name}_truncated"] = True
    elif fields[name].encode() != start:
        fields[f"{name}_base64"] = b64encode(start).decode()
    return fields
