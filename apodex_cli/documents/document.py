"""A document as lines of text. Both sides of the jail use this, so it needs only the standard library."""

import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

MOST_CHARACTERS = 16 << 20
BY_OCR = ", by OCR"
"""Ends the place of such text, so that every reference to it says so."""
OCR_FAILED = "OCR failed on it"
ENCRYPTED = "is encrypted with a password. The user must save a copy without one."
_WIDEST = 600


class Unreadable(Exception):
    """The message follows the file's name, and gives the cause and what to do."""


@dataclass(frozen=True)
class Section:
    """A page, a slide, a cell, a sheet, or the text under a heading."""

    start: int
    """The index of its first line."""
    place: str
    header: str = ""
    """Of a table: the line that names the columns."""
    page: int = 0
    """Of a page or a slide: its number."""
    unread: bool = False
    """Whether it is a picture that OCR has yet to read."""


@dataclass
class Document:
    summary: str = ""
    lines: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    tabular: bool = False
    cut: bool = False
    """Whether the file holds more than the lines do."""
    flaw: str = ""
    """What is wrong with a file that could be read all the same."""

    def add(
        self,
        place: str,
        texts: Iterable[str],
        *,
        detail: str = "",
        header: str = "",
        page: int = 0,
        unread: bool = False,
    ) -> None:
        """Long lines are wrapped, so that paging by lines reaches every word."""
        place = one_line(place)[:120]
        self.sections.append(Section(len(self.lines), place, header[:_WIDEST], page, unread))
        detail = "not read by OCR yet" if unread else detail
        self.lines.append(f"[{place}: {detail}]" if detail else f"[{place}]")
        for text in texts:
            for line in unicodedata.normalize("NFC", text).splitlines():
                if len(line) > _WIDEST:
                    self.lines += textwrap.wrap(line, _WIDEST, break_on_hyphens=False)
                elif line.strip():
                    self.lines.append(line.rstrip())

    def spans(self) -> list[tuple[Section, range]]:
        ends = [*(section.start for section in self.sections), len(self.lines)][1:]
        return [(each, range(each.start, end)) for each, end in zip(self.sections, ends, strict=True)]

    @property
    def unread(self) -> list[int]:
        return [section.page for section in self.sections if section.unread]

    def only(self, pages: Collection[int]) -> "Document":
        excerpt = replace(self, lines=[], sections=[])
        for section, span in self.spans():
            if section.page in pages:
                excerpt._keep(section, self.lines[span.start : span.stop])
        return excerpt

    def with_ocr(self, texts: Mapping[int, str | None]) -> "Document":
        """For each unread page what OCR found, or None if it failed. The page's own text stays, once."""
        merged = replace(self, lines=[], sections=[])
        for section, span in self.spans():
            lines = self.lines[span.start : span.stop]
            if not (section.unread and section.page in texts):
                merged._keep(section, lines)
                continue
            text, own = texts[section.page], {"".join(line.split()) for line in lines[1:]}
            new = [line for line in (text or "").splitlines() if re.sub(r"\s|\|", "", line) not in own]
            detail = OCR_FAILED if text is None else "" if new or own else "OCR found no text"
            merged.add(
                section.place + BY_OCR * bool(new), [*new, *lines[1:]], detail=detail, page=section.page
            )
        return merged

    def _keep(self, section: Section, lines: list[str]) -> None:
        self.sections.append(replace(section, start=len(self.lines)))
        self.lines += lines


def one_line(text: str) -> str:
    return " ".join(text.split())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
