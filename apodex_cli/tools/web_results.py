"""The text of the web tools' results, in FrontierAgent's form, and how it is read back from the log."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from apodex_cli.documents.document import one_line

SEARCH, FETCH, DOWNLOAD = "web_search", "web_fetch", "download_file"
FAILED, BLOCKED = "[ERROR]: ", "Blocked: "
URL = re.compile(r"https?://(?:[^\s<>\"`()\u3000-\u303f\uff00-\uffef]|\([^\s()]*\))+(?<![.,;:!?'*\]”»])")
"""One that stands in prose."""

_ENTRY = re.compile(r"(?m)^(?=\[\d+\] )")
_PAGE = re.compile(r"(?s)\[\d+\] URL: ([^\n]*)\n    Info: (.*)")
_FIELD = re.compile(r"(?m)^(?:\[\d+\]|   ) (Title|Date|Snippet|URL): (.*)")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\(https?://(?:[^\s()]|\([^\s()]*\))*\)")
_LABEL = re.compile(r"\[(?:passage, )?(.*?)(?:,? ?start_line=\d+|, continued)?\]")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str = ""
    date: str = ""


@dataclass(frozen=True)
class Excerpt:
    """What the model was shown of a page."""

    url: str
    lines: list[str]
    places: list[str]


def write_hits(hits: Iterable[Hit]) -> list[str]:
    """A field has one line, so that none can pass for another."""
    entries = []
    for number, hit in enumerate(hits, 1):
        fields = {"Date": hit.date[:40], "Snippet": hit.snippet[:600], "URL": hit.url}
        lines = [f"    {name}: {one_line(value)}" for name, value in fields.items() if value.strip()]
        entries.append("\n".join([f"[{number}] Title: {one_line(hit.title[:300])}", *lines]))
    return entries


def write_page(number: int, url: str, info: str) -> str:
    """No line of a page can pass for the start of another page."""
    return f"[{number}] URL: {one_line(url)}\n    Info: {_ENTRY.sub(' ', info)}"


def read_hits(result: str) -> list[Hit]:
    entries = ({name.lower(): value for name, value in _FIELD.findall(each)} for each in _ENTRY.split(result))
    return [Hit(**fields) for fields in entries if {"title", "url"} <= fields.keys()]


def read_pages(result: str) -> Iterator[Excerpt]:
    """Those that came, without the targets of their links and without what the runtime added in brackets."""
    for entry in filter(None, map(_PAGE.match, _ENTRY.split(result))):
        if entry[2].startswith((FAILED, BLOCKED)):
            continue
        excerpt, place = Excerpt(entry[1], [], []), ""
        # The first line says what kind of page it is.
        for line in entry[2].split("\n")[1:]:
            if label := _LABEL.fullmatch(line):
                place = label[1]
            elif line.strip():
                excerpt.lines.append(_LINK.sub(r"\1", line))
                excerpt.places.append(place)
        yield excerpt
