"""Where a CSV's table starts, what separates its cells, and whether it has a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

from stormtree.data import dates, kinds, numerals
from stormtree.data.cells import is_no_value

from .options import ReadOptions
from .source import MAX_ROW_BYTES

# The first wins a tie. Commas come last, as they are also found inside numbers.
_DELIMITERS = "\t;|,"
_ROWS, _COLUMNS, _TITLE_ROWS = 500, 40, 50
_EXCEL_HINT = re.compile(r'"?sep=([ -!#-~\t])"?\s*')

# R's write.table quotes the names and, by default, puts spaces between.
_R_HEADER = re.compile(r'"[^"]+"(?: "[^"]+")+\s*')
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+")


class FirstRow(Enum):
    HEADER = auto()
    ASSUMED_HEADER = auto()  # nothing speaks for or against it
    DATA = auto()
    UNCLEAR = auto()


class _Row(NamedTuple):
    start: int  # lines before it
    stop: int
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    first: list[str]  # the table's first row, with an empty cell for each spare separator
    role: FirstRow
    filled: set[int]  # the columns that have shown a value
    lines_above: int
    start: int  # the byte offset of the first row
    stop: int  # the byte offset after it
    has_row_names: bool  # in a first column that the header leaves out
    has_escapes: bool  # Is a quote in a cell written \", as by R's write.table and Spark?


def csv_reader(lines: Iterable[str], delimiter: str, quotes: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_BYTES))
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True)


def find_layout(opening: str, options: ReadOptions) -> Layout | None:
    """None if the opening of the file holds no row."""
    lines = list(islice(io.StringIO(opening, newline=""), (options.skip or 0) + 4 * _ROWS))
    hint = _EXCEL_HINT.fullmatch(lines[0])
    skip = max(options.skip or 0, bool(hint))
    candidates = options.delimiter or (hint[1] if hint else _DELIMITERS)
    from_r = len(candidates) > 1 and bool(_R_HEADER.fullmatch("".join(lines[skip : skip + 1])))
    candidates = " " if from_r else candidates
    if escapes := options.quotes and (from_r or _has_escapes(opening, candidates)):
        lines = [line.replace('\\"', '""') for line in lines]
    # Few lines are enough to tell the delimiter, and a wrong one can make much work.
    rows_by = partial(_rows, lines, skip, quotes=options.quotes)
    fits = {mark: _width(list(islice(rows_by(mark), 100)))[1] for mark in candidates}
    delimiter = max(fits, key=fits.__getitem__) if any(fits.values()) else candidates[-1]
    if len(candidates) > 1 and not any(fits.values()):
        widths = {len(row.cells) for row in islice(rows_by(" "), 1, 100)}
        delimiter = " " if len(widths) == 1 and min(widths) > 2 else delimiter
    if not (rows := list(islice(rows_by(delimiter), _ROWS))):
        return None
    width = _width(rows)[0]
    if options.skip is None:
        rows = rows[_title_rows(rows, width, options.header) :]
    if row_names := options.header is not False and _has_row_names(rows, width):
        rows[0] = rows[0]._replace(cells=["", *rows[0].cells])
    (start, stop, first), filled = rows[0], _filled(rows[1:], width)
    if max(filled, default=0) < len(first):
        first = first + [""] * (width - len(first))
    filled &= set(range(len(first)))
    role = {True: FirstRow.HEADER, False: FirstRow.DATA, None: None}[options.header]
    before, through = (len("".join(lines[:count]).encode()) for count in (start, stop))
    if options.quotes and row_names and lines[start].startswith('"') and '\\"' not in opening:
        escapes = True  # R wrote it, and may show an escape only further down.
    role = role or _role(rows)
    return Layout(delimiter, first, role, filled, start, before, through, row_names, escapes)


def _has_escapes(opening: str, delimiters: str) -> bool:
    """Does a quoted cell go on after \\", which would otherwise have ended it?"""
    edge = re.escape(delimiters) + r"\r\n"
    return '\\"' in opening and bool(re.search(rf'[{edge}]"[^"\r\n]*\\"[^" {edge}]', opening))


def _has_row_names(rows: list[_Row], width: int) -> bool:
    """Does the header lack one name, above a first column that tells the rows apart?"""
    first = rows[0].cells
    named = max(place for place, name in enumerate(first, 1) if name)  # without spare separators
    if named < 2 or len(first) != width - 1 or max(_filled(rows, width), default=0) != named:
        return False
    names = [row.cells[0] for row in rows if len(row.cells) == width]
    header = rows[0]._replace(cells=["", *first])
    return (
        len(set(names)) == len(names)
        and (len(names) > 1 or names[0] in ("0", "1"))
        and 2 * sum(bool(_FRACTION.fullmatch(name)) for name in names) < len(names)
        and _role([header, *rows[1:]]) is not FirstRow.DATA
    )


def _rows(lines: list[str], skip: int, delimiter: str, quotes: bool) -> Iterator[_Row]:
    reader, start = csv_reader(lines[skip:], delimiter, quotes), skip
    for cells in reader:
        if any(map(str.strip, cells)):
            yield _Row(start, skip + reader.line_num, list(map(str.strip, cells)))
        start = skip + reader.line_num


def _width(rows: list[_Row]) -> tuple[int, int]:
    """The usual number of cells, and how many rows have it."""
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _filled(rows: list[_Row], width: int) -> set[int]:
    table = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    return {place for place, cells in enumerate(table) if any(cells)}


def _title_rows(rows: list[_Row], width: int, header: bool | None) -> int:
    """How many rows are above the table. If no header follows them, only comments count."""
    filled = _filled(rows, width) - {0}  # An index column has no name.
    for count, (_, _, cells) in enumerate(rows[:_TITLE_ROWS]):
        complete = max(filled, default=0) < len(cells) <= width and all(cells[i] for i in filled)
        if complete and not cells[0].startswith("#"):
            if count and header is not False and _role(rows[count:]) is FirstRow.HEADER:
                return count
            break
        if len(cells) == width and sum(map(_is_value, cells)) > (width > 2):
            break
    comments = (row.cells[0].startswith("#") and len(row.cells) != width for row in rows)
    return next((count for count, comment in enumerate(comments) if not comment), 0)


def _role(rows: list[_Row]) -> FirstRow:
    """Tell a header from data by comparing each cell of the first row with those below it."""
    first = rows[0].cells
    below = [cells for _, _, cells in rows if len(cells) >= len(first) and cells != first]
    if not below:
        return FirstRow.DATA if any(map(_is_value, first)) else FirstRow.ASSUMED_HEADER
    # Count words above numbers or dates, words absent from their column, and words found in it.
    labels = novel = recurring = 0
    values, values_recur = [], True
    for place in sorted({*range(min(len(first), _COLUMNS)), len(first) - 1}):
        cell, counts = first[place], Counter(cells[place] for cells in below)
        column = {text: count for text, count in counts.items() if not is_no_value(text)}
        some = list(islice(column, 20))
        typed = 2 * sum(map(_is_value, some)) > len(some)
        if cell and cell in counts and not (typed and _is_value(cell)):
            recurring += 1
        elif not column or is_no_value(cell):
            continue
        elif typed and _is_value(cell):
            values.append(cell)
            values_recur &= cell in counts
        elif typed:
            labels += 1
        else:
            novel += 2 * len(column) <= sum(column.values())
    for_data, for_header = len(values) + recurring, labels + novel
    if not values and (labels or novel > 2 * recurring):
        return FirstRow.HEADER
    if not for_data:
        return FirstRow.ASSUMED_HEADER
    if not recurring:
        rising = _rise_like_names(values)
        numbered = values[:3] == ["0", "1", "2"] or (novel and values[:2] == ["0", "1"])
        counts_columns = rising and numbered and not values_recur
        if counts_columns or (labels and (rising or for_header > len(values))):
            return FirstRow.HEADER
        if rising:
            return FirstRow.UNCLEAR
    is_data = not labels and for_data > 3 * novel and for_data >= min(len(first), 2)
    return FirstRow.DATA if is_data else FirstRow.UNCLEAR


def _rise_like_names(values: Sequence[str]) -> bool:
    """Do the values ascend, as years or wavelengths in a header do?"""
    if len(values) < 2 or (len(values) < 5 and not all(map(str.isdigit, values))):
        return False
    keys: Any = map(float, values) if kinds.are_plain_numbers(values) else values
    return all(a < b for a, b in pairwise(keys))


def _is_value(cell: str) -> bool:
    return bool(kinds.looks_numeric(cell) or numerals.numeral(cell) or dates.candidates(cell))
