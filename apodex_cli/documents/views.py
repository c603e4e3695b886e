"""What the model is shown of a document or of a search, within the room that there is."""

from collections.abc import Iterable
from dataclasses import dataclass

from apodex_cli.documents.document import BY_OCR, Document, counted
from apodex_cli.documents.library import Findings
from apodex_cli.session.jail_paths import short_name

_FEWEST_PAGE_LINES = 250
_CHARS_PER_LINE = 48
_FEWEST_PASSAGES = 5
_CHARS_PER_PASSAGE = 2400
_SMALL_TABLE_LINES = 60
_FIRST_LINES = 8
_FOOTER = 120
_GAPS = 3


@dataclass(frozen=True)
class View:
    text: str
    whole: bool
    unread: tuple[int, ...] = ()
    """The pages that it had room for, but that OCR has yet to read."""


def page_lines(char_budget: int) -> int:
    return max(_FEWEST_PAGE_LINES, char_budget // _CHARS_PER_LINE)


def most_passages(char_budget: int) -> int:
    return max(_FEWEST_PASSAGES, char_budget // _CHARS_PER_PASSAGE)


def opening(name: str, document: Document, char_budget: int) -> View:
    """The first page. Of a large table, its shape and first rows."""
    size = sum(len(line) + 1 for line in document.lines) + len(title(name, document)) + _FOOTER
    if not document.tabular or (size <= char_budget and len(document.lines) <= _SMALL_TABLE_LINES):
        return page(name, document, char_budget, 1, None)
    shown, spans = [title(name, document)], document.spans()
    share = (char_budget - len(shown[0])) // len(spans) - _FOOTER
    for _, span in spans:
        first = document.lines[span.start : min(span.stop, span.start + _FIRST_LINES)]
        # A row of totals at the end would otherwise be summed with the rest.
        last = "" if document.cut else f" The last: {document.lines[span[-1]][:_FOOTER]}"
        lines = fitting(first, share - len(last)) or [first[0][: max(share, _FOOTER)]]
        if len(lines) < len(span):
            lines.append(f"[More rows from start_line={span.start + len(lines) + 1}.{last}]")
        shown.append("\n".join(lines))
    kept = fitting(shown, char_budget - _FOOTER) or shown[:1]
    if len(kept) < len(shown):
        kept.append(f"[More from start_line={spans[len(kept) - 1][1].start + 1}.]")
    return View(
        "\n".join([*kept, "[These are only the first rows. Compute from all with a query or a script.]"]),
        False,
    )


def page(
    name: str,
    document: Document,
    char_budget: int,
    start: int,
    end: int | None,
    *,
    until_unread: bool = False,
) -> View:
    """`until_unread` stops before a page that waits for OCR, since the lines after it will move."""
    total, above = len(document.lines), [title(name, document)]
    section = next((each for each, span in document.spans() if start - 1 in span[1:]), None)
    if section:
        above += filter(
            None, [section.place and f"[{section.place}, continued]", section.header[: char_budget // 4]]
        )
    left = char_budget - sum(len(line) + 1 for line in above) - _FOOTER
    wanted = document.lines[start - 1 : end if end and end >= start else start - 1 + page_lines(char_budget)]
    shown = fitting(wanted, left) or [f"{line[: max(left, _FOOTER)]} [cut]" for line in wanted[:1]]
    last = start + len(shown) - 1
    unread = [
        each for each, span in document.spans() if each.unread and start <= span.stop and span.start < last
    ]
    if until_unread and unread and unread[0].start >= start:
        shown, last = shown[: unread[0].start - start + 1], unread[0].start
    whole = shown == document.lines and not document.cut and not unread
    if not whole:
        more = f" For more, use start_line={last + 1}." if last < total else ""
        beyond = " Only a script can read what is left out." if document.cut and not more else ""
        known = f"{total} so far" if document.unread else f"{'the first ' * document.cut}{total}"
        shown.append(f"[lines {start}-{last} of {known}.{more}{beyond}]")
    return View("\n".join([*above, *shown]), whole, tuple(each.page for each in unread))


def title(name: str, document: Document) -> str:
    facts = [document.summary, document.flaw]
    if any(section.place.endswith(BY_OCR) for section in document.sections):
        facts.append("text by OCR may have mistakes")
    if waiting := len(document.unread):
        facts.append(f"{counted(waiting, 'page')} still to be read by OCR")
    return f"[{name}: {'; '.join(filter(None, facts))}]"


def hits(findings: Findings, char_budget: int) -> str:
    gaps = [f"[{gap}]" for gap in findings.gaps[:_GAPS]]
    if more := len(findings.gaps[_GAPS:]):
        gaps.append(f"[{more} more files could not be searched whole.]")
    texts = []
    for passage in findings.passages:
        where = ", ".join(filter(None, (short_name(passage.path), passage.place)))
        header = f"{passage.header}\n" if passage.header and passage.header not in passage.text else ""
        texts.append(f"[{where}, start_line={passage.line}]\n{header}{passage.text}\n")
    left = max(char_budget - sum(map(len, gaps)), char_budget // 2)
    shown = fitting(texts, left) or [text[:left] for text in texts[:1]]
    return "\n".join([*(shown or ["No passage matches. Try other words."]), *gaps]).rstrip()


def fitting(lines: Iterable[str], char_budget: int) -> list[str]:
    kept = []
    for line in lines:
        if (char_budget := char_budget - len(line) - 1) < 0:
            break
        kept.append(line)
    return kept
