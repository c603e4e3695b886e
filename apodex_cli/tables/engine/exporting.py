"""A result as the bytes of a file."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from functools import partial

from apodex_cli.tables.markdown import markdown
from apodex_cli.tables.records import Cell, Export, Result

_PLACEHOLDER = re.compile(r"\{([^{}\n]+)\}")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d\s.,/-]*$)")
_MOST_BARS, _LEVEL_LABELS = 100, 60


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


def _workbook(result: Result, export: Export) -> bytes:
    import openpyxl

    book, data = openpyxl.Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    for row in (result.columns, *([*map(_value, row, result.is_numeric)] for row in result.rows)):
        sheet.append([*row])
    for cell in (cell for cells in sheet.iter_rows() for cell in cells if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(data)
    return data.getvalue()


def _text(result: Result, export: Export) -> bytes:
    """The template once for each row, or else a table."""
    if unknown := set(_PLACEHOLDER.findall(export.template)) - set(result.columns):
        raise ValueError(f"The result has no column {min(unknown)}. It has: {', '.join(result.columns)}.")

    def filled(values: Mapping[str, Cell]) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]] or "", export.template).rstrip("\n")

    rows = (dict(zip(result.columns, row, strict=True)) for row in result.rows)
    lines = map(filled, rows) if export.template else markdown(result.columns, result.rows)
    return "".join(f"{line}\n" for line in lines).encode()


def _chart(result: Result, export: Export) -> bytes:
    """The first column is the labels or x, and each other column of numbers a series."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    series = {
        name: [float(row[at] or "nan") for row in result.rows]
        for at, name in enumerate(result.columns)
        if at and result.is_numeric[at]
    }
    kind = export.chart or "bar"
    if not (series and result.rows) or (kind in ("bar", "pie") and result.count > _MOST_BARS):
        raise ValueError(
            f"A chart needs a column of labels, then one of numbers, and at most {_MOST_BARS} bars."
        )
    labels = [row[0] or "" for row in result.rows]
    data, first = io.BytesIO(), next(iter(series))
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure((8, 4.5), dpi=150, layout="constrained")
        axes = figure.subplots()
        if kind == "pie":
            axes.pie(series[first], labels=labels, autopct="%.1f%%")
        for number, (name, values) in enumerate(series.items() if kind != "pie" else ()):
            if kind == "bar":
                width = 0.8 / len(series)
                places = [at - 0.4 + width * (number + 0.5) for at in range(len(labels))]
                axes.bar(places, values, width, label=name)
                axes.set_xticks(range(len(labels)), labels)
            else:
                xs = [float(each or "nan") for each in labels] if result.is_numeric[0] else labels
                axes.plot(xs, values, "o" if kind == "scatter" else "-", label=name)
                axes.xaxis.set_major_locator(MaxNLocator(12, integer=not result.is_numeric[0]))
            axes.set(xlabel=result.columns[0], ylabel=first if len(series) == 1 else "")
        if len("".join(labels)) > _LEVEL_LABELS and kind != "pie":
            figure.autofmt_xdate(rotation=45)
        if len(series) > 1 and kind != "pie":
            axes.legend()
        axes.set_title(export.template)
        figure.savefig(data, format=export.suffix[1:])
    return data.getvalue()


_WRITERS: Mapping[str, Callable[[Result, Export], bytes]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".json": _json,
    ".xlsx": _workbook,
    **dict.fromkeys((".md", ".txt"), _text),
    **dict.fromkeys((".png", ".svg"), _chart),
}
