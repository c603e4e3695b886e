"""XLSX, sheet by sheet, each row under its number."""

from pathlib import Path

from openpyxl.utils import get_column_letter

from apodex_cli.documents.document import Document, counted
from apodex_cli.documents.parsers.header import SAMPLE_ROWS, header_index
from apodex_cli.documents.parsers.sheets import Row, Sheet, sheets

_MOST_CELLS = 400_000
"""The library reads about 100,000 a second."""
_MOST_MERGES = 8


def parse(path: Path) -> Document:
    found = sheets(path)
    document = Document(f"workbook, {counted(len(found), 'sheet')}", tabular=True)
    left = _MOST_CELLS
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
    lines = [
        f"row {number}{' (hidden)' * (number in sheet.hidden_rows)}: {' | '.join(cells[first:])}"
        for number, cells in rows
    ]
    if cut:
        lines.append("[Only a query or a script can read the later rows of this sheet.]")
    document.add(place, lines, detail=", ".join(facts), header=f"row {above}: {' | '.join(headings[first:])}")
    if sheet.comments:
        document.add(f"comments of {place}", sheet.comments)
    document.cut |= cut
