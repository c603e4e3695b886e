"""Blocks as a PDF."""

import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from itertools import groupby
from typing import Any

from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle

from apodex_cli.documents import blocks as b
from apodex_cli.documents.writers import fonts, pdf_fonts, pictures, style

_SIZE, _HEADINGS, _TITLE = 10, (15, 12.5, 11, 10, 10, 10), 22
_GLYPH, _INDENT, _FRAME_PADDING = 0.68, 18, 6
_ROWS_AT_ONCE, _BELOW_HEADING = 500, 110
_ACCENT, _BAND, _RULE, _MUTED = (
    HexColor(f"#{each}") for each in (style.ACCENT, style.BAND, style.RULE, style.MUTED)
)


def write(blocks: Sequence[b.Block], remarks: list[str]) -> bytes:
    pdf_fonts.register(fonts.OWN, fonts.own_font())
    width, height = style.page_size([each for each in blocks if isinstance(each, b.Table)], _GLYPH)
    title = blocks[0] if isinstance(blocks[0], b.Heading) and b.is_title(blocks) else None
    levels = sorted({each.level for each in blocks if isinstance(each, b.Heading) and each is not title})
    story: list[Any] = []
    for block in blocks:
        if isinstance(block, b.Heading):
            size = _TITLE if block is title else _HEADINGS[levels.index(block.level)]
            look = {"textColor": _ACCENT, "spaceBefore": size, "spaceAfter": size / 2}
            # Keeping it with all of what follows would move a long table to the next page.
            story += [platypus.CondPageBreak(_BELOW_HEADING), _paragraph(_bold(block.text), size, **look)]
        else:
            story += _flowables(block, width - 2 * style.MARGIN, height * 0.6)

    def number(canvas: Any, document: Any) -> None:
        canvas.setFont(fonts.OWN, 8)
        canvas.drawCentredString(width / 2, style.MARGIN / 2, str(document.page))

    margins = {f"{side}Margin": style.MARGIN - _FRAME_PADDING for side in ("left", "right", "top", "bottom")}
    saved, name = io.BytesIO(), b.plain(title.text) if title else ""
    pages = platypus.SimpleDocTemplate(saved, pagesize=(width, height), title=name, author="", **margins)
    pages.build(story, onFirstPage=number, onLaterPages=number)
    remarks.append(f"Pages: {pages.page}.")
    return saved.getvalue()


def _bold(text: b.Text) -> b.Text:
    return tuple(replace(run, bold=True) for run in b.runs(text))


def _markup(run: b.Run) -> str:
    wanted, parts = pdf_fonts.face(run), []
    # A variation selector only chooses between two looks of a symbol.
    text = unicodedata.normalize("NFC", run.text).replace("\ufe0f", "")
    for font, characters in groupby(text, lambda each: pdf_fonts.font_for(each, wanted)):
        shown = escape("".join(characters), quote=False).replace("\n", "<br/>")
        if run.code:
            shown = re.sub(r"^ | (?= )", "&nbsp;", shown).replace("<br/> ", "<br/>&nbsp;")
        parts.append(f'<font name="{font}">{shown}</font>')
    markup = f"<strike>{''.join(parts)}</strike>" if run.strike else "".join(parts)
    return f'<a href="{escape(run.link)}" color="#{style.LINK}"><u>{markup}</u></a>' if run.link else markup


def _paragraph(text: b.Text, size: float = _SIZE, bullet: str = "", **look: Any) -> Any:
    markup = "".join(map(_markup, b.runs(text)))
    look = {"spaceAfter": 6, "bulletFontName": fonts.OWN, "bulletFontSize": size} | look
    form = ParagraphStyle("", fontName=fonts.OWN, fontSize=size, leading=size * 1.4, **look)
    return platypus.Paragraph(markup, form, bullet or None)


def _flowables(block: b.Block, room: float, highest: float) -> Iterator[Any]:
    match block:
        case b.Paragraph():
            indent = _INDENT * (min(block.depth, 8) + block.quoted) + 6 * bool(block.depth)
            look = {"leftIndent": indent, "bulletIndent": indent - _INDENT, "spaceBefore": 6 * (not indent)}
            look |= {"textColor": _MUTED} if block.quoted else {}
            yield _paragraph(block.text, _SIZE, block.marker, spaceAfter=3 if block.depth else 6, **look)
        case b.Code():
            box = {"backColor": _BAND, "borderPadding": 4, "spaceBefore": 10, "spaceAfter": 12}
            yield _paragraph((b.Run(block.text, code=True),), 8.5, **box)
        case b.Notes():
            yield _paragraph(block.text, textColor=_MUTED)
        case b.Table():
            for panel in style.panels(block, room, 9, 7, _GLYPH):
                header = [*map(_bold, panel.rows[0])]
                # Splitting one table over pages takes the square of its rows.
                for start in range(1, max(len(panel.rows), 2), _ROWS_AT_ONCE):
                    yield _table(panel, [header, *panel.rows[start : start + _ROWS_AT_ONCE]])
        case b.Chart():
            from apodex_cli.documents.writers.drawing import draw

            yield from _flowables(b.Picture("", data=draw(block)), room, highest)
        case b.Picture():
            image = platypus.Image(*pictures.fitted(block, room, highest), hAlign="LEFT")
            yield platypus.KeepTogether([image, _paragraph(block.caption, 8.5, textColor=_MUTED)])
        case b.Break():
            yield platypus.PageBreak() if block.ends_page else platypus.HRFlowable("100%", 0.5, color=_RULE)


def _table(panel: style.Panel, rows: Sequence[Sequence[b.Text]]) -> Any:
    cells = [
        [
            _paragraph(
                text,
                panel.size,
                alignment=TA_RIGHT if is_numeric else TA_LEFT,
                textColor="black" if number else "white",
            )
            for text, is_numeric in zip(row, panel.numeric, strict=True)
        ]
        for number, row in enumerate(rows)
    ]
    everywhere = (0, 0), (-1, -1)
    look = [
        ("BACKGROUND", (0, 0), (-1, 0), _ACCENT),
        ("ROWBACKGROUNDS", (0, 1), (-1, -1), [None, _BAND]),
        ("LINEBELOW", (0, -1), (-1, -1), 0.5, _RULE),
        ("VALIGN", *everywhere, "TOP"),
        *((side, *everywhere, style.PADDING) for side in ("LEFTPADDING", "RIGHTPADDING")),
    ]
    return platypus.LongTable(
        cells,
        panel.widths,
        style=look,
        repeatRows=1,
        splitInRow=1,
        hAlign="LEFT",
        spaceBefore=6,
        spaceAfter=12,
    )
