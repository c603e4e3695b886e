"""Blocks as a workbook: a sheet for each table, from A1, and one for all the text."""

import datetime
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any

import openpyxl
from openpyxl.chart import BarChart, LineChart, PieChart, Reference, ScatterChart
from openpyxl.chart.marker import DataPoint
from openpyxl.chart.series_factory import SeriesFactory
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.drawing.image import Image
from openpyxl.drawing.line import LineProperties
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from apodex_cli.documents import blocks as b
from apodex_cli.documents.writers import pictures, style

_CHARTS = {"bar": BarChart, "line": LineChart, "pie": PieChart, "scatter": ScatterChart}
_LONGEST_CELL, _LONGEST_NAME, _MOST_ROWS, _EXACT_DIGITS = 32_767, 28, 1_048_576, 15
_WIDEST, _TEXT_WIDTH, _CHART_ROWS, _ROW_POINTS = 60, 100, 19, 15
_HIGHEST_ROW = 409
_font = partial(Font, "Calibri", size=11)
_WRAPPED = Alignment(wrap_text=True, vertical="top")


def write(blocks: Sequence[b.Block], remarks: list[str]) -> bytes:
    book: Any = openpyxl.Workbook()
    book.remove(book.active)
    book.properties.creator = None
    sheets: dict[int, Any] = {}
    title, prose = "", list[b.Block]()
    for block, after in zip(blocks, [*blocks[1:], None], strict=True):
        if isinstance(block, b.Heading):
            title = b.plain(block.text)
        table = block.table if isinstance(block, b.Chart) else block
        if isinstance(table, b.Table) and id(table) not in sheets:
            _table(sheets.setdefault(id(table), book.create_sheet(_name(title))), table, remarks)
        if isinstance(block, b.Chart):
            _chart(sheets[id(table)], block)
            if _draws_text(block):
                remarks.append("A spreadsheet's chart draws a cell that holds text as 0.")
        is_name = isinstance(block, b.Heading) and isinstance(after, b.Table) and _name(title) == title
        if not (is_name or isinstance(block, b.Table | b.Chart | b.Break)):
            prose.append(block)
    if prose or not sheets:
        _prose(book.create_sheet("Notes"), prose)
    for sheet in book:
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.fitToHeight, sheet.page_setup.orientation = 0, "landscape"
    book.save(saved := io.BytesIO())
    remarks[:] = dict.fromkeys(remarks)
    return saved.getvalue()


def _name(title: str) -> str:
    return " ".join(re.sub(r"[\\/*?:\[\]]", " ", title).split())[:_LONGEST_NAME].strip("' ") or "Sheet"


def _put_text(cell: Any, text: b.Text) -> None:
    """A cell can be one link, so the addresses of links within its text are spelt out."""
    runs = b.runs(text)
    links = {run.link for run in runs if run.text}
    value = "".join(f"{r.text} ({r.link})" if r.link and len(links) > 1 else r.text for r in runs)
    if len(value) > _LONGEST_CELL:
        raise b.Unwritable(f"A cell can hold {_LONGEST_CELL:,} characters, and {cell.coordinate} has more.")
    if value:
        cell.value, cell.data_type = str(value), "s"
    if value.startswith(("=", "+", "-", "@")):
        # Or it would become a formula when someone edits the cell.
        cell.quotePrefix = True
    if len(links) == 1 and (link := links.pop()):
        cell.hyperlink, cell.font = link, _font(color=style.LINK, underline="single")


def _typed(table: b.Table, row: int, column: int) -> tuple[object, str] | None:
    """A number or a date, with its format."""
    cell = table.rows[row][column]
    text = b.plain(cell)
    if re.fullmatch(r"(?:19|2\d)\d\d-\d\d-\d\d", text) and not isinstance(cell, b.Literal):
        with suppress(ValueError):
            return datetime.date.fromisoformat(text), "yyyy-mm-dd"
    if table.numeric is None:
        found = b.amount(cell)
        return found and (found[0] / 100 if found[1].endswith("%") else found[0], found[1])
    digits = len(text.lstrip("-")) * text.lstrip("-").isdigit()
    if digits > _EXACT_DIGITS or (number := table.number(row, column)) is None:
        return None
    return number, "0" if digits else "General"


def _table(sheet: Any, table: b.Table, remarks: list[str]) -> None:
    if len(table.rows) > _MOST_ROWS:
        raise b.Unwritable(f"A sheet can hold {_MOST_ROWS:,} rows. Use .csv.")
    for column, texts in enumerate(zip(*table.rows, strict=True)):
        width = max(style.characters(b.plain(each)) for each in texts)
        is_numeric = table.is_numeric(column)
        sheet.column_dimensions[get_column_letter(column + 1)].width = min(max(width + 4, 10), _WIDEST)
        for row, text in enumerate(texts):
            cell = sheet.cell(row + 1, column + 1)
            is_given = isinstance(text, b.Number)
            typed = _typed(table, row, column) if row or is_given else None
            if isinstance(text, b.Formula):
                cell.value = str(text)
                remarks.append("Formulas have no value until a spreadsheet program opens the file.")
            elif typed and (is_given or is_numeric or "y" in typed[1]):
                cell.value, cell.number_format = typed
            else:
                _put_text(cell, text)
                if table.numeric is None and b.plain(text).startswith("="):
                    remarks.append('Cells that start with = are text. A formula needs set_cell\'s "type".')
            if not row:
                cell.font, cell.fill = _font(bold=True, color="FFFFFF"), PatternFill("solid", style.ACCENT)
                cell.alignment = Alignment(horizontal="right", indent=2) if is_numeric else _WRAPPED
            elif not isinstance(text, str) and any(run.bold for run in text):
                cell.font = _font(bold=True)
            if width > _WIDEST or "\n" in b.plain(text):
                cell.alignment = _WRAPPED
                _make_room(cell, _WIDEST)
    sheet.freeze_panes, sheet.print_title_rows, sheet.auto_filter.ref = "A2", "1:1", sheet.dimensions


def _draws_text(chart: b.Chart) -> bool:
    table = chart.table
    gaps = (table.rows[r][c] for c in chart.series() for r in chart.data_rows if table.number(r, c) is None)
    return any(b.plain(each) and not isinstance(each, b.Formula) for each in gaps)


def _make_room(cell: Any, width: int) -> None:
    """Not every program fits a row to its text on opening a file."""
    lines = sum(style.characters(line) // (width - 5) + 1 for line in str(cell.value or "").split("\n"))
    row = cell.parent.row_dimensions[cell.row]
    row.height = min(max(row.height or 0, lines * (cell.font.size + 4)), _HIGHEST_ROW)


def _chart(sheet: Any, chart: b.Chart) -> None:
    def cells(column: int) -> Any:
        return Reference(sheet, column + 1, chart.data_rows.start + 1, column + 1, chart.data_rows.stop)

    kind = "line" if chart.kind == "scatter" and not chart.has_numeric_x else chart.kind
    drawn: Any = _CHARTS[kind]()
    columns, labels = chart.series(), cells(chart.label_column)
    for number, column in enumerate(columns):
        series = SeriesFactory(
            cells(column), labels if kind == "scatter" else None, title=chart.heading(column)
        )
        colour, look = style.SERIES[number % len(style.SERIES)], series.graphicalProperties
        if kind == "bar":
            look.solidFill, series.invertIfNegative = colour, False
        elif kind == "line":
            look.line.solidFill, series.smooth = colour, False
        elif kind == "scatter":
            look.line.noFill, series.marker.symbol = True, "circle"
            series.marker.graphicalProperties = GraphicalProperties(solidFill=colour)
        else:
            slices = zip(range(len(chart.data_rows)), cycle(style.SERIES))
            series.dPt = [DataPoint(at, spPr=GraphicalProperties(solidFill=each)) for at, each in slices]
        drawn.series.append(series)
    if kind != "scatter":
        drawn.set_categories(labels)
    if kind != "pie":
        drawn.x_axis.delete = drawn.y_axis.delete = drawn.varyColors = False
        drawn.x_axis.tickLblPos = "low"
        drawn.y_axis.majorGridlines.spPr = GraphicalProperties(ln=LineProperties(solidFill=style.RULE))
        drawn.legend = drawn.legend if columns[1:] else None
    if title := chart.shown_title:
        drawn.title = title
        drawn.title.overlay = False
    drawn.width, drawn.height, drawn.roundedCorners = 17, 9, False
    sheet.add_chart(drawn, f"{get_column_letter(sheet.max_column + 2)}{2 + _CHART_ROWS * len(sheet._charts)}")


def _prose(sheet: Any, blocks: Sequence[b.Block]) -> None:
    sheet.column_dimensions["A"].width, sheet.sheet_view.showGridLines, row = _TEXT_WIDTH, False, 1
    for block in blocks:
        cell = sheet.cell(row, 1)
        cell.alignment = _WRAPPED
        match block:
            case b.Heading():
                _put_text(cell, block.text)
                cell.font = _font(bold=True, size=max(18 - 2 * block.level, 11), color=style.ACCENT)
            case b.Paragraph():
                _put_text(cell, (b.Run(f"{block.marker} ".lstrip()), *b.runs(block.text)))
                cell.alignment = Alignment(wrap_text=True, vertical="top", indent=block.depth)
            case b.Code() | b.Notes():
                _put_text(cell, block.text)
            case b.Picture():
                data, width, height = pictures.fitted(block, 520, 400)
                image: Any = Image(data)
                image.width, image.height = width * 4 / 3, height * 4 / 3
                _put_text(cell, block.caption)
                sheet.add_image(image, f"A{row + 1}")
                row += int(height / _ROW_POINTS) + 1
        _make_room(cell, _TEXT_WIDTH)
        row += 1
