"""A reader for each file format. A file's content decides its format, and never its name."""

import re
from collections.abc import Mapping
from pathlib import Path

from .arff import Arff
from .delimited import Delimited
from .json_array import JsonArray
from .json_lines import JsonLines
from .libsvm import Libsvm
from .options import ReadOptions
from .parquet import Parquet
from .reader import Chunk as Chunk
from .reader import Reader
from .source import Source
from .workbook import Workbook

_OPENING_BYTES, _OPENING_LINES = 1 << 20, 20
_ARFF = re.compile(r"(?:\s++|[%#][^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_JSON_ARRAY = re.compile(
    r"""\s*(?:\[\s*[]{[] | \{[ \t]*[\r\n])  # an array, or an object that spans lines
    | (?:.*\n){1,20}?\s*\[\s*\{\s*"[^"](?!.*\][\t;|])  # an array below stray lines, but no cell""",
    re.VERBOSE,
)
_JSON_LINE = re.compile(r'\{\s*"[^"].*\}')
_LIBSVM_LINE = re.compile(
    r"""(?:(?:[-+]?[\w.]+(?:[eE][-+]\d+)? | \d+(?:,\d+)+)\s+)?  # the label, or several
    (?:qid:\S+\s+)? \d+:[-+\w.]+ (?:\s+\d+:\S+)* (?:\s*\#.*)?""",
    re.VERBOSE,
)
_REFUSED = {
    b"7z\xbc\xaf": "a 7z archive; unpack it",
    b"Rar!\x1a": "a RAR archive; unpack it",
    b"stormtree\n\0": "a model, where data is wanted",
}


def open_reader(path: str | Path, options: Mapping[str, str]) -> Reader:
    source = Source(path, ReadOptions.parse(options))
    start = source.start()
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise source.refusal(f"is {what}")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # Other zips are unpacked by now.
        return Workbook(source)
    if start.startswith(b"PAR1\x15"):
        return Parquet(source)
    return _text_reader(source)(source)


def _text_reader(source: Source) -> type[Reader]:
    """Most of the first lines decide, so that a stray one gets an error from the right reader."""
    opening = source.start(_OPENING_BYTES, as_text=True).decode("utf-8-sig", "replace")
    if not opening.strip() and all(block.text.isspace() for block in source.blocks()):
        raise source.refusal("is empty")
    opening = "".join(opening.splitlines(keepends=True)[source.options.skip or 0 :])
    if _ARFF.match(opening):
        return Arff
    lines = [line for line in map(str.strip, opening.splitlines()) if line and line[0] != "#"]
    lines = lines[:_OPENING_LINES]
    objects = sum(bool(_JSON_LINE.fullmatch(line)) for line in lines)
    if _JSON_ARRAY.match(opening):
        return JsonArray
    if opening.lstrip().startswith("{") or 2 * objects >= len(lines) > 0:
        return JsonLines
    # A row of zeros is only its label, and so says nothing.
    telling = [line for line in lines if not re.fullmatch(r"[-+]?[0-9.]+", line)]
    sparse = sum(bool(_LIBSVM_LINE.fullmatch(line)) and len(line.split()) > 1 for line in telling)
    return Libsvm if 2 * sparse >= len(telling) > 0 and not source.options.delimiter else Delimited
