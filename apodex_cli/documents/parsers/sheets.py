"""The cells of a workbook's sheets as text, with what their layout adds to the meaning."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import NamedTuple

from openpyxl.worksheet.cell_range import CellRange

from apodex_cli.documents.document import one_line

NOT_CALCULATED = " (not calculated)"
_LITERALS = re.compile(r'"[^"]*"|\\.')
_UNIT = re.compile(r'"([^"]*)"|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|([$€£¥])')

Row = tuple[int, list[str]]


class Cell(NamedTuple):
    value: object
    number_format: str = ""
    is_struck: bool = False


EMPTY = Cell(None)


class Sheet(ABC):
    """Each format gives its cells and layout, so that the same sheet reads the same in all of them."""

    def __init__(self, title: str, *, is_hidden: bool = False, last_row: int | None = None) -> None:
        self.title, self.is_hidden, self.last_row = title, is_hidden, last_row
        self.merges: list[CellRange] = []
        self.hidden_rows: set[int] = set()
        self.hidden_columns: list[range] = []
        self.comments: list[str] = []

    @abstractmethod
    def cells(self, *, as_shown: bool) -> Iterator[tuple[int, list[Cell]]]:
        """Each row's number, and its cells from the first column. Only `as_shown` needs the strikes."""

    def merge(self, top: int, left: int, bottom: int, right: int) -> None:
        """Counted from 0."""
        self.merges.append(CellRange(None, left + 1, top + 1, right + 1, bottom + 1))

    def comment(self, place: str, text: str) -> None:
        self.comments.append(f"Comment on {place}: {one_line(text)}")

    def rows(self, *, as_shown: bool) -> Iterator[Row]:
        """Those that are not empty. A label that is merged down several rows stands in each of them.

        A merged quantity stands once, or it would count several times. `as_shown` adds units and strikes.
        """
        starting = defaultdict[int, list[CellRange]](list)
        for merge in self.merges:
            starting[merge.min_row].append(merge)
        labels: dict[int, tuple[int, str]] = {}
        for number, saved in self.cells(as_shown=as_shown):
            cells = [*map(_shown if as_shown else _value, saved)]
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


def _shown(cell: Cell) -> str:
    if not (text := _value(cell)):
        return text
    form = cell.number_format.partition(";")[0]
    # A comma after the digits shows the number in thousands, to which the unit would belong.
    if isinstance(cell.value, int | float) and not re.search(r"[0#],(?![0#])", form):
        text = f"{text} {''.join(map(''.join, _UNIT.findall(form))).strip()}".rstrip()
    return f"~~{text}~~" if cell.is_struck else text


def _value(cell: Cell) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case int() | float() if "%" in _LITERALS.sub("", cell.number_format):
            return f"{value * 100:.13g}%"
        case int() | float() if set(cell.number_format) == {"0"} and value % 1 == 0:
            return str(int(value)).zfill(len(cell.number_format))
        case float() if value.is_integer() and abs(value) < 1 << 53:
            return str(int(value))
        case float():
            return f"{value:.15g}"
    return one_line(str(value))
