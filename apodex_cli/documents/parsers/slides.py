"""PPTX, slide by slide, with tables, the numbers behind charts, and the speaker's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from apodex_cli.documents.document import Document, one_line
from apodex_cli.documents.parsers import outline


def parse(path: Path) -> Document:
    return outline.by_slides([_slide(each) for each in pptx.Presentation(str(path)).slides])


def _slide(slide: Any) -> outline.Slide:
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    is_hidden = slide.element.get("show") in ("0", "false")
    return outline.Slide(list(_texts(slide.shapes)), notes.text if notes else "", is_hidden)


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
        found = {} if style is None else style.attrib
        is_raised = float(found.get("baseline", "0").rstrip("%")) > 0
        is_struck = found.get("strike", "noStrike") != "noStrike"
        return outline.styled(run.text, is_raised=is_raised, is_struck=is_struck)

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
