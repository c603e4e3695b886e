"""The sheets of an ODS file."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from openpyxl.utils import get_column_letter

from apodex_cli.documents.document import one_line
from apodex_cli.documents.parsers import odf
from apodex_cli.documents.parsers.sheets import EMPTY, NOT_CALCULATED, Cell, Sheet

_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_MOST_COLUMNS = 16_384
_BOOLEAN = "BOOLEAN"


def sheets(path: Path) -> list[Sheet]:
    with odf.opened(path) as archive:
        styles = odf.Styles(odf.tree(archive, "styles.xml"))
        found: list[Sheet] = []
        sheet = _Sheet(styles)
        for element in odf.elements(archive, "content.xml"):
            if element.tag == "automatic-styles":
                styles.add(element)
            elif element.tag == "table-column":
                sheet.add_columns(element)
            elif element.tag == "table-row":
                sheet.add_rows(element)
                element.clear()
            elif element.tag == "table":
                sheet.title = element.get("name", "")
                sheet.is_hidden = styles.setting(element.get("style-name"), "display") == "false"
                found.append(sheet)
                sheet = _Sheet(styles)
    return found


class _Sheet(Sheet):
    def __init__(self, styles: odf.Styles) -> None:
        super().__init__("")
        self._styles = styles
        self._form, self._is_struck = cache(partial(_number_format, styles)), cache(styles.is_struck)
        self._column_styles: list[str | None] = []
        self._runs: list[tuple[range, list[Cell]]] = []
        self._next = 1

    def cells(self, *, as_shown: bool) -> Iterator[tuple[int, list[Cell]]]:
        return ((number, cells) for numbers, cells in self._runs for number in numbers)

    def add_columns(self, column: Element) -> None:
        first, count = (
            len(self._column_styles) + 1,
            min(odf.repeats(column, "columns-repeated"), _MOST_COLUMNS),
        )
        self._column_styles += [column.get("default-cell-style-name")] * count
        if column.get("visibility", "visible") != "visible":
            self.hidden_columns.append(range(first, first + count))

    def add_rows(self, row: Element) -> None:
        """A run of equal rows or cells is stored once, and an empty one may reach the sheet's edge."""
        numbers = range(self._next, self._next + odf.repeats(row, "rows-repeated"))
        self._next = numbers.stop
        cells: list[Cell] = []
        at = 0
        for element in row:
            count = min(odf.repeats(element, "columns-repeated"), _MOST_COLUMNS)
            if (value := self._value(element)) is not None and element.tag == "table-cell":
                cells += [EMPTY] * (at - len(cells))
                for column in range(at, at + count):
                    names = [element.get("style-name"), row.get("default-cell-style-name")]
                    name = next(filter(None, [*names, *self._column_styles[column : column + 1]]), None)
                    form = "0%" if element.get("value-type") == "percentage" else self._form(name)
                    is_boolean = form == _BOOLEAN and isinstance(value, float)
                    cells.append(Cell(bool(value) if is_boolean else value, form, self._is_struck(name)))
            down, across = (odf.repeats(element, f"{each}-spanned") for each in ("rows", "columns"))
            if down * across > 1:
                self.merge(numbers[0] - 1, at, numbers[0] + down - 2, at + across - 1)
            for note in element.iterfind("annotation"):
                self.comment(f"{get_column_letter(at + 1)}{numbers[0]}", " ".join(self._styles.lines(note)))
            at += count
        if cells:
            self._runs.append((numbers, cells))
            self.last_row = numbers[-1]
            self.hidden_rows.update(numbers if row.get("visibility", "visible") != "visible" else ())

    def _value(self, cell: Element) -> object:
        match "error" if cell.get("extended-value-type") == "error" else cell.get("value-type"):
            case "float" if cell.findtext("p") in ("TRUE", "FALSE"):
                return cell.get("value") != "0"
            case "float" | "percentage" | "currency" if number := cell.get("value"):
                return float(number)
            case "date" if day := cell.get("date-value"):
                return datetime.fromisoformat(day)
            case "time" if parts := _DURATION.fullmatch(cell.get("time-value", "")):
                days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[1:])
                span = timedelta(days, seconds, minutes=minutes, hours=hours) * (-1 if parts[1] else 1)
                return span if span.days else (datetime.min + span).time()
            case "boolean":
                return cell.get("boolean-value") in ("true", "1")
            case None if (formula := cell.get("formula")) and cell.find("p") is None:
                return f"={formula.partition('=')[2]}{NOT_CALCULATED}"
        shown = " ".join(self._styles.text(paragraph) for paragraph in cell.iterfind("p"))
        return one_line(cell.get("string-value") or shown) or None


def _number_format(styles: odf.Styles, name: str | None) -> str:
    """As Excel would write it, as far as it gives a unit or leading zeros."""
    style = styles.named.get(styles.setting(name, "data-style-name"))
    if style is not None and (positive := style.find("map")) is not None:
        style = styles.named.get(positive.get("apply-style-name", ""))
    if style is not None and style.tag == "boolean-style":
        return _BOOLEAN
    form = ""
    for part in () if style is None else style:
        if part.tag == "number":
            form += "0" * int(part.get("min-integer-digits", 1)) + "," * ("display-factor" in part.attrib)
            form += ".0" * (part.get("decimal-places", "0") != "0")
        elif part.tag in ("text", "currency-symbol") and (text := (part.text or "").strip(' "')):
            form += f'"{text}"'
    return form
