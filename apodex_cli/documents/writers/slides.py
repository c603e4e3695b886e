"""Blocks as slides. A heading or a rule starts one, and what does not fit goes on to the next."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import pptx
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml.ns import qn
from pptx.util import Pt

from apodex_cli.documents import blocks as b
from apodex_cli.documents.writers import pictures, style
from apodex_cli.documents.writers.office_charts import chart_data, dress, rgb
from apodex_cli.documents.writers.slide_text import (
    BOTTOM,
    GAP,
    INDENT,
    LEFT,
    ROOM,
    SIZES,
    TOP,
    Prose,
    fill,
    height_of,
    lines_of,
    pieces,
    row_height,
    write_paragraph,
)

_WIDTH, _HEIGHT = 960, 540
_COVER, _CONTENT, _TITLE_ONLY = 0, 1, 5
_LEAST_FIGURE, _SIDE, _LONGEST_SUBTITLE = 250, 330, 200


def write(blocks: Sequence[b.Block], remarks: list[str]) -> bytes:
    deck = _Deck()
    for number, (heading, body) in enumerate(_sections(blocks)):
        deck.title, deck.slide = heading.text, None
        shown = [each for each in body if not isinstance(each, b.Notes)]
        lead = [each for each in shown if isinstance(each, b.Paragraph) and not each.depth]
        is_brief = lead == shown and sum(len(b.plain(each.text)) for each in lead) <= _LONGEST_SUBTITLE
        if not shown or (is_brief and not number and not lead[3:]):
            deck.cover(lead)
        else:
            deck.content(shown)
        if notes := [each.text for each in body if isinstance(each, b.Notes)]:
            deck.slide.notes_slide.notes_text_frame.text = "\n".join(notes)
    deck.file.save(saved := io.BytesIO())
    remarks.append(f"Slides: {len(deck.file.slides)}.")
    return saved.getvalue()


def _sections(blocks: Sequence[b.Block]) -> Iterator[tuple[b.Heading, list[b.Block]]]:
    """A heading below the two highest levels stays on its slide."""
    levels = sorted({each.level for each in blocks if isinstance(each, b.Heading)})[:2]
    heading, body = b.Heading(""), list[b.Block]()
    for block in (*blocks, b.Break()):
        if isinstance(block, b.Break) or (isinstance(block, b.Heading) and block.level in levels):
            if heading.text or body:
                yield heading, body
            heading, body = block if isinstance(block, b.Heading) else b.Heading(""), []
        elif isinstance(block, b.Heading):
            body.append(b.Paragraph(tuple(replace(run, bold=True) for run in b.runs(block.text))))
        else:
            body.append(block)


def _place(shape: Any, top: float, height: float) -> None:
    shape.left, shape.top, shape.width, shape.height = Pt(LEFT), Pt(top), Pt(ROOM), Pt(height)


class _Deck:
    def __init__(self) -> None:
        self.file: Any = pptx.Presentation()
        self.title: b.Text = ""
        self.slide: Any = None
        self._y: float = TOP
        self._set_up()

    def _set_up(self) -> None:
        """The library's template is 4:3. The look goes into its master, so that new slides have it too."""
        file, master = self.file, self.file.slide_master
        stretch = Pt(_WIDTH) / file.slide_width
        file.slide_width, file.slide_height = Pt(_WIDTH), Pt(_HEIGHT)
        file.core_properties.author = file.core_properties.last_modified_by = ""
        file.core_properties.title = file.core_properties.comments = ""
        for owner in (master, *file.slide_layouts):
            for shape in (each for each in owner.placeholders if each._element.spPr.xfrm is not None):
                shape.left, shape.width = int(shape.left * stretch), int(shape.width * stretch)
        _place(master.placeholders[0], 26, 76)
        master._element.find(f".//{qn('p:titleStyle')}/{qn('a:lvl1pPr')}").set("algn", "l")
        look = master._element.find(f".//{qn('p:titleStyle')}//{qn('a:defRPr')}")
        look.attrib.update({"sz": "3000", "b": "1"})
        look.find(f".//{qn('a:schemeClr')}").set("val", "tx2")
        theme = next(each.target_part for each in master.part.rels.values() if each.reltype.endswith("theme"))
        for old, new in (("1F497D", style.ACCENT), ("4F81BD", style.ACCENT), ("Calibri", style.FONT)):
            theme._blob = theme.blob.replace(old.encode(), new.encode())
        background = file.slide_layouts[_COVER].background.fill
        background.solid()
        background.fore_color.rgb = rgb(style.ACCENT)

    def _start(self, layout: int, size: int = 30, lines: int = 1) -> None:
        self.slide, self._y = self.file.slides.add_slide(self.file.slide_layouts[layout]), TOP
        while size > 14 and lines_of(self.title, ROOM - 60, size, 0.58) > (lines if size > 24 else 2 * lines):
            size -= 2
        fill(self.slide.shapes.title.text_frame.paragraphs[0], self.title, size)

    def cover(self, lead: Sequence[b.Paragraph]) -> None:
        self._start(_COVER, 42, 2)
        title, subtitle = self.slide.placeholders
        _place(title, 150, 130)
        _place(subtitle, 290, 180)
        title.text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM
        frame = subtitle.text_frame
        for number, block in enumerate(lead):
            fill(frame.add_paragraph() if number else frame.paragraphs[0], block.text, 20)
        for paragraph in (*title.text_frame.paragraphs, *frame.paragraphs):
            paragraph.alignment = PP_ALIGN.LEFT
            for run in paragraph.runs:
                run.font.color.rgb = rgb("FFFFFF")
        if not lead:
            subtitle._element.getparent().remove(subtitle._element)

    def content(self, blocks: Sequence[b.Block]) -> None:
        prose: list[Prose] = []
        left = LEFT
        for block, after in pairwise((*blocks, None, None)):
            if isinstance(block, b.Paragraph | b.Code):
                prose += pieces(block)
                continue
            self._prose(prose)
            prose = []
            if isinstance(block, b.Table):
                if isinstance(after, b.Chart) and self._table_at_side(block):
                    left += _SIDE + INDENT
                    continue
                for panel in style.panels(block, ROOM, 16, 12):
                    self._table(panel)
            elif isinstance(block, b.Chart | b.Picture):
                self._figure(block, left)
                left = LEFT

    def _table_at_side(self, table: b.Table) -> bool:
        """Returns whether it is small enough to stand beside its chart."""
        panel, *others = style.panels(table, _SIDE, 16, 14)
        height = sum(row_height(panel, row) for row in panel.rows)
        if others or height >= BOTTOM - TOP:
            return False
        self._make_room(max(height + 1, _LEAST_FIGURE))
        top = self._y
        self._table(panel)
        self._y = top
        return True

    def _make_room(self, height: float, layout: int = _TITLE_ONLY) -> bool:
        """Returns whether that took a new slide."""
        if is_full := self.slide is None or self._y + height > BOTTOM:
            self._start(layout)
        return is_full

    def _prose(self, blocks: list[Prose]) -> None:
        fitting = (each for each in SIZES if sum(height_of(one, each) for one in blocks) <= BOTTOM - TOP)
        size = next(fitting, SIZES[-1])
        while blocks:
            is_new = self._make_room(height_of(blocks[0], size), _CONTENT)
            shape = self.slide.placeholders[1] if is_new else self.slide.shapes.add_textbox(0, 0, 1, 1)
            frame, top = shape.text_frame, self._y
            frame.word_wrap = True
            while blocks and (self._y == top or self._y + height_of(blocks[0], size) <= BOTTOM):
                write_paragraph(
                    frame.paragraphs[0] if self._y == top else frame.add_paragraph(), blocks[0], size
                )
                self._y += height_of(blocks.pop(0), size)
            _place(shape, top, self._y - top + GAP)
            self._y += 2 * GAP

    def _table(self, panel: style.Panel) -> None:
        height = partial(row_height, panel)
        header, *rows = panel.rows
        if any(height(header) + height(row) > BOTTOM - TOP for row in rows):
            raise b.Unwritable("A row of a table is higher than a slide. Shorten it, or use .docx.")
        while True:
            self._make_room(sum(map(height, (header, *rows[:3]))))
            shown, top = [header], self._y
            self._y += height(header)
            while rows and self._y + height(rows[0]) <= BOTTOM:
                self._y += height(rows[0])
                shown.append(rows.pop(0))
            size = Pt(sum(panel.widths)), Pt(self._y - top)
            table = self.slide.shapes.add_table(len(shown), len(header), Pt(LEFT + 7), Pt(top), *size).table
            for column, width in zip(table.columns, panel.widths, strict=True):
                column.width = Pt(width)
            for row, texts in zip(table.rows, shown, strict=True):
                row.height = Pt(height(texts))
                for cell, text, is_numeric in zip(row.cells, texts, panel.numeric, strict=True):
                    cell.margin_left = cell.margin_right = Pt(style.PADDING)
                    fill(cell.text_frame.paragraphs[0], text, panel.size)
                    cell.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT if is_numeric else PP_ALIGN.LEFT
            self._y += 2 * GAP
            if not rows:
                return

    def _figure(self, block: b.Chart | b.Picture, left: int) -> None:
        self._make_room(_LEAST_FIGURE)
        shapes, top, room = self.slide.shapes, Pt(self._y), BOTTOM - self._y
        if isinstance(block, b.Chart):
            kind, data = chart_data(block)
            frame = shapes.add_chart(kind, Pt(left), top, Pt(LEFT + ROOM - left), Pt(room), data)
            dress(frame.chart, block, 14)
        else:
            image, width, height = pictures.fitted(block, ROOM, room - 30 * bool(block.caption))
            shapes.add_picture(image, Pt((_WIDTH - width) / 2), top, Pt(width), Pt(height))
            if block.caption:
                frame = shapes.add_textbox(Pt(LEFT), top + Pt(height), Pt(ROOM), Pt(30)).text_frame
                frame.word_wrap, frame.paragraphs[0].alignment = True, PP_ALIGN.CENTER
                fill(frame.paragraphs[0], block.caption, 14)
        self._y = BOTTOM
