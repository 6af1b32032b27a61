"""LIBSVM's sparse rows: a label, then INDEX:VALUE for each value that is not 0.

scikit-learn's loader is not on the workers, names no line, and takes the whole file at once.
"""

import re
from collections.abc import Iterator

import numpy as np

from stormtree.data.cells import brief
from stormtree.data.schema import MAX_FEATURES, NUMERIC, Schema

from .reader import Chunk, Reader
from .source import Block, Source

LABEL = "label"
_CHUNK_CELLS = 4_000_000
_NUMBER = rb"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+|(?i:nan|inf(?:inity)?+))"
_PAIR = rb"\d{1,15}+:" + _NUMBER
_ROW = re.compile(
    rb"\s*+(?:([^\s:,]++)(?=\s|$))?+(?:\s*qid:\S++)?+((?:\s*+%s(?=\s|$))*+)\s*" % _PAIR
)
_LONE = re.compile(_NUMBER)
_FEATURE = re.compile(r"f(0|[1-9][0-9]*)")


class Libsvm(Reader):
    """Index 7 is the column f7, as in XGBoost, so it does not matter where the indices start."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._seen = np.empty(0, np.int64)
        for block in source.blocks():
            self._seen = np.union1d(self._seen, self._parsed(block)[3])
            if len(self._seen) > MAX_FEATURES:
                raise source.refusal(f"has more than {MAX_FEATURES:,} distinct indices")
        # A column of zeros is never written, but the same table in another format has it.
        last = self._seen.max(initial=0)
        self._set_columns(np.arange(1, last + 1 if last < MAX_FEATURES else 0))

    def expect(self, schema: Schema) -> None:
        """A model's column that this file never names is 0 in every row."""
        known = [int(found[1]) for found in map(_FEATURE.fullmatch, schema.known) if found]
        if 0 in self._seen and min(known, default=0) == 1:
            raise self.source.refusal("counts its indices from 0, but the model counts from 1")
        self._set_columns(np.array(known, np.int64))

    def chunks(self) -> Iterator[Chunk]:
        indices, names = self._indices, self.names
        step = _CHUNK_CELLS // len(names)
        for block in self.source.blocks():
            lines, labels, rows, found, values = self._parsed(block)
            places = np.searchsorted(indices, found)
            for start in range(0, len(lines), step):
                some = labels[start : start + step]
                part = slice(*np.searchsorted(rows, [start, start + step]))
                cells = np.zeros((len(indices), len(some)))
                cells[places[part], rows[part] - start] = values[part]
                table = dict(zip(names, [*cells, some], strict=True))
                locator = self._locator(block.offset, lines[start:])
                yield Chunk(table, len(some), block.share, locator)

    def _set_columns(self, wanted: np.ndarray) -> None:
        self._indices = np.union1d(self._seen, wanted)
        self.declared = {f"f{index}": NUMERIC for index in self._indices}
        self.names = [*self.declared, LABEL]

    def _parsed(self, block: Block) -> tuple[list[int], list, np.ndarray, np.ndarray, np.ndarray]:
        """Each row's line and label, and each value's row, index and value."""
        lines, labels, pairs = [], [], []
        skip = (self.options.skip or 0) * (block.offset <= 3)
        for number, line in enumerate(block.text.splitlines()[skip:], skip):
            if not (line := line.partition(b"#")[0].strip()):
                continue
            # A lone word is a stray line, and not the label of a row of zeros.
            if not (row := _ROW.fullmatch(line)) or (line == row[1] and not _LONE.fullmatch(line)):
                raise self.source.error(block.offset, _fault(line), number)
            lines.append(number)
            labels.append(row[1] and self.source.decode(row[1], block.offset).removeprefix("+"))
            pairs.append(row[2])
        rows = np.repeat(np.arange(len(lines)), [text.count(b":") for text in pairs])
        numbers = np.array(b" ".join(pairs).replace(b":", b" ").split(), np.float64)
        indices = numbers[::2].astype(np.int64)
        same_row = np.diff(rows) == 0
        if (same_row & (np.diff(indices) <= 0)).any():
            ordered = indices[np.lexsort((indices, rows))]
            if len(twice := np.flatnonzero(same_row & (np.diff(ordered) == 0))):
                cause = f"the index {ordered[twice[0]]} comes twice"
                raise self.source.error(block.offset, cause, lines[rows[twice[0]]])
        return lines, labels, rows, indices, numbers[1::2]


def _fault(line: bytes) -> str:
    first, *rest = line.split()
    if b"," in first:
        return "a row has several labels, and a model predicts one"
    bad = next((t for t in rest if not re.fullmatch(_PAIR + rb"|qid:\S+", t)), first)
    return f"{brief(bad.decode(errors='replace'))} is not INDEX:VALUE"
