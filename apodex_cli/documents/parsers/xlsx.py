"""The sheets of an XLSX file."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.comments.comment_sheet import CommentSheet
from openpyxl.packaging.relationship import get_dependents
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.functions import fromstring

from apodex_cli.documents.parsers.sheets import EMPTY, NOT_CALCULATED, Cell, Sheet

# In its streaming mode the library passes over these.
_LAYOUT = re.compile(rb"""<(?:\w+:)?(mergeCell\b|(?:row|col)(?=\s[^>]*\bhidden=["'](?:1|true)))([^>]*)>""")
_ATTRIBUTE = re.compile(r"""(\w+)=["']([^"']*)""")
_CHUNK = 1 << 22


def sheets(path: Path) -> list[Sheet]:
    # Given a path, the library would go by its suffix.
    data = path.read_bytes()
    # It gives a cell's formula or its saved result, never both.
    formulas, results = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=saved, keep_links=False)
        for saved in (False, True)
    )
    with zipfile.ZipFile(path) as archive:
        books = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        # Programs that cannot calculate save 0 for every formula, and ask Excel to do it.
        uncalculated = any(b'fullCalcOnLoad="1"' in archive.read(name) for name in books)
        return [
            _Sheet(archive, *pair, uncalculated)
            for pair in zip(formulas.worksheets, results.worksheets, strict=True)
        ]


class _Sheet(Sheet):
    def __init__(self, archive: zipfile.ZipFile, formulas: Any, results: Any, uncalculated: bool) -> None:
        super().__init__(
            formulas.title, is_hidden=formulas.sheet_state != "visible", last_row=formulas.max_row
        )
        self._formulas, self._results, self._uncalculated = formulas, results, uncalculated
        for place, note in _comments(archive, formulas._worksheet_path):
            self.comment(place, note.text)
        for tag, found in _layout(archive, formulas._worksheet_path):
            if tag == "mergeCell":
                self.merges.append(CellRange(found["ref"]))
            elif tag == "col":
                self.hidden_columns.append(range(int(found["min"]), int(found["max"]) + 1))
            elif "r" in found:
                self.hidden_rows.add(int(found["r"]))

    def cells(self, *, as_shown: bool) -> Iterator[tuple[int, list[Cell]]]:
        for sheet in (self._formulas, self._results):
            # Some programs state a wrong size, and the library would stop there.
            sheet.reset_dimensions()
        saved_rows = enumerate(self._results.iter_rows(), 1)
        for number, row in enumerate(self._formulas.iter_rows(), 1):
            saved = row
            if any(cell.data_type == "f" for cell in row):
                saved = next(cells for at, cells in saved_rows if at == number)
            yield (
                number,
                [self._cell(cell, result, as_shown) for cell, result in zip(row, saved, strict=True)],
            )

    def _cell(self, cell: Any, result: Any, as_shown: bool) -> Cell:
        missing = (result.value is None and result.data_type != "str") or (
            self._uncalculated and result.value == 0
        )
        if cell.data_type == "f" and missing:
            return Cell(f"{getattr(cell.value, 'text', cell.value)}{NOT_CALCULATED}")
        if result.value is None:
            return EMPTY
        return Cell(result.value, result.number_format, as_shown and bool(result.font.strike))


def _layout(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    with archive.open(part) as file:
        rest = b""
        while chunk := file.read(_CHUNK):
            whole, _, rest = (rest + chunk).rpartition(b">")
            if b"mergeCell" in whole or b"hidden=" in whole:
                for tag, attributes in _LAYOUT.findall(whole + b">"):
                    yield tag.decode(), dict(_ATTRIBUTE.findall(attributes.decode(errors="replace")))


def comment_parts(archive: zipfile.ZipFile, part: str) -> list[str]:
    folder, _, name = part.rpartition("/")
    if (relations := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return []
    return [each.target for each in get_dependents(archive, relations) if each.Type.endswith("/comments")]


def _comments(archive: zipfile.ZipFile, part: str) -> list[tuple[str, Any]]:
    trees: Iterator[Any] = (fromstring(archive.read(target)) for target in comment_parts(archive, part))
    found: Iterator[Any] = map(CommentSheet.from_tree, trees)
    return [comment for sheet in found for comment in sheet.comments]
