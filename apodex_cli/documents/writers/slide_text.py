"""The text of a slide: how much room it takes, in points, and how it is written."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pptx.oxml.ns import qn
from pptx.util import Pt

from apodex_cli.documents import blocks as b
from apodex_cli.documents.writers import style

LEFT, TOP, ROOM, BOTTOM = 48, 112, 864, 505
SIZES, GAP, INDENT = (22, 20, 18), 8, 30
_CODE_SIZE, _LEADING, _GLYPH, _MOST_LINES = 14, 1.2, 0.54, 16
Prose = b.Paragraph | b.Code


def lines_of(text: b.Text, width: float, size: float, glyph: float = _GLYPH) -> int:
    fit = max(int(width / (size * glyph)), 1)
    return sum(
        max(len(textwrap.wrap(line, fit)), math.ceil(style.characters(line) / fit), 1)
        for line in b.plain(text).split("\n")
    )


def height_of(block: Prose, size: float) -> float:
    if isinstance(block, b.Code):
        return lines_of(block.text, ROOM - 15, _CODE_SIZE, 0.61) * _CODE_SIZE * _LEADING + GAP
    return lines_of(block.text, ROOM - 15 - INDENT * min(block.depth, 5), size) * size * _LEADING + GAP


def row_height(panel: style.Panel, row: Sequence[b.Text]) -> float:
    cells = zip(row, panel.widths, strict=True)
    most = max(lines_of(text, width - 2 * style.PADDING, panel.size) for text, width in cells)
    return most * panel.size * _LEADING + 9


def pieces(block: Prose) -> Iterator[Prose]:
    """Each fits on a slide."""
    if height_of(block, SIZES[-1]) <= BOTTOM - TOP:
        yield block
    elif isinstance(block, b.Code):
        lines = [line[at : at + 95] for line in block.text.split("\n") for at in range(0, len(line) or 1, 95)]
        yield from (b.Code("\n".join(lines[at : at + 20])) for at in range(0, len(lines), 20))
    else:
        words: list[b.Run] = []
        for run in b.runs(block.text):
            for word in re.findall(r"\S{1,40}\s?|\s", run.text):
                if lines_of((*words, b.Run(word)), ROOM - 5 * INDENT, SIZES[-1]) > _MOST_LINES:
                    yield replace(block, text=tuple(words))
                    block, words = replace(block, marker=""), []
                words.append(replace(run, text=word))
        yield replace(block, text=tuple(words))


def fill(paragraph: Any, text: b.Text, size: float) -> None:
    paragraph.font.size = Pt(size)
    for run in b.runs(text):
        for number, line in enumerate(run.text.split("\n")):
            if number:
                paragraph.add_line_break()
            new = paragraph.add_run()
            new.text, new.font.size = line, Pt(size)
            new.font.bold, new.font.italic = run.bold or None, run.italic or None
            if run.strike:
                new.font._element.set("strike", "sngStrike")
            if run.code:
                new.font.name = style.MONOSPACE
            if run.link:
                new.hyperlink.address = run.link


def write_paragraph(paragraph: Any, block: Prose, size: float) -> None:
    paragraph.space_before, paragraph.space_after = Pt(0), Pt(GAP)
    is_code = isinstance(block, b.Code)
    item = b.Paragraph((b.Run(block.text, code=True),)) if isinstance(block, b.Code) else block
    depth, look = min(item.depth, 5), paragraph._p.get_or_add_pPr()
    paragraph.level = max(depth - 1, 0)
    look.attrib.update({"marL": str(Pt(INDENT * depth)), "indent": str(Pt(-INDENT * bool(item.marker)))})
    if item.marker[:1].isdigit():
        start = str(min(max(int(item.marker[:-1]), 1), 32767))
        # PowerPoint counts on from the item above only if both have the same start.
        for above in paragraph._p.itersiblings(qn("a:p"), preceding=True):
            if int(above.pPr.get("marL")) <= Pt(INDENT * depth):
                counter = above.pPr.find(qn("a:buAutoNum"))
                is_sibling = counter is not None and above.pPr.get("marL") == look.get("marL")
                start = counter.get("startAt") if is_sibling and start != "1" else start
                break
        look.append(look.makeelement(qn("a:buAutoNum"), {"type": "arabicPeriod", "startAt": start}))
    elif item.marker:
        look.append(look.makeelement(qn("a:buChar"), {"char": item.marker}))
    else:
        look.append(look.makeelement(qn("a:buNone"), {}))
    text = tuple(replace(run, italic=True) for run in b.runs(item.text)) if item.quoted else item.text
    fill(paragraph, text, _CODE_SIZE if is_code else size)
