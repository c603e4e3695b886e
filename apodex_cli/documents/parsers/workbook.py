"""A workbook in any format, sheet by sheet, each row under its number."""

from importlib import import_module
from pathlib import Path

from openpyxl.utils import get_column_letter

from apodex_cli.documents.document import Document, Unreadable, counted
from apodex_cli.documents.parsers.header import SAMPLE_ROWS, header_index
from apodex_cli.documents.parsers.sheets import Row, Sheet
from apodex_cli.documents.parsers.stand_ins import actual_kind

MOST_CELLS = 400_000
"""The library reads about 100,000 a second."""
_MOST_MERGES = 8
_READERS = {".xlsx": "xlsx", ".xlsm": "xlsx", ".xls": "xls", ".xlsb": "xlsb", ".ods": "ods"}


def sheets(path: Path) -> list[Sheet]:
    if (kind := actual_kind(path)) not in _READERS:
        raise Unreadable(f"is no workbook, but a {kind} file under another name.")
    found: list[Sheet] = import_module(f"{__package__}.{_READERS[kind]}").sheets(path)
    return found


def row_line(sheet: Sheet, number: int, cells: list[str]) -> str:
    return f"row {number}{' (hidden)' * (number in sheet.hidden_rows)}: {' | '.join(cells)}"


def parse(path: Path) -> Document:
    found = sheets(path)
    document = Document(f"workbook, {counted(len(found), 'sheet')}", tabular=True)
    left = MOST_CELLS
    for index, sheet in enumerate(found):
        share = left // min(len(found) - index, 4)
        rows: list[Row] = []
        cut = False
        for row in sheet.rows(as_shown=True):
            if cut := share <= 0 and len(rows) >= SAMPLE_ROWS:
                break
            rows.append(row)
            share, left = share - len(row[1]), left - len(row[1])
        _add_sheet(document, sheet, rows, cut)
    return document


def _add_sheet(document: Document, sheet: Sheet, rows: list[Row], cut: bool) -> None:
    place, last_row = f'sheet "{sheet.title}"', sheet.last_row or 0
    if not rows:
        document.add(place, [], detail="empty")
        return
    first = min(next(index for index, cell in enumerate(cells) if cell) for _, cells in rows)
    width = max(len(cells) for _, cells in rows)
    headings, body = sheet.headings(rows[:SAMPLE_ROWS], header_index([cells[first:] for _, cells in rows]))
    count, above = counted(len(rows) - body, "row"), rows[body - 1][0]
    if cut:
        count = f"about {counted(last_row - above, 'row')}" if last_row > rows[-1][0] else f"over {count}"
    hidden = [
        get_column_letter(at)
        for at in range(1, width + 1)
        if any(at in each for each in sheet.hidden_columns)
    ]
    merged = [each.coord for each in sheet.merges[:_MOST_MERGES]] + ["more"] * bool(
        sheet.merges[_MOST_MERGES:]
    )
    facts = [
        f"{count} below the header in row {above}",
        f"columns {get_column_letter(first + 1)}-{get_column_letter(width)}",
        *["hidden"] * sheet.is_hidden,
        *[f"hidden columns {' '.join(hidden)}"] * bool(hidden),
        *[f"merged {' '.join(merged)}"] * bool(merged),
    ]
    lines = [row_line(sheet, number, cells[first:]) for number, cells in rows]
    if cut:
        lines.append("[Only a query or a script can read the later rows of this sheet.]")
    document.add(place, lines, detail=", ".join(facts), header=f"row {above}: {' | '.join(headings[first:])}")
    if sheet.comments:
        document.add(f"comments of {place}", sheet.comments)
    document.cut |= cut
