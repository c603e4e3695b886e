"""What a deliverable is made of. Both sides of the jail use this, so it needs only the standard library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

WRITTEN = (".docx", ".xlsx", ".pptx", ".pdf")
CHARTS = ("bar", "line", "scatter", "pie")
_MOST_BARS, _MOST_MARKS = 100, 40
_EXACT_DIGITS = 15
_AMOUNT = re.compile(
    r"(?P<sign>[-\u2212]?)(?P<before>[$€£¥]?)(?P<whole>0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)"
    r"(?P<fraction>\.\d+)?(?P<after> ?[%€]?)",
    re.ASCII,
)
_LONG_ID = 12
_SAFE_LINK = re.compile(r"(?i)(?:https?://|mailto:)[^\x00-\x20]+")


class Unwritable(ValueError):
    """The message gives the cause, and what to do."""


@dataclass(frozen=True)
class Run:
    text: str
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    link: str = ""


class Formula(str):
    """A cell that was marked as one. No other text is ever run."""


class Literal(str):
    """A cell that was marked as text, however much it looks like a number."""


class Number(str):
    """A cell that was given as one, whatever else its column holds."""


Text = str | tuple[Run, ...]


@dataclass
class Heading:
    text: Text
    level: int = 1


@dataclass
class Paragraph:
    text: Text
    depth: int = 0
    """How many lists it is in."""
    marker: str = ""
    """A bullet, or a number and a point. A list item's later paragraphs have none."""
    quoted: bool = False


@dataclass
class Code:
    text: str


@dataclass
class Table:
    rows: list[list[Text]]
    """All of one length. The first names the columns."""
    numeric: Sequence[bool] | None = None
    """For each column, where its source knows. Otherwise the cells decide."""

    def is_numeric(self, column: int) -> bool:
        if self.numeric is not None:
            return self.numeric[column]
        cells = [row[column] for row in self.rows[1:] if any(map(str.isalnum, plain(row[column])))]
        if any(re.fullmatch(r"0\d+", plain(cell)) for cell in cells):
            # Beside 007, 120 is a code too.
            return False
        return 2 * sum(isinstance(cell, Formula) or bool(amount(cell)) for cell in cells) > len(cells)

    @property
    def has_figures(self) -> bool:
        return any(map(self.is_numeric, range(1, len(self.rows[0]))))

    def number(self, row: int, column: int) -> float | None:
        cell = self.rows[row][column]
        if self.numeric is None:
            return found[0] if (found := amount(cell)) else None
        is_number = self.numeric[column] and cell and Decimal(plain(cell)).is_finite()
        return float(plain(cell)) if is_number else None


@dataclass
class Chart:
    """The first column is the labels or x, and each other column of numbers a series."""

    table: Table
    kind: str = "bar"
    title: str = ""
    columns: range | None = None
    rows: range | None = None
    """These choose a part of the table, with its header."""

    @property
    def label_column(self) -> int:
        return self.columns[0] if self.columns else 0

    @property
    def data_rows(self) -> range:
        return (self.rows or range(len(self.table.rows)))[1:]

    def heading(self, column: int) -> str:
        return plain(self.table.rows[self.data_rows.start - 1][column])

    def labels(self) -> list[str]:
        return [plain(self.table.rows[row][self.label_column]) for row in self.data_rows]

    def values(self, column: int) -> list[float | None]:
        return [self.table.number(row, column) for row in self.data_rows]

    def series(self) -> list[int]:
        """Their columns. Raises Unwritable if the table does not suit the chart."""
        others = (self.columns or range(len(self.table.rows[0])))[1:]
        found = [each for each in others if self.table.is_numeric(each)]
        if not (found and self.data_rows) or (self.kind in ("bar", "pie") and self.data_rows[_MOST_BARS:]):
            raise Unwritable(
                f"A chart needs a column of labels, then one of numbers, and at most {_MOST_BARS} bars."
            )
        if self.kind == "pie" and min(filter(None, self.values(found[0])), default=0) <= 0:
            raise Unwritable("A pie cannot show a negative number, or only zeros. Use a bar chart.")
        return found[:1] if self.kind == "pie" else found

    @property
    def shown_title(self) -> str:
        """A single series has no legend, so its heading stands in for a missing title."""
        first, *others = self.series()
        return self.title or ("" if others else self.heading(first))

    @property
    def marks_points(self) -> bool:
        """A line alone would not show a value between two gaps."""
        return self.kind == "scatter" or len(self.data_rows) <= _MOST_MARKS

    @property
    def has_numeric_x(self) -> bool:
        return self.kind in ("line", "scatter") and None not in self.values(self.label_column)


@dataclass
class Picture:
    path: str
    caption: str = ""
    data: bytes = field(default=b"", repr=False)


@dataclass
class Break:
    """A rule in a text, and the end of a slide."""

    ends_page: bool = False


@dataclass
class Notes:
    """For the speaker of a slide."""

    text: str


Block = Heading | Paragraph | Code | Table | Chart | Picture | Break | Notes


def runs(text: Text) -> tuple[Run, ...]:
    return (Run(str(text)),) if isinstance(text, str) else text


def plain(text: Text) -> str:
    return text if isinstance(text, str) else "".join(run.text for run in text)


def safe_link(address: str) -> str:
    """A link to a file or a program would be a way to run something on the reader's machine."""
    return address if _SAFE_LINK.fullmatch(address) else ""


def squared(rows: Sequence[Sequence[Text]]) -> Table:
    if not (width := max(map(len, rows), default=0)):
        raise Unwritable("A table has no cells.")
    return Table([[*row, *[""] * (width - len(row))] for row in rows])


def amount(cell: Text) -> tuple[float, str] | None:
    """Its value, and the spreadsheet format that shows it as written. None for 007 and for a long ID."""
    if isinstance(cell, Number) and re.fullmatch(r"-?\d(?:\.\d+)?e[-+]\d+", cell):
        return float(cell), "General"
    if isinstance(cell, Literal) or not (found := _AMOUNT.fullmatch(plain(cell).strip())):
        return None
    digits, fraction = found["whole"].replace(",", ""), found["fraction"] or ""
    is_id = len(digits) >= _LONG_ID and found[0] == digits and not isinstance(cell, Number)
    if len(digits) > _EXACT_DIGITS or is_id:
        return None
    form = ("#,##0" if "," in found["whole"] else "0") + re.sub(r"\d", "0", fraction)
    before, after = (f'"{each}"' if each else "" for each in (found["before"], found["after"]))
    value = float(digits + fraction) * (-1 if found["sign"] else 1)
    return value, f"{before}{form}{'%' if '%' in after else after}"


def is_title(blocks: Sequence[Block]) -> bool:
    """Whether the first block is a heading above all the others."""
    first, *others = blocks
    return isinstance(first, Heading) and all(
        each.level > first.level for each in others if isinstance(each, Heading)
    )
