"""A result as the bytes of a file."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from functools import partial

from apodex_cli.documents.blocks import WRITTEN, Chart, Table, Text
from apodex_cli.tables.markdown import markdown
from apodex_cli.tables.records import Cell, Export, Result, filled

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d\s.,/-]*$)")


def exported(result: Result, export: Export) -> bytes:
    """Raises ValueError if the result does not suit the file."""
    return _WRITERS[export.suffix](result, export)


def _delimited(result: Result, export: Export, *, separator: str) -> bytes:
    def inert(cell: Cell, is_numeric: bool = False) -> Cell:
        """A spreadsheet program would run it."""
        return f"'{cell}" if cell and not is_numeric and _FORMULA.match(cell) else cell

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(inert, result.columns))
    writer.writerows(map(inert, row, result.is_numeric) for row in result.rows)
    return text.getvalue().encode()


def _value(cell: Cell, is_numeric: bool) -> str | float | None:
    if cell is None or not is_numeric:
        return cell
    return None if cell.lstrip("-").isalpha() else int(cell) if cell.lstrip("-").isdigit() else float(cell)


def _json(result: Result, export: Export) -> bytes:
    records = [
        dict(zip(result.columns, map(_value, row, result.is_numeric), strict=True)) for row in result.rows
    ]
    return (
        f"{json.dumps(records[0] if len(records) == 1 else records, indent=2, ensure_ascii=False)}\n".encode()
    )


def _cells(result: Result) -> list[list[Text]]:
    return [[cell or "" for cell in row] for row in (result.columns, *result.rows)]


def _rows(result: Result, export: Export) -> bytes:
    """The writers make a document of them."""
    return json.dumps(_cells(result)).encode()


def _text(result: Result, export: Export) -> bytes:
    """The template once for each row, or else a table."""
    texts = (filled(export.template, result.columns, row).rstrip("\n") for row in result.rows)
    lines = texts if export.template else markdown(result.columns, result.rows)
    return "".join(f"{line}\n" for line in lines).encode()


def _chart(result: Result, export: Export) -> bytes:
    from apodex_cli.documents.writers.drawing import draw

    table = Table(_cells(result), result.is_numeric)
    return draw(Chart(table, export.chart or "bar", export.template), export.suffix[1:])


_WRITERS: Mapping[str, Callable[[Result, Export], bytes]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".json": _json,
    **dict.fromkeys(WRITTEN, _rows),
    **dict.fromkeys((".md", ".txt"), _text),
    **dict.fromkeys((".png", ".svg"), _chart),
}
