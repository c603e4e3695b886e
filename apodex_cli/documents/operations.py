"""Reads FrontierAgent's `ops` into blocks, as far as they build a file up. Their text is literal."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from apodex_cli.documents import markup
from apodex_cli.documents.blocks import (
    CHARTS,
    Block,
    Break,
    Chart,
    Formula,
    Heading,
    Literal,
    Notes,
    Number,
    Paragraph,
    Picture,
    Run,
    Table,
    Text,
    Unwritable,
    plain,
    safe_link,
    squared,
)

Fields = Mapping[str, Any]
_APPENDED = {
    "insert_paragraph": "paragraph",
    "insert_heading": "heading",
    "insert_table": "table",
    "add_textbox": "paragraph",
    "add_image": "image",
}
_LOOKS = re.compile(
    r"format_\w+|set_(?:cell_format|number_format|column_width|row_height|auto_filter|page_\w+|slide_size)"
    r"|freeze_panes|add_conditional_formatting"
)
_LIKE = {"column": "bar", "line_markers": "line", "doughnut": "pie", "area": "line"}
_MOST_CELLS = 2_000_000


@dataclass
class Program:
    parts: list[list[Block]] = field(default_factory=list)
    """The slides or sheets, or a whole text."""
    overwrite: bool = False
    pdf: str | None = None
    """Where a copy is wanted. Empty for beside the file."""
    skipped: list[str] = field(default_factory=list)
    """Operations that only set the look."""

    @property
    def blocks(self) -> list[Block]:
        return [block for part in self.parts for block in part]


def listed(ops: Sequence[Fields] | str) -> list[tuple[str, Fields]]:
    try:
        items = json.loads(ops) if isinstance(ops, str) else ops
        return [(name, {**(fields or {})}) for ((name, fields),) in (each.items() for each in items)]
    except (ValueError, TypeError, AttributeError):
        raise Unwritable('ops must be a JSON array of objects with one key: [{"create": {...}}].') from None


def read(ops: Sequence[tuple[str, Fields]], earlier: Program | None = None) -> Program:
    """`earlier` made the file as it is now."""
    if not ops or (ops[0][0] != "create" and not earlier):
        raise Unwritable(
            "Unsupported operation: only a document that create_file has just made can be added to or "
            "converted. Write the whole file, a PDF too, with Markdown as content, or use a script."
        )
    program = Program(deepcopy(earlier.parts) if earlier else [])
    for number, (name, fields) in enumerate(ops):
        try:
            _apply(program, name, fields)
        except Unwritable as error:
            raise Unwritable(f"ops[{number}] ({name}): {error}") from None
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            raise Unwritable(f"ops[{number}] ({name}) lacks a field or has a wrong one: {error}") from None
    return program


def _apply(program: Program, name: str, fields: Fields) -> None:
    if name == "create":
        program.overwrite = fields.get("overwrite") is True
        program.parts = [*map(_slide, fields.get("slides", ())), *map(_sheet, fields.get("sheets", ()))] or [
            [*_numbered([*map(_block, fields.get("blocks", ()))]), *markup.parse(fields.get("content", ""))]
            + ([_table(fields["rows"])] if "rows" in fields else [])
        ]
    elif name == "add_slide":
        program.parts.insert(int(fields.get("index", len(program.parts) + 1)) - 1, _slide(fields))
    elif name == "add_sheet":
        program.parts.append(_sheet(fields))
    elif name == "export_pdf":
        program.pdf = str(fields.get("out") or "")
    elif _LOOKS.fullmatch(name) or (name == "add_table" and "cell_range" in fields):
        program.skipped.append(name)
    elif name in ("set_cell", "set_range"):
        _set(_grid(program, fields), fields)
    elif name == "add_chart":
        _part(program, fields).append(_chart(program, fields))
    elif name == "set_notes":
        _part(program, fields).append(Notes(plain(_text(fields["text"]))))
    elif name in (*_APPENDED, "add_table") and not fields.get("after_text"):
        _part(program, fields).append(_block({**fields, "type": _APPENDED.get(name, "table")}))
        _numbered(_part(program, fields))
    else:
        raise Unwritable("Unsupported operation. Put it all into create, or write a script.")


def _part(program: Program, fields: Fields) -> list[Block]:
    if "slide" in fields:
        return dict(enumerate(program.parts, 1))[int(fields["slide"])]
    if "sheet" in fields:
        return {plain(p[0].text): p for p in program.parts if isinstance(p[0], Heading)}[fields["sheet"]]
    return program.parts[0]


def _grid(program: Program, fields: Fields) -> Table:
    return [each for each in _part(program, fields) if isinstance(each, Table)][:1].pop()


def _text(value: Any) -> Text:
    if isinstance(value, dict):
        return _text(value.get("content", [value]))
    if type(value) in (int, float):
        return Number(value)
    if not isinstance(value, list):
        return "" if value is None else str(value)
    return tuple(
        Run(
            str(each["text"]),
            bold=bool(each.get("bold")),
            italic=bool(each.get("italic")),
            strike=bool(each.get("strike")),
            link=safe_link(each.get("link") or ""),
        )
        for each in (each if isinstance(each, dict) else {"text": each} for each in value)
    )


def _table(rows: Sequence[Any]) -> Table:
    if not all(isinstance(row, list) for row in rows):
        raise Unwritable("Each row has to be a list.")
    return squared([[*map(_text, row)] for row in rows])


def _block(fields: Fields) -> Block:
    match fields.get("type", "paragraph"):
        case "heading":
            return Heading(_text(fields["text"]), min(max(int(fields.get("level", 1)), 1), 6))
        case "paragraph" if item := fields.get("list"):
            marker = "1." if item.get("type") == "number" else markup.BULLET
            return Paragraph(_text(fields["text"]), max(int(item.get("level", 0)), 0) + 1, marker)
        case "paragraph":
            return Paragraph(_text(fields["text"]))
        case "table":
            return _table(fields["rows"])
        case "image":
            return Picture(str(fields.get("path") or fields["image_path"]))
        case "page_break":
            return Break(ends_page=True)
    raise Unwritable(f"There is no block of type {fields['type']}.")


def _numbered(blocks: list[Block]) -> list[Block]:
    counts: dict[int, int] = {}
    for block in blocks:
        depth = block.depth if isinstance(block, Paragraph) else 0
        counts = {level: count for level, count in counts.items() if level <= depth}
        if isinstance(block, Paragraph) and block.marker[:1].isdigit():
            counts[depth] = counts.get(depth, 0) + 1
            block.marker = f"{counts[depth]}."
    return blocks


def _slide(fields: Fields) -> list[Block]:
    def blocks() -> Iterator[Block]:
        is_cover = fields.get("layout") in ("title", "section_header") or "subtitle" in fields
        yield Heading(_text(fields.get("title")), 1 if is_cover else 2)
        if fields.get("subtitle"):
            yield Paragraph(_text(fields["subtitle"]))
        body = fields.get("body") or fields.get("bullets") or []
        for each in body["items"] if isinstance(body, dict) else [body] if isinstance(body, str) else body:
            item = each if isinstance(each, dict) else {"text": each}
            marker = markup.BULLET * bool(item.get("bullet", True))
            yield Paragraph(_text(item["text"]), max(int(item.get("level", 0)), 0) + bool(marker), marker)
        if table := fields.get("table"):
            yield _table(table["rows"] if isinstance(table, dict) else table)
        if fields.get("notes"):
            yield Notes(plain(_text(fields["notes"])))

    return [*blocks()]


def _sheet(fields: Fields) -> list[Block]:
    rows = [*filter(None, [fields.get("headers")]), *(fields.get("rows") or ())]
    return [Heading(str(fields.get("name") or fields.get("sheet") or "Sheet"), 2), _table(rows or [[""]])]


def _place(cell: str) -> tuple[int, int]:
    """The row and the column of B7, from 0."""
    if not (found := re.fullmatch(r"\$?([A-Z]{1,3})\$?([1-9]\d{0,6})", cell.upper())):
        raise Unwritable(f"{cell} is not a cell, such as B7.")
    column = sum((ord(letter) - ord("@")) * 26**at for at, letter in enumerate(reversed(found[1])))
    return int(found[2]) - 1, column - 1


def _set(table: Table, fields: Fields) -> None:
    top, left = _place(fields.get("cell") or fields["start_cell"])
    values = fields["rows"] if "rows" in fields else [[fields["value"]]]
    types = fields.get("types") or fields.get("type")
    height, width = max(top + len(values), len(table.rows)), left + max(map(len, values))
    if height * (width := max(width, len(table.rows[0]))) > _MOST_CELLS:
        raise Unwritable(f"A sheet can have {_MOST_CELLS:,} cells.")
    table.rows += [[] for _ in range(height - len(table.rows))]
    for cells in table.rows:
        cells += [""] * (width - len(cells))
    for down, row in enumerate(values):
        for across, value in enumerate(row):
            kind, cell = types[down][across] if isinstance(types, list) else types, _text(value)
            if kind == "formula":
                cell = Formula(f"={plain(cell).removeprefix('=')}")
            elif kind == "number":
                cell = Number(plain(cell))
            table.rows[top + down][left + across] = Literal(plain(cell)) if kind == "text" else cell


def _chart(program: Program, fields: Fields) -> Chart:
    kind, title = str(fields.get("chart_type", "bar")).lower(), str(fields.get("title") or "")
    if (kind := _LIKE.get(kind, kind)) not in CHARTS:
        raise Unwritable(f"A chart is one of: {', '.join(CHARTS)}.")
    if "data_range" not in fields:
        series = fields["series"]
        rows = zip(fields["categories"], *series.values(), strict=True)
        return Chart(_table([["", *series], *map(list, rows)]), kind, title)
    table = _grid(program, fields)
    (top, left), (bottom, right) = map(_place, fields["data_range"].split(":"))
    if bottom >= len(table.rows) or right >= len(table.rows[0]):
        raise Unwritable(f"{fields['data_range']} reaches beyond the sheet's cells.")
    return Chart(table, kind, title, range(left, right + 1), range(top, bottom + 1))
