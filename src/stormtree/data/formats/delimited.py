"""CSV, TSV and the like. Arrow reads each regular block, and Python's slower reader the others."""

import io
import re
from collections.abc import Iterator

import numpy as np

from stormtree.data.schema import Schema

from .layout import FirstRow, csv_reader, find_layout
from .reader import Chunk, Reader, split_cells
from .source import MAX_ROW_BYTES, NOT_TEXT, Source, after_last_line

_OPEN_QUOTE = "a quote is not closed. If quotes are plain text here, give --read quotes=no"
_WRONG_WIDTH = (
    "Mend the line, or see whether --read skip=LINES, footer=LINES or delimiter=CHARACTER is needed"
)


class Delimited(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        text, self._origin, _, _ = next(b for b in source.blocks() if not b.text.isspace())
        opening = source.decode(text, self._origin)
        if "\0" in opening.partition("\n")[0][:8]:
            raise source.error(self._origin, NOT_TEXT)
        if (layout := find_layout(opening, self.options)) is None:
            raise source.refusal("has no rows")
        self.layout, self._first_line = layout, text[layout.start : layout.stop]
        self._name_columns(layout.role is not FirstRow.DATA)
        # `_whole_rows` matches rows up to a quote that is still open, `_valid_row` one strict row.
        mark = re.escape(layout.delimiter)
        quoted, rest = ' *+"(?:[^"]++|"")*+"', rf"[^{mark}\r\n]*+"
        cell = f'(?:{quoted}{rest}|(?! *"){rest})'
        self._whole_rows = re.compile(rf"(?:{cell}(?:{mark}{cell})*+[\r\n])*+".encode())
        cell = f'(?:{quoted} *|(?! *"){rest})'
        self._valid_row = re.compile(rf"{cell}(?:{mark}{cell})*+\s*")
        totals = rf'(?:^|[\r\n])[ "]*(?:grand )?(?:totals?|sum)[ :"]*{mark}'
        self._totals = re.compile(totals.encode(), re.IGNORECASE)

    def expect(self, schema: Schema) -> None:
        """A first row that has these names is a header, whatever it looks like."""
        if self.options.header is None and set(schema.inputs) <= set(self.layout.first):
            self._name_columns(has_header=True)

    def refuse_unclear_header(self) -> None:
        """A first row of data that is taken for the header would be lost silently."""
        gaps = [place for place in sorted(self.layout.filled) if self.names[place] in self.unnamed]
        if self.layout.role is FirstRow.UNCLEAR:
            cause = "this may be the header or a row. Give --read header=yes or --read header=no"
        elif gaps and self.has_header and self.options.header is None:
            cause = (
                f"column {gaps[0] + 1} has no name. Give --read header=yes if this is the header, "
                "or --read skip=LINES to pass over a title"
            )
        else:
            return
        raise self.source.error(self._origin + self.layout.start, cause)

    def notes(self) -> list[str]:
        found = [*self.source.notes, *["no header"] * (not self.has_header)]
        if self.layout.has_row_names:
            found.append("row names in the first column")
        if above := self.layout.lines_above:
            found.append(f"the table from {self.source.place(above + 1)}")
        return found

    def chunks(self) -> Iterator[Chunk]:
        start = self._origin + (self.layout.stop if self.has_header else self.layout.start)
        rest = b""
        for text, offset, share, is_last in self.source.blocks():
            if offset < start:
                text, offset = text[start - offset :], start
            if self.layout.has_escapes:
                text = text.replace(b'\\"', b'""')
            text, offset = rest + text, offset - len(rest)
            if is_last:
                text = self._without_footer(text, offset)
            end = regular = self._regular_rows(text)
            if end is None:
                end = found.end() if (found := self._whole_rows.match(text)) else 0
            text, rest = text[:end], text[end:]
            self._refuse_second_header(text, offset)
            width, delimiter = len(self.names), self.layout.delimiter
            by_arrow = regular and delimiter != " "  # Arrow cannot split at runs of spaces.
            if by_arrow and (cells := split_cells(text, width, delimiter, self.options.quotes)):
                locator = self._locator(offset, (line for line, _ in self._rows(text, offset)))
                table = dict(zip(self.names, cells, strict=True))
                yield Chunk(table, len(cells[0]), share, locator)
            else:
                yield from self._chunks_of(self._rows(text, offset), offset, share)
            if len(rest) > (0 if is_last else MAX_ROW_BYTES):
                raise self.source.error(offset + end, _OPEN_QUOTE)

    def _name_columns(self, has_header: bool) -> None:
        """Unnamed columns become x0, x1 and so on, except the index column in front."""
        given = self.layout.first if has_header else [""] * len(self.layout.first)
        made = {i: f"x{i}" for i, name in enumerate(given) if not name and (i or not has_header)}
        made = {place: name + "_" * (name in given) for place, name in made.items()}
        self.names = self._checked([made.get(place, name) for place, name in enumerate(given)])
        self.has_header, self.unnamed = has_header, set(made.values())
        # Only a spare separator at the end of a row may be left out.
        named = (place for place, name in enumerate(self.layout.first) if name)
        self._min_cells = 1 + max([*named, *self.layout.filled])

    def _regular_rows(self, text: bytes) -> int | None:
        """The length of the whole rows, or None if some quote is not at the edge of a cell."""
        if not self.options.quotes or b'"' not in text:
            return len(text)
        letters, is_edge = np.frombuffer(text, np.uint8), np.zeros(256, bool)
        is_edge[list(f'{self.layout.delimiter}"\r\n'.encode())] = True
        quotes = np.flatnonzero(letters == ord('"'))
        outside = letters.take(quotes[::2] - 1), letters.take(quotes[1::2] + 1)
        if not all(is_edge.take(neighbours).all() for neighbours in outside):
            return None
        end = len(text)
        while (before := np.searchsorted(quotes, end)) % 2:
            end = after_last_line(text, quotes[before - 1])
        return end

    def _rows(self, text: bytes, offset: int) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(self.source.decode(text, offset), newline="").readlines()
        reader = csv_reader(lines, self.layout.delimiter, self.options.quotes)
        width, stop = len(self.names), 0
        for cells in reader:
            start, stop = stop, reader.line_num
            # A stray quote would swallow the rows up to the next one.
            if stop > start + 1 and not self._valid_row.fullmatch("".join(lines[start:stop])):
                raise self.source.error(offset, _OPEN_QUOTE, start)
            if len(cells) == width:
                yield start, cells
            elif not any(map(str.strip, cells)):
                continue
            elif self._min_cells <= len(cells) < width:
                yield start, cells + [""] * (width - len(cells))
            else:
                first = "header" if self.has_header else "first row"
                cause = f"{len(cells)} cells, but the {first} has {width}. {_WRONG_WIDTH}"
                raise self.source.error(offset, cause, start)

    def _refuse_second_header(self, text: bytes, offset: int) -> None:
        checked = self.has_header and self.options.header is None
        if checked and (found := text.find(b"\n" + self._first_line)) >= 0:
            cause = "the header again. Remove it or, if it is a row, give --read header=yes"
            raise self.source.error(offset + found + 1, cause)

    def _without_footer(self, text: bytes, offset: int) -> bytes:
        blank = f" \t\r\n{self.layout.delimiter}".encode()

        def last_line() -> int:
            return after_last_line(text, len(text.rstrip(blank)))

        for _ in range(self.options.footer or 0):
            text = text[: last_line()]
        if self.options.footer is None and self._totals.match(text[(last := last_line()) :]):
            cause = "this looks like totals. Give --read footer=1 to drop it, or footer=0"
            if not self._totals.search(text, 0, last):
                raise self.source.error(offset + last, cause)
        return text
