"""DOC heading by heading, and PPT slide by slide."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import office_oxide
import olefile

from apodex_cli.documents.document import ENCRYPTED, Document, Unreadable, counted, one_line
from apodex_cli.documents.parsers import outline
from apodex_cli.documents.parsers.stand_ins import actual_kind
from apodex_cli.documents.text import decode

_WORD_97 = 0xC0
# From [MS-DOC]: FibBase.fWhichTblStm, FibRgFcLcb97.fcPlcfBteChpx, and sprmCFVanish when it is on.
_FLAGS_AT, _SECOND_TABLE, _RUN_PAGES_AT, _PAGE = 0x0B, 0x02, 0xFA, 512
_HIDDEN = re.compile(rb"\x3c\x08[\x01\x81]")

Node = Mapping[str, Any]


def parse(path: Path) -> Document:
    kind = actual_kind(path)
    try:
        with office_oxide.Document.from_bytes(path.read_bytes(), "doc" if kind == ".doc" else "ppt") as file:
            tree = file.to_ir()
    except office_oxide.OfficeOxideError as error:
        if "encrypted" in str(error):
            raise Unreadable(ENCRYPTED) from None
        raise
    sections = tree["sections"]
    document = _word(sections) if kind == ".doc" else outline.by_slides([*map(_slide, sections)])
    if kind == ".doc" and _is_before_unicode(path):
        _recode(document)
    elif kind == ".doc" and _has_hidden_text(path):
        document.summary += ", with hidden text not read"
    if pictures := _pictures(sections):
        document.summary += f", with {counted(pictures, 'picture')} not read"
    # The library says here what it had to leave out.
    for warning in (tree["metadata"].get("warnings") or ())[:3]:
        document.summary += f"; {one_line(warning)[:200]}"
    return document


def _is_before_unicode(path: Path) -> bool:
    if not olefile.isOleFile(str(path)):
        return True
    with olefile.OleFileIO(str(path)) as file:
        return int.from_bytes(file.openstream("WordDocument").read(4)[2:], "little") < _WORD_97


def _has_hidden_text(path: Path) -> bool:
    """The library leaves it out without a word. A page of runs has their bounds, then their formatting."""
    with olefile.OleFileIO(str(path)) as file:
        word = file.openstream("WordDocument").read()
        name = "1Table" if word[_FLAGS_AT] & _SECOND_TABLE else "0Table"
        table = file.openstream(name).read() if file.exists(name) else b""
    start, size = struct.unpack_from("<II", word, _RUN_PAGES_AT)
    listing = table[start : start + size]
    numbers = {int.from_bytes(listing[-4 * at :][:4], "little") for at in range(1, len(listing) // 8 + 1)}
    pages = filter(None, (word[number * _PAGE : (number + 1) * _PAGE] for number in numbers))
    return any(_HIDDEN.search(page, 5 * page[-1] + 4) for page in pages)


def _recode(document: Document) -> None:
    """The library takes the text of Word 6 and 95 for Western, whatever its alphabet."""

    def stored(text: str) -> bytes:
        return text.encode("cp1252", "replace")

    decoded = decode(stored("\n".join(document.lines)))
    if decoded and decoded.guessed and decoded.encoding not in ("cp1252", "latin-1"):
        document.summary += f", read as {decoded.encoding}"
        document.lines = [stored(line).decode(decoded.encoding, "replace") for line in document.lines]
        document.sections = [
            replace(each, place=stored(each.place).decode(decoded.encoding, "replace"))
            for each in document.sections
        ]


def _word(sections: Sequence[Node]) -> Document:
    blocks: list[str | outline.Heading] = []
    margins: dict[str, list[str]] = {}
    for section in sections:
        for node in section["elements"]:
            if node["type"] == "heading":
                blocks.append(outline.Heading(_text(node)))
            elif node["type"] in ("footnote", "endnote"):
                margins.setdefault(f"{node.get('marker') or node['type']}s", []).extend(_lines([node]))
            else:
                blocks += _lines([node])
        for name, margin in section.items():
            if name.endswith(("header", "footer")) and margin:
                margins.setdefault(name[-6:], []).extend(_lines(margin["content"]))
    return outline.by_headings("Word document", blocks, margins.items())


def _slide(section: Node) -> outline.Slide:
    texts, notes = (list(_lines(section.get(part) or ())) for part in ("elements", "speaker_notes"))
    return outline.Slide(texts, "\n".join(notes), is_hidden=bool(section.get("hidden")))


def _lines(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        if node["type"] in ("paragraph", "heading"):
            yield _text(node)
        elif node["type"] == "list":
            yield from _items(node)
        elif node["type"] == "table":
            yield from _table(node["rows"])
        else:
            yield from _lines(node.get("content") or ())


def _items(listing: Node) -> Iterator[str]:
    for item in listing["items"]:
        yield "- " + "\n".join(_lines(item["content"]))
        yield from _items(item["nested"]) if item.get("nested") else ()


def _table(rows: Sequence[Node]) -> Iterator[str]:
    """A cell that is merged downwards holds for each of its rows, which the library gives without it."""
    merged: dict[tuple[int, int], str] = {}
    for number, row in enumerate(rows):
        texts: list[str] = []
        for cell in [*row["cells"], None]:
            while (number, len(texts)) in merged:
                texts.append(merged.pop((number, len(texts))))
            for column in range(cell["col_span"]) if cell else ():
                text = one_line(" ".join(_lines(cell["content"]))) if cell and not column else ""
                last = min(number + cell["row_span"], len(rows)) if cell else 0
                merged |= {(below, len(texts)): text for below in range(number + 1, last)}
                texts.append(text)
        yield outline.row(texts)


def _text(node: Node) -> str:
    if node["type"] == "line_break":
        return "\n"
    if node["type"] != "text":
        return "".join(map(_text, node.get("content") or ()))
    is_raised, is_struck = node.get("vertical_align") == "superscript", bool(node.get("strikethrough"))
    return outline.styled(node["text"], is_raised=is_raised, is_struck=is_struck)


def _pictures(part: Any) -> int:
    if isinstance(part, dict):
        return 1 if part.get("type") == "image" else _pictures(list(part.values()))
    return sum(map(_pictures, part)) if isinstance(part, list) else 0
