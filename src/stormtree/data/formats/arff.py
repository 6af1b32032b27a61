"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from stormtree.data import columns
from stormtree.data.cells import MISSING, BadCell, brief, category
from stormtree.data.records import BadRecord
from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT

from .reader import MAX_COLUMNS, Chunk, Reader, split_cells
from .source import Source

_MAX_HEADER_BYTES = 32 << 20
# A quote that is never closed is a token of its own. The % in 5% starts no comment.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|(?:[^\s,{}%]++|(?<=[0-9])%(?![^\s,}]))++"""
)
_EMPTY_CELL = re.compile(rb"^\s*,|,\s*,")
_TOKEN_OR_COMMA = re.compile(f"{_TOKEN.pattern}|,")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NOT_PLAIN = [bytes([letter]) for letter in b"'\"%{}< \t"]
_KINDS = {"numeric": NUMERIC, "real": NUMERIC, "integer": NUMERIC, "string": TEXT, "date": DATE}
# Java's SimpleDateFormat in strptime's terms. A run of one letter takes the longest that fits.
_DATE_FIELDS = {
    **{"yyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z", "z": "%Z"},
}


class Arff(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._omitted: list[str] = []  # what a sparse row leaves out
        self._rules: dict[str, columns.Rule] = {}
        self._outputs: list[str] = []
        for offset, tokens in self._attributes():
            try:
                self._declare(tokens)
            except BadRecord as error:
                raise source.error(offset, str(error)) from None
        if not self._checked(self.names):
            raise source.refusal("has no @attribute")
        self.target = self._outputs[0] if len(self._outputs) == 1 else None

    def chunks(self) -> Iterator[Chunk]:
        for text, offset, share, _ in self.source.blocks():
            if offset < self._start:
                text, offset = text[self._start - offset :], self._start
            rows = self._rows(text, offset)
            if table := self._plain_columns(text):
                locator = self._locator(offset, (line for line, _ in rows))
                yield self._converted(Chunk(table, len(table[self.names[0]]), share, locator))
            else:
                yield from map(self._converted, self._chunks_of(rows, offset, share))

    def _attributes(self) -> list[tuple[int, list[str]]]:
        """Each declaration's offset and tokens. Also finds where the rows start."""
        found: list[tuple[int, list[str]]] = []
        for text, offset, _, _ in self.source.blocks():
            for line in text.splitlines(keepends=True):
                is_comment = line.lstrip().startswith(b"#")
                tokens = [] if is_comment else self._tokens(line, offset, _TOKEN_OR_COMMA)
                keyword = tokens[0].lower() if tokens else ""
                if keyword == "@data":
                    self._start = offset + line.lower().index(b"@data") + len(keyword)
                    return found
                if keyword == "@attribute":
                    found.append((offset, tokens[1:]))
                elif keyword in ("@output", "@outputs"):  # KEEL names the target.
                    self._outputs = _between_commas(tokens[1:])
                elif found and keyword not in ("@input", "@inputs"):
                    found[-1][1].extend(tokens)
                offset += len(line)
            if offset > _MAX_HEADER_BYTES or len(found) > MAX_COLUMNS:
                limits = f"{MAX_COLUMNS:,} attributes and {_MAX_HEADER_BYTES >> 20} MB"
                raise self.source.refusal(f"has no @data within {limits}")
        raise self.source.refusal("has no @data line")

    def _tokens(self, line: bytes, offset: int, token: re.Pattern[str] = _TOKEN) -> list[str]:
        """As in Weka, a comma is white space, unless `token` matches it."""
        if line.lstrip().startswith(b"%"):  # Old files have comments in other encodings.
            return []
        tokens = token.findall(self.source.decode(line, offset))
        return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens

    def _declare(self, tokens: list[str]) -> None:
        if len(tokens) < 2:
            raise BadRecord("an @attribute needs a name and a type")
        # Weka wants quotes around a name or a value with spaces, but other programs do not.
        typed = (at for at in range(1, len(tokens)) if tokens[at] == "{" or _kind(tokens[at]))
        at = next(typed, 1)
        while (
            tokens[at] != "{"
            and tokens[at + 1 :]
            and (tokens[at + 1] == "{" or _kind(tokens[at + 1]))
        ):
            at += 1  # as in `birth date date`
        name, word = " ".join(map(_value, tokens[:at])).strip(), tokens[at].lower()
        details = tokens[at + 1 :]
        if word == "{":
            if details[-1:] != ["}"]:
                raise BadRecord(f"the values of {name!r} do not end with }}")
            listed = details[:-1]
            values = [_value(token) for token in listed if token != ","]
            values = _between_commas(listed) + values if "," in listed else values
            self._rules[name] = partial(_declared_value, set(columns.mapped(category, values)[0]))
            self.declared[name], omitted = CATEGORICAL, next(iter(values), "?")
            if any(value in MISSING for value in values if value not in ("", "?")):
                self.verbatim.add(name)
        elif word == "unknown" or (details[:1] == [","] and not _kind(word)):  # by openSMILE
            self.declared[name], omitted = CATEGORICAL, "?"
        elif kind := _kind(word):
            if kind == DATE and details:
                self._rules[name] = partial(
                    _date, _strptime_format(", ".join(_between_commas(details)))
                )
            self.declared[name], omitted = kind, "0" if kind == NUMERIC else "?"
        else:
            raise BadRecord(f"{name!r} has the type {brief(word)}, which is not supported")
        self.names.append(name)
        self._omitted.append(omitted)

    def _plain_columns(self, text: bytes) -> dict[str, Any] | None:
        """Arrow reads rows that hold only commas and bare values."""
        if any(letter in text for letter in _NOT_PLAIN):
            return None
        width, spare = len(self.names), text.rstrip().endswith(b",")  # MOA ends a row with a comma.
        if not (cells := split_cells(text, width + spare, ",", quotes=False)):
            return None
        import pyarrow.compute as pc

        lengths = [pc.min_max(pc.binary_length(column)).as_py() for column in cells]
        if not all(found["min"] for found in lengths[:width]) or (spare and lengths[-1]["max"]):
            return None
        return dict(zip(self.names, cells, strict=False))

    def _rows(self, text: bytes, offset: int) -> Iterator[tuple[int, list[str]]]:
        place = offset
        for number, line in enumerate(text.splitlines(keepends=True)):
            try:
                if tokens := self._tokens(line, place):
                    yield number, self._row(tokens, line, place)
            except BadRecord as error:
                raise self.source.error(offset, str(error), number) from None
            place += len(line)

    def _row(self, tokens: list[str], line: bytes, offset: int) -> list[str]:
        if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
            if tokens[-2] not in ("1", "1.0"):
                raise BadRecord("a row has a weight, which only Python's sample_weight can give")
            tokens = tokens[:-3]
        if tokens[0] != "{":
            cells = list(map(_value, tokens))
            if len(cells) != len(self.names) or _EMPTY_CELL.search(line):
                tokens = self._tokens(line, offset, _TOKEN_OR_COMMA)
                if len(spaced := _between_commas(tokens)) == len(self.names):
                    return spaced
            if len(cells) != len(self.names):
                raise BadRecord(f"{len(cells)} cells, but the header has {len(self.names)}")
            return cells
        if tokens[-1] != "}" or len(tokens) % 2:
            raise BadRecord("a sparse row is pairs of an index and a value, in { and }")
        cells, places = self._omitted.copy(), tokens[1:-1:2]
        for place, token in zip(places, tokens[2:-1:2], strict=True):
            if not (place.isdecimal() and len(place) < 10 and int(place) < len(cells)):
                raise BadRecord(f"{brief(place)} is not an index from 0 to {len(cells) - 1}")
            cells[int(place)] = _value(token)
        if len(set(map(int, places))) < len(places):
            raise BadRecord("a sparse row has an index twice")
        return cells

    def _converted(self, chunk: Chunk) -> Chunk:
        for name in self.verbatim:
            chunk.columns[name] = columns.without({"?"}, chunk.columns[name])
        for name, rule in self._rules.items():
            if self.declared[name] == DATE:
                chunk.columns[name], problems = columns.mapped(rule, chunk.columns[name])
            else:
                problems = columns.problems_under(rule, chunk.columns[name])
            if problems:
                row = min(problems)
                raise self.error(chunk, row, f"column {name!r}: {problems[row]}")
        return chunk


def _kind(word: str) -> str | None:
    return _KINDS.get(word.lower().partition("[")[0])  # A range may follow the type.


def _between_commas(tokens: list[str]) -> list[str]:
    """The values, if only commas part them. A comma may end the last."""
    values: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            values.append([])
        else:
            values[-1].append(_value(token))
    return list(map(" ".join, values if values[-1] else values[:-1]))


def _value(token: str) -> str:
    if token[0] not in "'\"{}":
        return "?" if token == "<null>" else token  # KEEL's missing value
    if len(token) == 1:
        raise BadRecord(f"a stray {token}")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _declared_value(declared: set[str | None], cell: str) -> None:
    if (key := category(cell)) is not None and key not in declared:
        raise BadCell(f"{brief(cell)} is not among the values that the header declares")


def _strptime_format(pattern: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if not found[2]:
            return (found[1] or found[0]).replace("%", "%%")
        for letters, directive in _DATE_FIELDS.items():
            if found[0].startswith(letters):
                return directive
        raise BadRecord(f"{found[0]!r} in a date's pattern is not supported")

    return re.sub(r"'([^']+)'|([A-Za-z])\2*|%", translate, pattern)


def _date(form: str, cell: str) -> str | None:
    try:
        return None if cell in ("", "?") else datetime.strptime(cell, form).isoformat()
    except ValueError, re.error:
        raise BadCell(f"{brief(cell)} does not fit the date's pattern") from None
