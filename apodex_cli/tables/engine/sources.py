"""The cells of a CSV file, a sheet or an SQLite table, as text in a table called `raw`."""

import csv
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import duckdb

from apodex_cli.documents import kinds
from apodex_cli.documents.document import Unreadable
from apodex_cli.documents.parsers import delimited
from apodex_cli.documents.parsers.header import SAMPLE_ROWS, header_index
from apodex_cli.documents.parsers.stand_ins import actual_kind
from apodex_cli.tables.engine.connection import Connection, literal, quoted, scratch

_WORTH_A_DIRECT_READ = 8 << 20
_LONGEST_ROW = 16 << 20
_BLANKS = " \t\r\n\u00a0"


@dataclass(frozen=True)
class Raw:
    """What is known of the table that has just been filled. Its columns are c0, c1 and so on."""

    headings: Sequence[str]
    part: str = ""
    """The sheet's or the table's name."""
    separator: str = ""
    """Empty where the format has numbers of its own."""
    is_for_people: bool = True
    notes: Sequence[str] = field(default_factory=tuple)
    doubts: Sequence[str] = field(default_factory=tuple)


def raw_tables(database: Connection, path: Path) -> Iterator[Raw]:
    kind = actual_kind(path)
    if kind in kinds.BINARY - kinds.WORKBOOKS:
        raise Unreadable(f"is no table, but a {kind} file under another name.")
    read = _sheets if kind in kinds.WORKBOOKS else _sqlite if kind in kinds.SQLITE else _delimited
    return read(database, path)


def _delimited(database: Connection, path: Path) -> Iterator[Raw]:
    layout = delimited.layout_of(path)
    headings, skipped, notes = _trimmed(layout.header), layout.header_end, []
    if all(cell and not any(map(str.isalpha, cell)) for cell in headings):
        headings, skipped = [""] * len(headings), layout.header_start
        notes.append(f"The first row of {path.name} has no words, and is taken for data")
    if layout.decoded.guessed:
        notes.append(f"{path.name} is not UTF-8, and is read as {layout.decoded.encoding}")
    raw = Raw(headings, separator=layout.separator, notes=notes)
    if layout.decoded.encoding == "utf-8" and path.stat().st_size > _WORTH_A_DIRECT_READ:
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
            _fill_from(database, path, len(headings), layout.separator, skipped)
            yield raw
            return

    def rows(lines: Iterable[str]) -> Iterator[list[str]]:
        reader = csv.reader(lines, delimiter=layout.separator, strict=True, skipinitialspace=True)
        try:
            for row in reader:
                if len(cells := _trimmed(row)) > len(headings):
                    raise Unreadable(
                        f"has {len(cells)} fields on line {skipped + reader.line_num}, and {len(headings)}"
                        " in its header. A value that holds the separator needs quotation marks."
                    )
                yield cells
        except csv.Error:
            line = skipped + reader.line_num
            raise Unreadable(f"has a quotation mark out of place, at or before line {line}.") from None

    with path.open("rb") as data:
        data.seek(len(layout.decoded.mark))
        try:
            _fill(
                database,
                rows(islice(delimited.lines_in(data, layout.decoded.encoding, "strict"), skipped, None)),
                len(headings),
            )
        except UnicodeError:
            raise Unreadable(
                f"starts in {layout.decoded.encoding}, and goes on in another encoding."
            ) from None
    yield raw


def _sheets(database: Connection, path: Path) -> Iterator[Raw]:
    # The library is slow to import.
    from apodex_cli.documents.parsers.sheets import NOT_CALCULATED
    from apodex_cli.documents.parsers.workbook import sheets

    for sheet in sheets(path):
        rows = sheet.rows(as_shown=False)
        if not (start := list(islice(rows, SAMPLE_ROWS))):
            continue
        left = min(next(at for at, cell in enumerate(cells) if cell) for _, cells in start)
        at = header_index([cells[left:] for _, cells in start])
        headings, body = sheet.headings(start, at)
        rest = [cells[left:] for _, cells in chain(start[body:], rows)]
        width = max(map(len, [headings[left:], *rest]))
        _fill(database, rest, width)
        where = f'{path.name}, sheet "{sheet.title}",'
        notes = [f"{where} is hidden"] * sheet.is_hidden
        notes += [f"{where} has hidden rows, which are included"] * bool(sheet.hidden_rows)
        doubts = [f"{where} has formulas with no saved value. Open it in a spreadsheet program and save it"]
        is_stale = any(cell.endswith(NOT_CALCULATED) for cells in rest for cell in cells)
        yield Raw(
            [*headings[left:], *[""] * width][:width], sheet.title, notes=notes, doubts=doubts * is_stale
        )


def _sqlite(database: Connection, path: Path) -> Iterator[Raw]:
    # What was last written may be in the log beside it, and reading that takes a writable folder.
    copy = scratch() / "copy.db"
    for ending in ("", "-wal"):
        Path(f"{copy}{ending}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
    with closing(sqlite3.connect(copy)) as source:
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        for (name,) in source.execute(listing).fetchall():
            cursor = source.execute(f"SELECT * FROM {quoted(name)}")
            headings = [each[0] for each in cursor.description]
            _fill(
                database,
                ([c.hex() if isinstance(c, bytes) else c for c in row] for row in cursor),
                len(headings),
            )
            yield Raw(headings, name, is_for_people=False)


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _fill(database: Connection, rows: Iterable[Sequence[object]], width: int) -> None:
    file = scratch() / "rows.csv"
    with file.open("w", encoding="utf-8", errors="replace", newline="") as output:
        writer = csv.writer(output, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows([*row, *[""] * (width - len(row))] for row in rows)
    _fill_from(database, file, width, ",", 0)
    file.unlink()


def _fill_from(database: Connection, file: Path, width: int, separator: str, skipped: int) -> None:
    """Without the empty rows."""
    columns = {f"c{at}": "VARCHAR" for at in range(width)}
    cells = ", ".join(
        f"nullif(trim(nfc_normalize({name}), {literal(_BLANKS)}), '') AS {name}" for name in columns
    )
    database.execute(
        f"CREATE OR REPLACE TABLE raw AS SELECT * FROM (SELECT {cells} FROM read_csv({plain_path(file)},"
        f" columns = {columns}, delim = {literal(separator)}, skip = {skipped}, header = false,"
        f" auto_detect = false, quote = '\"', escape = '\"', max_line_size = {_LONGEST_ROW},"
        f" buffer_size = {2 * _LONGEST_ROW})) WHERE coalesce({', '.join(columns)}) IS NOT NULL"
    )


def plain_path(file: Path) -> str:
    """As an SQL literal. DuckDB takes a name with brackets for a pattern, and `a=1/` for a column."""
    link = scratch() / "source"
    link.unlink(missing_ok=True)
    link.symlink_to(file)
    return literal(link)
