"""How letters and slides read, whichever format they are in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from apodex_cli.documents.document import Document, counted, one_line


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Slide:
    texts: Sequence[str]
    notes: str
    is_hidden: bool


def by_headings(
    summary: str, blocks: Iterable[str | Heading], margins: Iterable[tuple[str, list[str]]]
) -> Document:
    """`margins` are the headers, footers, notes and comments, each kind under its name."""
    sections: list[tuple[str, list[str]]] = [("start", [])]
    for block in blocks:
        if isinstance(block, str):
            sections[-1][1].append(block)
        elif title := one_line(block.text):
            sections.append((f'section "{title[:100]}"', [title] if title[100:] else []))
    document = Document(summary)
    for place, lines in (*sections, *margins):
        if place.startswith("section") or any(map(str.strip, lines)):
            document.add(place, lines)
    if not document.lines:
        document.summary += ", with no text"
    return document


def by_slides(slides: Sequence[Slide]) -> Document:
    document = Document(f"presentation, {counted(len(slides), 'slide')}")
    for number, slide in enumerate(slides, 1):
        texts = [*slide.texts, f"Notes: {slide.notes}"] if slide.notes.strip() else slide.texts
        detail = "hidden" if slide.is_hidden else "" if any(texts) else "no text"
        document.add(f"slide {number}", texts, detail=detail, page=number)
    return document


def not_read(parts: Sequence[str], nouns: Mapping[str, str]) -> str:
    """For the end of a summary. `parts` has the kind of each part, and `nouns` names the unread kinds."""
    unread = [counted(parts.count(kind), noun) for kind, noun in nouns.items() if kind in parts]
    return f", with {' and '.join(unread)} not read" if unread else ""


def row(cells: Iterable[str]) -> str:
    return " | ".join(cells).replace("|  ", "| ")


def styled(text: str, *, is_raised: bool, is_struck: bool) -> str:
    """With the formatting that changes what it says."""
    if not text.strip():
        return text
    text = "^" * is_raised + text
    return f"~~{text}~~" if is_struck else text
