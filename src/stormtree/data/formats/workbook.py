"""Excel and OpenDocument workbooks. A sheet is read as the CSV that it would be saved as."""

import codecs
import csv
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import date, time, timedelta
from itertools import takewhile
from typing import Any
from xml.etree import ElementTree

from .delimited import Delimited
from .layout import csv_reader
from .source import Source

# Programs write formulas without results. One whose result is empty text has t="str".
_NO_RESULT = re.compile(
    rb'<c r="(\w+)"(?:(?!t="str")[^>])*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


class Workbook(Delimited):
    def __init__(self, source: Source) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        path, mark = source.unpacked_path(), source.options.decimal or "."
        try:
            with open(path, "rb") as file:  # Given a path, calamine would go by its extension.
                sheet = _sheet(CalamineWorkbook.from_filelike(file), source)
            uncomputed = _formula_without_result(path, sheet.name)
        except (CalamineError, ElementTree.ParseError, OSError) as error:
            hint = ". Clear any cell far from the table" * ("Cell limit" in str(error))
            raise source.refusal(f"cannot be read as a workbook: {error}{hint}") from error
        if uncomputed:
            raise source.refusal(
                f"has a formula with no result in {uncomputed}. Save it from a spreadsheet"
            )
        rows = sheet.to_python()
        used = [at for at in range(sheet.width) if any(row[at] != "" for row in rows)]
        with source.replacement() as copy:
            copy.write(b"\n" * sheet.start[0])  # So that the rows keep their numbers.
            writer = csv.writer(codecs.getwriter("utf-8")(copy))
            writer.writerows([_text(row[at], mark) for at in used] for row in rows)
        source.notes.append(f"sheet {sheet.name!r}")
        source.options = replace(source.options, delimiter=",", quotes=True, encoding="utf-8")
        source.place = self._row_at
        super().__init__(source)

    def _row_at(self, line: int) -> str:
        """The sheet's row for a line of the CSV, which differ after a cell with a line break."""
        with open(self.source.path, encoding="utf-8", newline="") as file:
            rows = csv_reader(file, ",", quotes=True)
            return f"row {1 + sum(1 for _ in takewhile(lambda _: rows.line_num < line, rows))}"


def _sheet(book: Any, source: Source) -> Any:
    """The chosen sheet, or else the only visible one that has a table."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    chosen = source.options.sheet
    known = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    names = [
        entry.name
        for entry in known
        if (entry.name == chosen if chosen else entry.visible == SheetVisibleEnum.Visible)
    ]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(tables) == 1:
        return tables[0]
    if names and not tables:
        raise source.refusal(f"has nothing on the sheet {names[0]!r}")
    listed = ", ".join(repr(sheet.name) for sheet in tables or known)
    cause = "several sheets" if tables else f"no sheet {chosen!r}"
    raise source.refusal(f"has {cause}. Give --read sheet=NAME, one of {listed}")


def _formula_without_result(path: str, sheet: str) -> str | None:
    """The first such cell of an xlsx sheet. calamine would give it as empty."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = {entry.get("name"): entry for entry in entries}[sheet]
        key = {name.rpartition("}")[2]: value for name, value in entry.items()}["id"]
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = {link.get("Id"): link.attrib["Target"] for link in links}[key]
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
        if b"</f>" in xml and (found := _NO_RESULT.search(xml)):
            return found[1].decode()
    return None


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(milliseconds=1)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
