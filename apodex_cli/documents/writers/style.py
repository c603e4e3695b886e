"""The look that all formats share, and the fitting of tables to a page. Lengths are in points."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from apodex_cli.documents.blocks import Table, Text, plain

ACCENT, BAND, RULE, MUTED, LINK = "1F3A5F", "F1F4F8", "C9D1DB", "5F6B7A", "0B5CAD"
SERIES = ("2F6DB0", "E08A2E", "3F9B6E", "C4504E", "8468B3", "8C6D56", "D081B5", "7F8790", "B5B23C", "3AAFC0")
FONT, MONOSPACE = "Arial", "Courier New"
PADDING = 5
A4, MARGIN = (595, 842), 60
_LONGEST_WORD, _WIDEST_COLUMN = 24, 60


@dataclass(frozen=True)
class Panel:
    """The columns of a table that fit side by side."""

    rows: list[list[Text]]
    widths: list[float]
    numeric: list[bool]
    size: float


def characters(text: str) -> int:
    """An ideograph is as wide as two."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def panels(table: Table, room: float, size: float, smallest: float, glyph: float = 0.58) -> Iterator[Panel]:
    """The type shrinks before a table is split. Each later panel repeats the first column."""
    columns = [[plain(cell) for cell in column] for column in zip(*table.rows, strict=True)]
    words = [max((characters(w) for cell in each for w in cell.split()), default=1) for each in columns]
    least = [min(each, _LONGEST_WORD) + 1 for each in words]
    most = [min(max(map(characters, each)), _WIDEST_COLUMN) + 1 for each in columns]

    def width(count: int) -> float:
        return count * glyph * size + 2 * PADDING

    while size > smallest and sum(map(width, least)) > room:
        size -= 1
    groups = [[0]]
    for at in range(1, len(columns)):
        if groups[-1][1:] and sum(width(least[each]) for each in (*groups[-1], at)) > room:
            groups.append([0])
        groups[-1].append(at)
    for group in groups:
        widths = [width(least[at]) for at in group]
        wanted = [max(most[at] - least[at], 0) * glyph * size for at in group]
        share = min(max(room - sum(widths), 0) / (sum(wanted) or 1), 1)
        widths = [each + share * more for each, more in zip(widths, wanted, strict=True)]
        scale = min(room, max(sum(widths) * 1.25, room * 0.6)) / sum(widths)
        rows = [[row[at] for at in group] for row in table.rows]
        numeric = [at > 0 and table.is_numeric(at) for at in group]
        yield Panel(rows, [each * scale for each in widths], numeric, size)


def page_size(tables: list[Table], glyph: float = 0.58) -> tuple[int, int]:
    """On its side, if a table would otherwise be split."""
    is_wide = any([*panels(each, A4[0] - 2 * MARGIN, 8, 8, glyph)][1:] for each in tables)
    return (A4[1], A4[0]) if is_wide else A4
