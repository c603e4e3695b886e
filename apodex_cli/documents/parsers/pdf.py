"""PDF, page by page, with what is filled into its form and what is noted on it."""

import ctypes
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from apodex_cli.documents.document import BY_OCR, ENCRYPTED, Document, Unreadable, counted, one_line

# How PDFium marks the hyphen of a word that runs on to the next line.
_SOFT_HYPHENS = dict.fromkeys((0x02, 0xFFFE))
_AFTER_A_DIGIT = re.compile(r"(?<=\d)[-\u2212]?(?=\d)")
_RAISED, _SMALLER = 0.25, 0.9
_CHOICES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_MARKS = {raw.FPDF_ANNOT_STRIKEOUT: "Struck out", raw.FPDF_ANNOT_REDACT: "Marked for removal"}
_FULL_PAGE, _STAMP = 2500, 400
"""In characters."""
_PICTURED = 0.2
_SAMPLES = 20
_PIXELS = 4_500_000
"""About 220 dots an inch on A4."""


class _Page(NamedTuple):
    text: str
    is_scan: bool
    is_recognised: bool
    """Whether the text comes from another program's OCR."""


def parse(path: Path) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(ENCRYPTED) from None
        raise
    with pdf:
        pdf.init_forms()
        pages = [_page(page, pdf.formenv) for page in pdf]
        facts = [f"PDF, {counted(len(pages), 'page')}"]
        facts += ["with an XFA form that is not read"] * (pdf.get_formtype() == raw.FORMTYPE_XFA_FULL)
        if attached := pdf.count_attachments():
            facts.append(f"with {counted(attached, 'attached file')}, not read")
    document = Document(", ".join(facts))
    blank = sum(not (page.text or page.is_scan) for page in pages)
    if blank == len(pages):
        document.summary += ", with no text"
        return document
    document.summary += f", {blank} with no text" * bool(blank)
    for number, (text, is_scan, is_recognised) in enumerate(pages, 1):
        place = f"page {number}" + BY_OCR * is_recognised
        document.add(place, [text], detail="" if text else "no text", page=number, unread=is_scan)
    return document


def rendered(path: Path, number: int) -> Any:
    """A page as an RGB picture."""
    with pypdfium2.PdfDocument(path) as pdf:
        pdf.init_forms()
        page = pdf[number - 1]
        # A scan's page may have any size, even a point for each pixel.
        scale = (_PIXELS / page.get_width() / page.get_height()) ** 0.5
        return page.render(scale).to_pil().convert("RGB")


def _page(page: Any, form: Any) -> _Page:
    layer = page.get_textpage()
    text = _with_powers(layer).translate(_SOFT_HYPHENS).strip()
    is_recognised = _is_invisible(layer)
    is_scan = not is_recognised and _is_scan(page, layer, text)
    notes = list(_annotations(page, layer, form))
    page.close()
    return _Page("\n".join([text, *notes]).strip(), is_scan, is_recognised)


def _is_invisible(layer: Any) -> bool:
    """As the text is that a scanner's own OCR lays over the picture."""
    count = layer.count_chars()
    samples = (raw.FPDFText_GetTextObject(layer, at) for at in range(0, count, count // _SAMPLES + 1))
    modes = [raw.FPDFTextObj_GetTextRenderMode(each) for each in samples if each]
    return modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) / 2


def _is_scan(page: Any, layer: Any, text: str) -> bool:
    """Whether pictures fill much of the page, with no more text on them than a stamp has."""
    if len(text) > _FULL_PAGE:
        return False
    parts = list(page.get_objects(max_depth=1))
    # Letters may also be drawn as shapes.
    if not text:
        return any(part.type != raw.FPDF_PAGEOBJ_TEXT for part in parts)
    boxes = [part.get_bounds() for part in parts if _has_picture(page, part)]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    if area < _PICTURED * page.get_width() * page.get_height():
        return False
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return len(layer.get_text_bounded(min(lefts), min(bottoms), max(rights), max(tops))) < _STAMP


def _has_picture(page: Any, part: Any) -> bool:
    if part.type == raw.FPDF_PAGEOBJ_FORM:
        return any(each.type == raw.FPDF_PAGEOBJ_IMAGE for each in page.get_objects(form=part))
    return bool(part.type == raw.FPDF_PAGEOBJ_IMAGE)


def _with_powers(layer: Any) -> str:
    """A raised digit after a digit is a power or a footnote's mark, and no part of the number."""

    def marked(gap: re.Match[str]) -> str:
        at, then = (
            raw.FPDFText_GetCharIndexFromTextIndex(layer, each) for each in (gap.start() - 1, gap.end())
        )
        if min(at, then) < 0:
            return gap[0]
        (_, bottom, _, top), (_, low, _, high) = layer.get_charbox(at), layer.get_charbox(then)
        is_raised = (
            low - bottom > _RAISED * (top - bottom) and high > top and high - low < _SMALLER * (top - bottom)
        )
        return f"^{gap[0]}" if is_raised else gap[0]

    text: str = layer.get_text_range()
    return _AFTER_A_DIGIT.sub(marked, text)


def _annotations(page: Any, layer: Any, form: Any) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            yield from _field(annotation, form)
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            if kind in _MARKS and raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF()):
                marked = layer.get_text_bounded(box.left, box.bottom, box.right, box.top)
                yield f"[{_MARKS[kind]}: {one_line(marked)}]"
            if note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
                yield f"[Comment: {note}]"
        raw.FPDFPage_CloseAnnot(annotation)


def _field(annotation: Any, form: Any) -> Iterator[str]:
    """A field that the form's own list lacks still has its name and value."""
    name, value = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"V"))
    if form and (kind := raw.FPDFAnnot_GetFormFieldType(form, annotation)) >= 0:
        if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
            return
        names = (raw.FPDFAnnot_GetFormFieldAlternateName, raw.FPDFAnnot_GetFormFieldName)
        name = next(filter(None, (_string(each, form, annotation) for each in names)), name)
        value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
        if kind in _CHOICES:
            name += f" ({_string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation)})"
            value = "ticked" if raw.FPDFAnnot_IsChecked(form, annotation) else "not ticked"
    yield f"[Form field {name}: {value or 'empty'}]"


def _string(function: Callable[..., int], *arguments: Any) -> str:
    """PDFium gives a string's size, and then fills a buffer with it."""
    buffer = ctypes.create_string_buffer(size := function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return one_line(buffer.raw[:-2].decode("utf-16-le", "replace"))
