"""The cells of a workbook's sheets as text, with what their layout adds to the meaning."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.comments.comment_sheet import CommentSheet
from openpyxl.packaging.relationship import get_dependents
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.functions import fromstring

from apodex_cli.documents.document import one_line

NOT_CALCULATED = " (not calculated)"
_LITERALS = re.compile(r'"[^"]*"|\\.')
_UNIT = re.compile(r'"([^"]*)"|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|([$€£¥])')
# In its streaming mode the library passes over these.
_LAYOUT = re.compile(rb"""<(?:\w+:)?(mergeCell\b|(?:row|col)(?=\s[^>]*\bhidden=["'](?:1|true)))([^>]*)>""")
_ATTRIBUTE = re.compile(r"""(\w+)=["']([^"']*)""")
_CHUNK = 1 << 22

Row = tuple[int, list[str]]


def sheets(path: Path) -> list["Sheet"]:
    # The library gives a cell's formula or its saved result, never both.
    formulas, results = (
        openpyxl.load_workbook(path, read_only=True, data_only=saved, keep_links=False)
        for saved in (False, True)
    )
    with zipfile.ZipFile(path) as archive:
        books = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        # Programs that cannot calculate save 0 for every formula, and ask Excel to do it.
        uncalculated = any(b'fullCalcOnLoad="1"' in archive.read(name) for name in books)
        return [
            Sheet(archive, *pair, uncalculated)
            for pair in zip(formulas.worksheets, results.worksheets, strict=True)
        ]


class Sheet:
    def __init__(self, archive: zipfile.ZipFile, formulas: Any, results: Any, uncalculated: bool) -> None:
        self.title: str = formulas.title
        self.is_hidden: bool = formulas.sheet_state != "visible"
        self.last_row: int | None = formulas.max_row
        self.merges: list[CellRange] = []
        self.hidden_rows: set[int] = set()
        self.hidden_columns: list[range] = []
        self.comments = _comments(archive, formulas._worksheet_path)
        self._formulas, self._results, self._uncalculated = formulas, results, uncalculated
        for tag, found in _layout(archive, formulas._worksheet_path):
            if tag == "mergeCell":
                self.merges.append(CellRange(found["ref"]))
            elif tag == "col":
                self.hidden_columns.append(range(int(found["min"]), int(found["max"]) + 1))
            elif "r" in found:
                self.hidden_rows.add(int(found["r"]))

    def rows(self, *, as_shown: bool) -> Iterator[Row]:
        """Those that are not empty. A label that is merged down several rows stands in each of them.

        A merged quantity stands once, or it would count several times. `as_shown` adds units and strikes.
        """
        for sheet in (self._formulas, self._results):
            # Some programs state a wrong size, and the library would stop there.
            sheet.reset_dimensions()
        starting = defaultdict[int, list[CellRange]](list)
        for merge in self.merges:
            starting[merge.min_row].append(merge)
        labels: dict[int, tuple[int, str]] = {}
        saved_rows = enumerate(self._results.iter_rows(), 1)
        for number, row in enumerate(self._formulas.iter_rows(), 1):
            saved = row
            if any(cell.data_type == "f" for cell in row):
                saved = next(cells for at, cells in saved_rows if at == number)
            cells = [self._cell(cell, result, as_shown) for cell, result in zip(row, saved, strict=True)]
            for at, (last, label) in labels.items() if any(cells) else ():
                if number <= last:
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = label
            for merge in starting[number]:
                at = merge.min_col - 1
                # In the first column, a number such as a year is a label too.
                if at < len(saved) and not (isinstance(saved[at].value, int | float) and any(cells[:at])):
                    labels[at] = merge.max_row, cells[at]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells

    def headings(self, rows: Sequence[Row], at: int) -> tuple[list[str], int]:
        """Those at that index, joined with any that are merged above, and where the records start."""
        width = max(len(cells) for _, cells in rows)
        for top in (at, at - 1) if at else (at,):
            number, cells = rows[top]
            spans = [m for m in self.merges if m.min_row == number and 1 < m.max_col - m.min_col + 1 < width]
            if not spans or [each[0] for each in rows[top + 1 : top + 2]] != [number + 1]:
                continue
            upper, lower = ([*each, *[""] * (width - len(each))] for each in (cells, rows[top + 1][1]))
            if all(all(lower[m.min_col - 1 : m.max_col]) for m in spans) and (top == at or any(cells[1:])):
                for merge in spans:
                    upper[merge.min_col : merge.max_col] = [upper[merge.min_col - 1]] * (
                        merge.max_col - merge.min_col
                    )
                return [
                    " ".join(dict.fromkeys(filter(None, pair))) for pair in zip(upper, lower, strict=False)
                ], top + 2
        return rows[at][1], at + 1

    def _cell(self, cell: Any, result: Any, as_shown: bool) -> str:
        missing = (result.value is None and result.data_type != "str") or (
            self._uncalculated and result.value == 0
        )
        if cell.data_type == "f" and missing:
            return f"{getattr(cell.value, 'text', cell.value)}{NOT_CALCULATED}"
        if not (text := _value(result)) or not as_shown:
            return text
        form = result.number_format.partition(";")[0]
        # A comma after the digits shows the number in thousands, to which the unit would belong.
        if isinstance(result.value, int | float) and not re.search(r"[0#],(?![0#])", form):
            text = f"{text} {''.join(map(''.join, _UNIT.findall(form))).strip()}".rstrip()
        return f"~~{text}~~" if result.font.strike else text


def _value(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case int() | float() if "%" in _LITERALS.sub("", cell.number_format):
            return f"{value * 100:.13g}%"
        case int() if set(cell.number_format) == {"0"}:
            return str(value).zfill(len(cell.number_format))
        case float():
            return f"{value:.15g}"
    return one_line(str(value))


def _layout(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    with archive.open(part) as file:
        rest = b""
        while chunk := file.read(_CHUNK):
            whole, _, rest = (rest + chunk).rpartition(b">")
            if b"mergeCell" in whole or b"hidden=" in whole:
                for tag, attributes in _LAYOUT.findall(whole + b">"):
                    yield tag.decode(), dict(_ATTRIBUTE.findall(attributes.decode(errors="replace")))


def _comments(archive: zipfile.ZipFile, part: str) -> list[str]:
    folder, _, name = part.rpartition("/")
    if (relations := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return []
    targets = (each.target for each in get_dependents(archive, relations) if each.Type.endswith("/comments"))
    trees: Iterator[Any] = (fromstring(archive.read(target)) for target in targets)
    found: Iterator[Any] = map(CommentSheet.from_tree, trees)
    return [f"Comment on {place}: {one_line(note.text)}" for sheet in found for place, note in sheet.comments]
