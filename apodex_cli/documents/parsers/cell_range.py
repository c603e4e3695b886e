"""A rectangle of a workbook's cells, wherever in the sheet it lies."""

from itertools import takewhile
from pathlib import Path

from openpyxl.utils import get_column_letter, range_boundaries

from apodex_cli.documents.document import Document, Unreadable
from apodex_cli.documents.parsers.sheets import Sheet
from apodex_cli.documents.parsers.workbook import MOST_CELLS, row_line, sheets


def parse(path: Path, wanted: str) -> Document:
    title, _, area = wanted.strip().rpartition("!")
    try:
        left, top, right, bottom = range_boundaries(area.replace(" ", ""))
    except ValueError:
        left = top = right = bottom = None
    if not (left or top):
        raise Unreadable(f"has no cells {area!r}. Give cell_range like Sheet1!A3:D15.")
    left, right = sorted((left, right)) if left and right else (1, None)
    top, bottom = sorted((top, bottom)) if top and bottom else (1, None)
    sheet, lines, size = _named(sheets(path), title), [], 0
    for number, cells in takewhile(lambda row: not bottom or row[0] <= bottom, sheet.rows(as_shown=True)):
        if number >= top and any(shown := cells[left - 1 : right]):
            lines.append(row_line(sheet, number, shown))
            if (size := size + len(shown)) > MOST_CELLS:
                break
    document = Document(f"workbook, cells {area.upper()}", cut=size > MOST_CELLS)
    detail = f"from column {get_column_letter(left)}" if lines else "these cells are empty"
    document.add(f'sheet "{sheet.title}"', lines, detail=detail)
    return document


def _named(found: list[Sheet], title: str) -> Sheet:
    if title.startswith("'") and title.endswith("'"):
        title = title[1:-1].replace("''", "'")
    matches = [sheet for sheet in found if not title or sheet.title.casefold() == title.casefold()]
    if len(matches) != 1:
        titles = ", ".join(f'"{sheet.title}"' for sheet in found)
        raise Unreadable(f"has the sheets {titles}. Name one of them in cell_range, like Sheet1!A3:D15.")
    return matches[0]
