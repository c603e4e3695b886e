"""The sheets of an XLSB file. The library gives values, and the rest is in the records of [MS-XLSB]."""

import struct
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import chain, dropwhile
from pathlib import Path

from openpyxl.packaging.relationship import get_dependents
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import get_column_letter
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from apodex_cli.documents.parsers.sheets import Cell, Sheet
from apodex_cli.documents.parsers.xlsx import comment_parts

_ROW, _FONT, _FORMAT, _STYLE, _COLUMNS, _SHEET = 0, 43, 44, 47, 60, 156
_CELL_STYLES, _COMMENT, _COMMENT_TEXT = 617, 635, 637
_CELLS = {*range(2, 12), 62}
_STRUCK_FONT, _HIDDEN_ROW, _HIDDEN_COLUMNS = 0x08, 0x10, 0x01
_PLAIN = "General", False

Style = tuple[str, bool]
"""The number format, and whether the text is struck."""


def sheets(path: Path) -> list[Sheet]:
    with path.open("rb") as file, zipfile.ZipFile(path) as archive:
        book, styles = CalamineWorkbook.from_filelike(file), _styles(archive)
        targets = {each.Id: each.target for each in get_dependents(archive, "xl/_rels/workbook.bin.rels")}
        links = [_string(data, 8) for kind, data in _records(archive, "xl/workbook.bin") if kind == _SHEET]
        found: list[Sheet] = []
        for about, link in zip(book.sheets_metadata, links, strict=True):
            if about.typ == SheetTypeEnum.WorkSheet:
                values = book.get_sheet_by_name(about.name, load_merged_cells=True)
                sheet = _Sheet(values, about.visible != SheetVisibleEnum.Visible)
                sheet.add_layout(archive, targets[link], styles)
                found.append(sheet)
    return found


class _Sheet(Sheet):
    def __init__(self, values: CalamineSheet, is_hidden: bool) -> None:
        super().__init__(values.name, is_hidden=is_hidden, last_row=values.end[0] + 1 if values.end else 0)
        self._values = values
        self._styles: dict[tuple[int, int], Style] = {}
        for first, last in values.merged_cell_ranges:
            self.merge(*first, *last)

    def add_layout(self, archive: zipfile.ZipFile, part: str, styles: dict[int, Style]) -> None:
        parts = [part, *comment_parts(archive, part)]
        row, place = 0, ""
        for kind, data in chain.from_iterable(_records(archive, each) for each in parts):
            if kind in _CELLS:
                column, style = struct.unpack_from("<II", data)
                if style := style & 0xFFFFFF:
                    self._styles[row, column] = styles.get(style, _PLAIN)
            elif kind == _ROW:
                (row,) = struct.unpack_from("<I", data)
                self.hidden_rows.update([row + 1] if data[11] & _HIDDEN_ROW else ())
            elif kind == _COLUMNS and data[16] & _HIDDEN_COLUMNS:
                first, last = struct.unpack_from("<II", data)
                self.hidden_columns.append(range(first + 1, last + 2))
            elif kind == _COMMENT:
                top, _, left = struct.unpack_from("<III", data, 4)
                place = f"{get_column_letter(left + 1)}{top + 1}"
            elif kind == _COMMENT_TEXT:
                self.comment(place, _string(data, 1))

    def cells(self, *, as_shown: bool) -> Iterator[tuple[int, list[Cell]]]:
        rows: Sequence[Sequence[object]] = self._values.to_python(skip_empty_area=False, preserve_errors=True)
        for row, values in enumerate(rows):
            styles = (self._styles.get((row, column), _PLAIN) for column in range(len(values)))
            yield row + 1, [Cell(_value(value), *style) for value, style in zip(values, styles, strict=True)]


def _value(value: object) -> object:
    if type(value) is date:
        return datetime.combine(value, time())
    return value.value if isinstance(value, CellError) else value


def _styles(archive: zipfile.ZipFile) -> dict[int, Style]:
    records = list(_records(archive, "xl/styles.bin")) if "xl/styles.bin" in archive.namelist() else []
    struck = dict(enumerate(bool(data[2] & _STRUCK_FONT) for kind, data in records if kind == _FONT))
    own = {struct.unpack_from("<H", data)[0]: _string(data, 2) for kind, data in records if kind == _FORMAT}
    forms, later = {**BUILTIN_FORMATS, **own}, dropwhile(lambda record: record[0] != _CELL_STYLES, records)
    pairs = (struct.unpack_from("<HH", data, 2) for kind, data in later if kind == _STYLE)
    return dict(enumerate((forms.get(form, ""), struck.get(font, False)) for form, font in pairs))


def _records(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[int, bytes]]:
    data, at = archive.read(part), 0

    def number() -> int:
        nonlocal at
        at += 1
        return byte if (byte := data[at - 1]) < 0x80 else byte - 0x80 + (number() << 7)

    while at < len(data):
        kind, size = number(), number()
        at += size
        yield kind, data[at - size : at]


def _string(data: bytes, at: int) -> str:
    (length,) = struct.unpack_from("<I", data, at)
    return data[at + 4 : at + 4 + 2 * length].decode("utf-16-le", "replace")
