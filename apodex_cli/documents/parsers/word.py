"""DOCX, heading by heading. The file does not say where its pages end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from apodex_cli.documents.document import Document, one_line
from apodex_cli.documents.parsers import outline

_PARAGRAPH, _TABLE, _ROW, _CELL = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc"))
_SIGNS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_NOTES = (qn("w:footnoteReference"), qn("w:endnoteReference"))
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = (qn("w:pPr"), qn("w:del"), qn("w:moveFrom"), _FALLBACK)
_STYLES = {qn("w:strike"): "~~{}~~", qn("w:dstrike"): "~~{}~~", qn("w:vanish"): "[hidden: {}]"}
_FORMULA = {qn("m:num"): "({})/", qn("m:den"): "({})", qn("m:sup"): "^({})", qn("m:rad"): "root({})"}
_UNREAD = {"image": "picture", "chart": "chart", "oleObject": "embedded object", "package": "embedded file"}
_MARGINS = ("header", "footer", "footnotes", "endnotes", "comments")


def parse(path: Path) -> Document:
    word = docx.Document(str(path))
    names = {style.style_id: (style.name or "").lower() for style in word.styles}
    headings = {key for key, name in names.items() if name.startswith(("heading", "title"))}
    blocks: list[str | outline.Heading] = []
    for block in _within(word.element.body, _PARAGRAPH, _TABLE):
        is_heading = block.tag == _PARAGRAPH and block.style in headings
        blocks += [outline.Heading(_text(block))] if is_heading else _lines(block)
    margins = [
        (kind, _margin(parse_xml(relation.target_part.blob)))
        for relation in word.part.rels.values()
        if (kind := relation.reltype.rpartition("/")[2]) in _MARGINS
    ]
    kinds = [relation.reltype.rpartition("/")[2] for relation in word.part.rels.values()]
    return outline.by_headings("Word document" + outline.not_read(kinds, _UNREAD), blocks, margins)


def _margin(root: Any) -> list[str]:
    texts = ((entry.get(qn("w:id")), one_line(" ".join(_lines(entry)))) for entry in root)
    return [f"[^{number}] {text}" if number else text for number, text in texts if text]


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """Unlike the library's own walk, this looks into content controls and tracked insertions."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child, *tags)


def _lines(element: Any) -> Iterator[str]:
    if element.tag == _PARAGRAPH:
        listed = element.find(f"{qn('w:pPr')}/{qn('w:numPr')}") is not None
        yield ("- " if listed else "") + _text(element)
    elif element.tag == _TABLE:
        above: dict[int, str] = {}
        for row in _within(element, _ROW):
            if row.find(f"{qn('w:trPr')}/{qn('w:del')}") is None:
                cells, at = [""] * row.grid_before, row.grid_before
                for cell in _within(row, _CELL):
                    # A cell that is merged downwards holds for each of its rows.
                    if cell.vMerge != "continue":
                        above[at] = one_line(" ".join(_lines(cell)))
                    cells.append(above.get(at, "") + " |" * (cell.grid_span - 1))
                    at += cell.grid_span
                yield " | ".join(cells)
    else:
        for block in _within(element, _PARAGRAPH, _TABLE):
            yield from _lines(block)


def _text(element: Any) -> str:
    if element.tag in (qn("w:t"), qn("m:t")):
        return str(element.text or "")
    if element.tag in _NOTES:
        return f"[^{element.get(qn('w:id'))}]"
    if element.tag == qn("w:sym"):
        return "[symbol]"
    inner = (child for child in element if child.tag not in _UNSEEN)
    text = _SIGNS.get(element.tag) or "".join(
        f"\n{_text(child)}\n" if child.tag == _PARAGRAPH else _text(child) for child in inner
    )
    return (
        _styled(element, text) if element.tag == qn("w:r") else _FORMULA.get(element.tag, "{}").format(text)
    )


def _styled(run: Any, text: str) -> str:
    """With the formatting that changes what it says."""
    for style in run.iterfind(f"{qn('w:rPr')}/*") if text.strip() else ():
        value = style.get(qn("w:val"), "true")
        if style.tag == qn("w:vertAlign") and value == "superscript" and not text.startswith("[^"):
            text = f"^{text}"
        elif style.tag in _STYLES and value not in ("0", "false", "off"):
            text = _STYLES[style.tag].format(text)
    return text
