"""CSV and TSV of any size: the shape of the whole, and the lines at its start."""

import csv
import io
import re
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from apodex_cli.documents.document import Document, Section, Unreadable, counted, one_line
from apodex_cli.documents.parsers.header import SAMPLE_ROWS, header_index
from apodex_cli.documents.parsers.prose import lines_of, start_of
from apodex_cli.documents.text import Decoded

_KEPT_BYTES = 4 << 20
_COUNTED_BYTES = 256 << 20
_NUMBER = re.compile(r"[-+]?[\d. ]*,?\d*")
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


@dataclass(frozen=True)
class Layout:
    decoded: Decoded
    """The file's start."""
    lines: list[str]
    cut: bool
    separator: str
    header: list[str]
    header_start: int
    """How many lines are above the header."""
    header_end: int


def layout_of(path: Path) -> Layout:
    csv.field_size_limit(sys.maxsize)
    decoded, cut = start_of(path, _KEPT_BYTES)
    lines = lines_of(decoded, cut)
    if not any(map(str.strip, lines)):
        raise Unreadable("is empty.")
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(lines, candidate))
    if separator == "," and all(map(_NUMBER.fullmatch, lines[1:SAMPLE_ROWS])) and "," not in lines[0]:
        # One column, of numbers that have commas.
        separator = ";"
    sample = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, sample.line_num) for row in islice(sample, SAMPLE_ROWS)]
    index = header_index([row for row, _ in rows])
    above, found = rows[index - 1][0] if index else [], rows[index][0]
    # Rows that are wider than their header must not make a title of it.
    if (
        len(above) > 1
        and all(above)
        and any(cell and _NUMBER.fullmatch(cell) for cell in found[: len(above)])
    ):
        index -= 1
    return Layout(
        decoded, lines, cut, separator, rows[index][0], rows[index - 1][1] if index else 0, rows[index][1]
    )


def lines_in(data: BinaryIO, encoding: str, errors: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(data, encoding, errors, newline="")


def parse(path: Path) -> Document:
    layout = layout_of(path)
    decoded, lines, separator, header = layout.decoded, layout.lines, layout.separator, layout.header
    count, flaw = _count(path, decoded.encoding, separator, layout.header_end, len(header))
    above, cut = layout.header_start, layout.cut
    if lines[0].startswith(("```", "| ")):
        flaw = "it is Markdown"
    facts = [f"table, {count} below the header", counted(len(header), "column")]
    facts += [f"separated by {_SEPARATORS[separator]}"] if len(header) > 1 else []
    facts += [f"header on line {above + 1}"] if above else []
    if decoded.encoding != "utf-8":
        facts.append(f"read as {'utf-16' if '16' in decoded.encoding else decoded.encoding}")
    section = Section(0, "", one_line(separator.join(header))[:600])
    return Document(", ".join(facts), lines, [section], tabular=True, cut=cut, flaw=flaw)


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows agree on a width, and that width. csv.Sniffer gives up at a title above the table."""
    widths = Counter(map(len, islice(csv.reader(lines, delimiter=separator), SAMPLE_ROWS)))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _count(path: Path, encoding: str, separator: str, skipped: int, width: int) -> tuple[str, str]:
    """The number of rows in words, and the first flaw."""
    count, flaw = 0, ""
    with path.open("rb") as data, lines_in(data, encoding, "replace") as file:
        rows = csv.reader(islice(file, skipped, None), delimiter=separator, strict=True)
        while True:
            try:
                row = next(rows)
            except StopIteration:
                return counted(count, "row"), flaw
            except csv.Error:
                count += 1
                flaw = flaw or f"a quotation mark is out of place at or before line {skipped + rows.line_num}"
                continue
            if not any(map(str.strip, row)):
                continue
            count += 1
            if len(row) != width and not flaw:
                flaw = f"line {skipped + rows.line_num} has {counted(len(row), 'field')}, the header {width}"
            if count % 10_000 == 0 and (read := data.tell()) > _COUNTED_BYTES:
                return f"about {round(count * path.stat().st_size // read, -4)} rows", flaw
