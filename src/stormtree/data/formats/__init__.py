"""A reader for each file format. A file's content decides its format, and never its name."""

import re
from collections.abc import Mapping
from pathlib import Path

from .arff import Arff
from .delimited import Delimited
from .json_lines import JsonLines
from .options import ReadOptions
from .parquet import Parquet
from .reader import Chunk as Chunk
from .reader import Reader
from .source import Source

_ARFF = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_JSON_ARRAY = re.compile(rb"\s*\[\s*[{\[]")
_REFUSED = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it",
    b"stormtree\n\0": "a model, where data is wanted",
}


def open_reader(path: str | Path, options: Mapping[str, str]) -> Reader:
    source = Source(path, ReadOptions.parse(options))
    start = source.start()
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise source.refusal(f"is {what}")
    if start.startswith(b"PAR1\x15"):
        return Parquet(source)
    opening = next((block.text for block in source.blocks() if not block.text.isspace()), b"")
    if not opening:
        raise source.refusal("is empty")
    if _JSON_ARRAY.match(opening):
        raise source.refusal("is one JSON array. Write an object a line, as `jq -c '.[]'` does")
    if opening.lstrip().startswith(b"{"):
        return JsonLines(source)
    return Arff(source) if _ARFF.match(opening) else Delimited(source)
