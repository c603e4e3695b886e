"""How letters and slides read, whichever format they are in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from apodex_cli.documents.document import Document, one_line


@dataclass(frozen=True)
class Heading:
    text: str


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


def add_slide(document: Document, number: int, texts: Sequence[str], notes: str, *, is_hidden: bool) -> None:
    texts = [*texts, f"Notes: {notes}"] if notes.strip() else texts
    detail = "hidden" if is_hidden else "" if any(texts) else "no text"
    document.add(f"slide {number}", texts, detail=detail, page=number)


def row(cells: Iterable[str]) -> str:
    return " | ".join(cells).replace("|  ", "| ")


def styled(text: str, *, is_raised: bool, is_struck: bool) -> str:
    """With the formatting that changes what it says."""
    if not text.strip():
        return text
    text = "^" * is_raised + text
    return f"~~{text}~~" if is_struck else text
