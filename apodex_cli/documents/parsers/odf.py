"""What the OpenDocument formats share: the package, its styles, and text as it is shown."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse

from apodex_cli.documents.document import ENCRYPTED, Unreadable, one_line
from apodex_cli.documents.parsers import outline

_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n"}
# Deleted text, forms, descriptions of pictures, and what is shown apart from the text.
_UNSEEN = {
    *("tracked-changes", "forms", "desc", "binary-data", "annotation", "notes", "page-number", "number"),
    *("table-of-content-source", "alphabetical-index-source", "illustration-index-source"),
}
_MOST_REPEATS = 1024


def opened(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    if (name := "META-INF/manifest.xml") in archive.namelist() and b"encryption-data" in archive.read(name):
        raise Unreadable(ENCRYPTED)
    return archive


def elements(archive: zipfile.ZipFile, part: str) -> Iterator[Element]:
    """Each as it ends. Names lose their namespace, and LibreOffice's own attributes are marked."""
    with archive.open(part) as file:
        for _, element in iterparse(file):
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {
                "extended-" * ("documentfoundation" in name) + name.rpartition("}")[2]: value
                for name, value in element.attrib.items()
            }
            yield element


def tree(archive: zipfile.ZipFile, part: str) -> Element:
    if part == "styles.xml" and part not in archive.namelist():
        return fromstring("<none/>")
    *_, root = elements(archive, part)
    return root


def repeats(element: Element, what: str) -> int:
    return int(element.get(f"number-{what}", 1))


class Styles:
    def __init__(self, *roots: Element) -> None:
        self.named: dict[str, Element] = {}
        for root in roots:
            self.add(root)

    def add(self, root: Element) -> None:
        self.named |= {each.get("name", ""): each for each in root.iter() if each.tag.endswith("style")}

    def setting(self, name: str | None, key: str) -> str:
        """That of the style, or else of the nearest one that it is based on."""
        seen = set()
        while name in self.named and name not in seen:
            seen.add(name)
            style = self.named[name]
            if values := [each.attrib[key] for each in (style, *style) if key in each.attrib]:
                return values[0]
            name = style.get("parent-style-name")
        return ""

    def is_struck(self, name: str | None) -> bool:
        return self.setting(name, "text-line-through-style") not in ("", "none")

    def lines(self, element: Element) -> Iterator[str]:
        for child in element:
            yield from self.block(child)

    def block(self, element: Element) -> Iterator[str]:
        if element.tag in ("p", "h"):
            yield self.text(element)
        elif element.tag == "list-item":
            yield "- " + "\n".join(self.lines(element))
        elif element.tag == "table":
            yield from self._table(element)
        elif element.tag not in _UNSEEN:
            yield from self.lines(element)

    def text(self, element: Element) -> str:
        if element.tag in _UNSEEN or element.tag in _SIGNS:
            return _SIGNS.get(element.tag, "")
        if element.tag == "note":
            return f"[^{element.findtext('note-citation')}]"
        if element.tag in ("frame", "custom-shape", "g", "a") and element.find(".//p") is not None:
            return "\n".join(["", *self.lines(element), ""])
        # Line breaks in the XML are only blanks.
        text = (element.text or "").replace("\n", " ") + "".join(
            self.text(child) + (child.tail or "").replace("\n", " ") for child in element
        )
        name = element.get("style-name")
        position = self.setting(name, "text-position").partition(" ")[0]
        is_raised = position == "super" or (position.endswith("%") and float(position[:-1]) > 0)
        text = outline.styled(text, is_raised=is_raised, is_struck=self.is_struck(name))
        return f"[hidden: {text}]" if text.strip() and self.setting(name, "display") == "none" else text

    def _table(self, table: Element) -> Iterator[str]:
        """A cell that is merged downwards holds for each of its rows."""
        merged: dict[int, tuple[int, str]] = {}
        for number, row in enumerate(_rows(table)):
            texts: list[str] = []
            for cell in row:
                for _ in range(min(repeats(cell, "columns-repeated"), _MOST_REPEATS)):
                    end, text = merged.get(len(texts), (0, ""))
                    if cell.tag == "table-cell":
                        end, text = (
                            number + repeats(cell, "rows-spanned"),
                            one_line(" ".join(self.lines(cell))),
                        )
                        merged[len(texts)] = end, text
                    texts.append(text if number < end else "")
            yield outline.row(texts) if any(texts) else ""


def _rows(table: Element) -> Iterator[Element]:
    for child in table:
        if child.tag == "table-row":
            yield from [child] * min(repeats(child, "rows-repeated"), _MOST_REPEATS)
        else:
            yield from _rows(child)
