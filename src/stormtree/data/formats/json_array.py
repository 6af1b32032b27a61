"""One JSON array of objects, or objects that each span lines, read without loading them all."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from .json_lines import JsonLines, Lines
from .source import MAX_ROW_BYTES

# It only finds where an object ends, so it need not convert numbers.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len)
_GAP = re.compile(r"[\s,]*")
_ADVICE = "If the rows are a list in it, take that out, as `jq .data` does"


class JsonArray(JsonLines):
    """Arrays may follow one another, as the pages of an API do."""

    def _lines(self) -> Iterator[Lines]:
        text, line, in_array, skip = "", 1, False, self.options.skip or 0
        for piece, share in chain(self.source.pieces(), [("", 1.0)]):
            text, at, counted, found = text + piece, 0, 0, []
            while line <= skip and "\n" in text:
                text, line = text.partition("\n")[2], line + 1
            while (at := _after_gap(text, at)) < len(text):
                if text[at] == "[]"[in_array]:
                    at, in_array = at + 1, not in_array
                    continue
                line, counted = line + text.count("\n", counted, at), at
                try:
                    end = _DECODER.raw_decode(text, at)[1]
                except RecursionError:
                    raise self.source.error(0, "the nesting is too deep", line - 1) from None
                except json.JSONDecodeError as error:
                    # What the end of a piece cuts is a text, or else only a few letters.
                    is_cut = error.msg.startswith("Unterminated") or error.pos > len(text) - 20
                    if piece and is_cut and len(text) - at <= MAX_ROW_BYTES:
                        break
                    cause = f"invalid JSON: {error.msg}, near {text[error.pos :][:30]!r}"
                    if piece and is_cut:
                        cause = f"an object is longer than {MAX_ROW_BYTES >> 20} MB. {_ADVICE}"
                    else:
                        line += text.count("\n", at, error.pos)
                    raise self._error(line, cause) from None
                found.append((line, text[at:end].encode()))
                at = end
            text, line = text[at:], line + text.count("\n", counted, at)
            yield Lines([(n - 1, row) for n, row in found], 0, share)
        if in_array:
            raise self._error(line, "the array has no closing ], so the file may be cut short")

    def _error(self, line: int, cause: str) -> Exception:
        hint = ". If it is not part of the table, give --read skip=1" * (
            line == 1 and not self.names
        )
        return self.source.error(0, cause + hint, line - 1)


def _after_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at
