"""Blocks as a Word document, with real styles, lists and charts."""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt, RGBColor

from apodex_cli.documents import blocks as b
from apodex_cli.documents.writers import pictures, style

_W = nsdecls("w")
_SIZES = {"Title": 24, "Heading 1": 16, "Heading 2": 13, "Heading 3": 11.5, "Caption": 9}
_INDENT, _DEEPEST, _LONG_CELL = 18, 9, 400
_CHART_SIZE = 460, 260


def write(blocks: Sequence[b.Block], remarks: list[str]) -> bytes:
    word: Any = docx.Document()
    width, height = style.page_size([each for each in blocks if isinstance(each, b.Table)])
    _set_up(word, width, height)
    room, has_title = width - 2 * style.MARGIN, b.is_title(blocks)
    levels = sorted({each.level for each in blocks[has_title:] if isinstance(each, b.Heading)})
    lists: dict[int, tuple[int, int]] = {}
    for block in blocks:
        match block:
            case b.Heading() if has_title and block is blocks[0]:
                _fill(word.add_paragraph(style="Title"), block.text)
                word.core_properties.title = b.plain(block.text)[:255]
            case b.Heading():
                _fill(word.add_paragraph(style=f"Heading {levels.index(block.level) + 1}"), block.text)
            case b.Paragraph():
                _paragraph(word, block, lists)
            case b.Code() | b.Notes():
                word.add_paragraph(block.text, "Code" if isinstance(block, b.Code) else "Quote")
            case b.Table():
                for panel in style.panels(block, room, 10, 8):
                    _table(word, panel)
            case b.Chart():
                _chart(word, block)
            case b.Picture():
                data, wide, high = pictures.fitted(block, room, height * 0.6)
                word.add_picture(data, Pt(wide), Pt(high))._inline.docPr.set("descr", block.caption)
                word.paragraphs[-1].paragraph_format.keep_with_next = bool(block.caption)
                if block.caption:
                    word.add_paragraph(block.caption, "Caption")
            case b.Break(ends_page=True):
                word.add_page_break()
            case b.Break():
                rule = f'<w:pBdr {_W}><w:bottom w:val="single" w:sz="4" w:color="{style.RULE}"/></w:pBdr>'
                word.add_paragraph()._p.get_or_add_pPr().append(parse_xml(rule))
    saved = io.BytesIO()
    word.save(saved)
    return saved.getvalue()


def _set_up(word: Any, width: int, height: int) -> None:
    page, styles = word.sections[0], word.styles
    page.page_width, page.page_height, page.orientation = Pt(width), Pt(height), int(width > height)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(style.MARGIN)
    word.core_properties.author = word.core_properties.comments = ""
    styles["Normal"].font.name, styles["Normal"].font.size = style.FONT, Pt(10.5)
    styles["Normal"].paragraph_format.space_after = Pt(7)
    for name, size in _SIZES.items():
        font = styles[name].font
        # A theme's font would win over the named one.
        styles[name].element.get_or_add_rPr()._remove_rFonts()
        font.size, font.color.rgb = Pt(size), RGBColor.from_string(style.ACCENT)
        if name.startswith("Heading"):
            spacing = styles[name].paragraph_format
            spacing.space_before, spacing.space_after = Pt(size), Pt(5)
    code, cell = (styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH) for name in ("Code", "Table Text"))
    code.base_style = cell.base_style = styles["Normal"]
    code.font.name, code.font.size = style.MONOSPACE, Pt(9)
    code.element.get_or_add_pPr().append(_shading(style.BAND))
    spacing = cell.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(3), Pt(3), 1
    styles["Quote"].paragraph_format.left_indent = Pt(_INDENT)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(parse_xml(f'<w:fldSimple {_W} w:instr="PAGE"><w:r><w:t/></w:r></w:fldSimple>'))


def _shading(colour: str) -> Any:
    return parse_xml(f'<w:shd {_W} w:val="clear" w:color="auto" w:fill="{colour}"/>')


def _fill(paragraph: Any, text: b.Text) -> list[Any]:
    added = []
    for run in b.runs(text):
        added.append(new := paragraph.add_run(run.text))
        if run.bold or run.italic or run.strike:
            new.bold, new.italic, new.font.strike = run.bold or None, run.italic or None, run.strike or None
        if run.code:
            new.font.name = style.MONOSPACE
        if run.link:
            new.underline, new.font.color.rgb = True, RGBColor.from_string(style.LINK)
            link = parse_xml(f"<w:hyperlink {_W}/>")
            link.set(qn("r:id"), paragraph.part.relate_to(run.link, RELATIONSHIP_TYPE.HYPERLINK, True))
            paragraph._p.append(link)
            link.append(new._r)
    return added


def _paragraph(word: Any, block: b.Paragraph, lists: dict[int, tuple[int, int]]) -> None:
    """`lists` has, for each depth, the numbering in use and the number that would continue it."""
    name = "List Number" if block.marker[:1].isdigit() else "List Bullet" if block.marker else None
    paragraph = word.add_paragraph(style=name or ("Quote" if block.quoted else None))
    _fill(paragraph, block.text)
    if block.depth:
        paragraph.paragraph_format.left_indent = Pt(_INDENT * (min(block.depth, _DEEPEST) + 0.5))
        paragraph.paragraph_format.first_line_indent = Pt(-_INDENT if name else 0)
        paragraph.paragraph_format.tab_stops.add_tab_stop(paragraph.paragraph_format.left_indent)
    if name == "List Number":
        number, (identity, expected) = int(block.marker[:-1]), lists.get(block.depth, (0, -1))
        if number != expected:
            numbering = word.part.numbering_part.element
            model = numbering.num_having_numId(word.styles[name].element.pPr.numPr.numId.val)
            restarted = numbering.add_num(model.abstractNumId.val)
            restarted.add_lvlOverride(0).add_startOverride(number)
            identity = restarted.numId
        paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = identity
        lists[block.depth] = identity, number + 1


def _table(word: Any, panel: style.Panel) -> None:
    table, text_style = word.add_table(0, len(panel.widths)), word.styles["Table Text"].style_id
    table.autofit = False
    for column, width in zip(table.columns, panel.widths, strict=True):
        column.width = Pt(width)
    for number, texts in enumerate(panel.rows):
        row = table.add_row()
        if max(len(b.plain(each)) for each in texts) < _LONG_CELL:
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:cantSplit {_W}/>"))
        if not number:
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {_W}/>"))
        for cell, text, is_numeric in zip(row.cells, texts, panel.numeric, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = text_style
            if is_numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if number % 2 == 0:
                cell._tc.get_or_add_tcPr().append(_shading(style.BAND if number else style.ACCENT))
            for run in _fill(paragraph, text):
                run.font.size = Pt(panel.size)
                if not number:
                    run.bold, run.font.color.rgb = True, RGBColor(255, 255, 255)
                    paragraph.paragraph_format.keep_with_next = True
    word.add_paragraph(style="Table Text")


def _chart(word: Any, chart: b.Chart) -> None:
    """Word reads the same chart part as PowerPoint, whose library can write one."""
    import pptx.oxml
    from pptx.chart.chart import Chart
    from pptx.opc.oxml import serialize_part_xml

    from apodex_cli.documents.writers.office_charts import chart_data, dress

    package, (kind, data) = word.part.package, chart_data(chart)
    space: Any = pptx.oxml.parse_xml(data.xml_bytes(kind))
    dress(Chart(space, None), chart, 9)  # type: ignore[no-untyped-call]
    part = Part(package.next_partname("/word/charts/chart%d.xml"), CONTENT_TYPE.DML_CHART, None, package)
    name = package.next_partname("/word/embeddings/data%d.xlsx")
    sheet = Part(name, CONTENT_TYPE.SML_SHEET, data.xlsx_blob, package)
    space.get_or_add_externalData().rId = part.relate_to(sheet, RELATIONSHIP_TYPE.PACKAGE)
    part._blob = serialize_part_xml(space)
    width, height = map(Pt, _CHART_SIZE)
    drawing = (
        f'<w:drawing {nsdecls("w", "wp", "a", "c", "r")}><wp:inline><wp:extent cx="{width}" cy="{height}"/>'
        f'<wp:docPr id="{word.part.next_id}" name="Chart"/><a:graphic>'
        '<a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/chart">'
        f'<c:chart r:id="{word.part.relate_to(part, RELATIONSHIP_TYPE.CHART)}"/>'
        "</a:graphicData></a:graphic></wp:inline></w:drawing>"
    )
    word.add_paragraph().add_run()._r.append(parse_xml(drawing))
