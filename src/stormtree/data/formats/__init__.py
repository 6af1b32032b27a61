"""One reader for each format of file. A file's content says which, and never its name."""

import re

from stormtree.base.errors import StormtreeError

from .arff import Arff
from .delimited import Delimited
from .json_lines import JsonLines
from .options import ReadOptions
from .parquet import Parquet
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


def open_reader(source: Source, options: ReadOptions) -> Reader:
    start = source.start()
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise StormtreeError(f"{source.name} is {what}")
    if start.startswith(b"PAR1\x15"):
        return Parquet(source, options)
    opening = next((block.text for block in source.blocks() if not block.text.isspace()), b"")
    if not opening:
        raise StormtreeError(f"{source.name} is empty")
    if _JSON_ARRAY.match(opening):
        raise StormtreeError(
            f"{source.name} is one JSON array. Write an object a line, as `jq -c '.[]'` does"
        )
    if opening.lstrip().startswith(b"{"):
        return JsonLines(source, options)
    return Arff(source, options) if _ARFF.match(opening) else Delimited(source, options)
