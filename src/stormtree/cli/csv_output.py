"""CSV on standard output, a column at a time. The csv module would take longer than predicting."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from stormtree.data.cells import spreadsheet_safe

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
# This matches cells, each after a line break, that need no quotes and are not formulas.
_ALL_PLAIN = re.compile(r'(?:\n\w[^",\r\n]*+)*+')


def text_cells(cells: Sequence[Any]) -> list[str]:
    texts = ["" if cell is None else str(cell) for cell in cells]
    joined = "\n".join(["", *texts])
    if joined.count("\n") == len(texts) and _ALL_PLAIN.fullmatch(joined):
        return texts
    return [_quoted(spreadsheet_safe(text)) for text in texts]


def number_cells(table: np.ndarray) -> list[str]:
    """Each row's numbers, with commas between."""
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].split("],[") if len(table) else []


def write_lines(columns: Iterable[Sequence[str]]) -> None:
    sys.stdout.write("\n".join([*map(",".join, zip(*columns, strict=True)), ""]))


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
