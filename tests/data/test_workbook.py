import io
from datetime import date, datetime

import openpyxl
import pytest

from reading import rows_of, written
from stormtree.base.errors import StormtreeError

TABLE = [
    ["size", "zip", "when", "y"],
    [1.234, "007", datetime(1970, 1, 1, 2), 1],
    ["#DIV/0!", 'a,\n"b"', date(1970, 1, 2), 0],
    [1e-7, None, None, 1],
]
ROWS = [
    [1.234, "007", 7_200_000, 2, "Thu", "1"],
    [None, 'a,\n"b"', 86_400_000, 0, "Fri", "0"],
    [1e-7, None, None, None, None, "1"],
]


def workbook(cells={}, **sheets):  # noqa: B006
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    for place, cell in cells.items():
        sheet[place] = cell
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_the_one_table_is_found_below_a_title_and_beside_other_sheets(tmp_path):
    titled = [[], ["Sizes in 1970"], [], *([None, None, *row] for row in TABLE)]
    file = written(tmp_path, workbook(notes=[["About"], ["this"]], hidden=TABLE, data=titled))
    assert rows_of(file) == ROWS
    assert file.reader.notes() == ["sheet 'data'", "the table from row 4"]


def test_a_sheet_is_chosen_and_its_numbers_outlast_a_decimal_comma(tmp_path):
    content = workbook(a=[["x", "y"], [1, 2]], b=TABLE)
    assert rows_of(written(tmp_path, content, {"sheet": "b", "decimal": ","})) == ROWS


REFUSED = {
    "several sheets.*sheet=NAME, one of 'a', 'b'": workbook(a=TABLE, b=TABLE),
    "row 7: column 'size': 'oops'": workbook(a=[*TABLE, TABLE[1], TABLE[1], ["oops"]]),
    "formula with no result in A2": workbook({"A2": "=1+1"}, a=TABLE),
    "Clear any cell far from": workbook({"XFD1048576": 1}, a=TABLE),
    "cannot be read as a workbook": b"\xd0\xcf\x11\xe0 and so on",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_or_unclear_workbook_is_refused(tmp_path, cause):
    with pytest.raises(StormtreeError, match=cause):
        rows_of(written(tmp_path, REFUSED[cause]))
