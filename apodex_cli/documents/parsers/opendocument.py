"""ODT heading by heading, and ODP slide by slide."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from apodex_cli.documents.document import Document, one_line
from apodex_cli.documents.parsers import odf, outline

_UNREAD = {"image": "picture", "object": "embedded object", "object-ole": "embedded file"}


def parse(path: Path) -> Document:
    with odf.opened(path) as archive:
        shared, content = odf.tree(archive, "styles.xml"), odf.tree(archive, "content.xml")
        styles = odf.Styles(shared, content)
        for frame in list(content.iter("frame")):
            _add_chart(frame, archive)
    (body,) = content.iterfind("body/*")
    if body.tag == "presentation":
        document = outline.by_slides([_slide(page, styles) for page in body.findall("page")])
    else:
        document = _letter(body, shared, styles)
    # The first child of a frame is its content, and the others are previews of that.
    kinds = [frame[0].tag for frame in body.iter("frame") if len(frame)]
    document.summary += outline.not_read(kinds, _UNREAD)
    return document


def _add_chart(frame: Element, archive: zipfile.ZipFile) -> None:
    """A chart is a document of its own, which holds its numbers as a table."""
    for link in frame.findall("object"):
        part = f"{link.get('href', '').removeprefix('./').rstrip('/')}/content.xml"
        if part in archive.namelist():
            frame[:0] = odf.tree(archive, part).findall("body/chart/chart")


def _letter(body: Element, shared: Element, styles: odf.Styles) -> Document:
    def blocks(parent: Element) -> Iterator[str | outline.Heading]:
        for child in parent:
            # Numbered headings may be items of a list.
            if child.tag in ("section", "list", "list-item") and child.find(".//h") is not None:
                yield from blocks(child)
            else:
                yield from [outline.Heading(styles.text(child))] if child.tag == "h" else styles.block(child)

    margins: dict[str, list[str]] = {}
    own = odf.Styles(shared)
    for part in shared.iterfind("master-styles/master-page/*"):
        if part.tag.startswith(("header", "footer")) and part.get("display") != "false":
            margins.setdefault(part.tag[:6], []).extend(own.lines(part))
    for note in body.iter("note"):
        text = one_line(" ".join(styles.lines(note)))
        margins.setdefault(f"{note.get('note-class', 'footnote')}s", []).append(f"{styles.text(note)} {text}")
    margins["comments"] = _comments(body, styles)
    return outline.by_headings("OpenDocument text", blocks(body), margins.items())


def _slide(page: Element, styles: odf.Styles) -> outline.Slide:
    texts = [*styles.lines(page), *(f"[Comment: {each}]" for each in _comments(page, styles))]
    notes = "\n".join(line for part in page.iterfind("notes") for line in styles.lines(part))
    is_hidden = styles.setting(page.get("style-name"), "visibility") == "hidden"
    return outline.Slide(texts, notes, is_hidden)


def _comments(parent: Element, styles: odf.Styles) -> list[str]:
    return [one_line(" ".join(styles.lines(each))) for each in parent.iter("annotation")]
