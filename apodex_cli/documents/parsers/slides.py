"""PPTX, slide by slide, with tables, the numbers behind charts, and the speaker's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from apodex_cli.documents.document import Document, counted, one_line


def parse(path: Path) -> Document:
    slides = pptx.Presentation(str(path)).slides
    document = Document(f"presentation, {counted(len(slides), 'slide')}")
    for number, slide in enumerate(slides, 1):
        texts = list(_texts(slide.shapes))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            texts.append(f"Notes: {notes.text}")
        document.add(
            f"slide {number}",
            texts,
            detail="hidden"
            if slide.element.get("show") in ("0", "false")
            else ""
            if any(texts)
            else "no text",
        )
    return document


def _texts(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield _text(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield from _table(shape.table)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _text(frame: Any) -> str:
    """With the formatting that changes what it says."""

    def styled(run: Any) -> str:
        style = run.find(qn("a:rPr"))
        found = {} if style is None or not run.text.strip() else style.attrib
        text: str = "^" * (float(found.get("baseline", "0").rstrip("%")) > 0) + run.text
        return text if found.get("strike", "noStrike") == "noStrike" else f"~~{text}~~"

    return "\n".join("".join(map(styled, paragraph._p.content_children)) for paragraph in frame.paragraphs)


def _table(table: Any) -> Iterator[str]:
    """A cell that is merged downwards holds for each of its rows."""
    above: dict[int, str] = {}
    for row in table.rows:
        above |= {
            at: one_line(_text(cell.text_frame)) for at, cell in enumerate(row.cells) if not cell._tc.vMerge
        }
        yield " | ".join(above.values())


def _chart(chart: Any) -> Iterator[str]:
    try:
        for plot in chart.plots:
            yield " | ".join(["Chart", *plot.categories])
            yield from (" | ".join(map(str, [series.name, *series.values])) for series in plot.series)
    except (ValueError, NotImplementedError):
        yield "[a chart of a kind that cannot be read]"
