"""The sheets of an XLS file."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from apodex_cli.documents.document import ENCRYPTED, Unreadable
from apodex_cli.documents.parsers.sheets import EMPTY, Cell, Sheet


def sheets(path: Path) -> list[Sheet]:
    try:
        book = xlrd.open_workbook(path, io.StringIO(), formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(ENCRYPTED) from None
        raise
    return [_Sheet(book, sheet) for sheet in book.sheets()]


class _Sheet(Sheet):
    def __init__(self, book: Any, sheet: Any) -> None:
        super().__init__(sheet.name, is_hidden=bool(sheet.visibility), last_row=sheet.nrows)
        self._book, self._sheet = book, sheet
        for top, below, left, beyond in sheet.merged_cells:
            self.merge(top, left, below - 1, beyond - 1)
        self.hidden_rows = {at + 1 for at, row in sheet.rowinfo_map.items() if row.hidden}
        self.hidden_columns = [range(at + 1, at + 2) for at, each in sheet.colinfo_map.items() if each.hidden]
        for place, note in sorted(sheet.cell_note_map.items()):
            self.comment(xlrd.cellname(*place), note.text)

    def cells(self, *, as_shown: bool) -> Iterator[tuple[int, list[Cell]]]:
        for at in range(self._sheet.nrows):
            yield at + 1, [self._cell(cell) for cell in self._sheet.row(at)]

    def _cell(self, cell: Any) -> Cell:
        if cell.ctype in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
            return EMPTY
        book, value, form, is_struck = self._book, cell.value, "", False
        # Some programs refer to styles that they do not write.
        with suppress(LookupError):
            style = book.xf_list[cell.xf_index]
            form = book.format_map[style.format_key].format_str or ""
            is_struck = bool(book.font_list[style.font_index].struck_out)
        if cell.ctype == xlrd.XL_CELL_DATE:
            with suppress(OverflowError, ValueError):
                epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
                value = from_excel(value, epoch, is_timedelta_format(form))
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code.get(value, "#N/A")
        return Cell(value, form, is_struck)
