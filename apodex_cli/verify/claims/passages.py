"""Finds the places in the sources that bear on a statement."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from apodex_cli.documents.index import MemoryIndex
from apodex_cli.session.records import Evidence
from apodex_cli.verify.claims.sources import Source
from apodex_cli.verify.claims.wording import flat, words

_CANDIDATES = 200
_SHORT_OUTPUT, _AROUND = 12, 2
_CHARS = 700
_LONGEST_OMISSION = 400


@dataclass(frozen=True)
class Passage:
    source: Source
    line: int

    @property
    def span(self) -> range:
        """A sentence may be wrapped over several lines. A row or a line of output stands alone."""
        reach = _AROUND * self.source.is_prose
        return range(max(self.line - reach, 0), min(self.line + reach + 1, len(self.source.lines)))

    @property
    def text(self) -> str:
        return "\n".join(self.source.lines[at].strip() for at in self.span)

    @property
    def heading(self) -> str:
        return self.source.headers[self.line][:_CHARS]

    def shown(self, wanted: set[str]) -> Evidence:
        """A short output goes whole, since one line of it may explain another."""
        source, text = self.source, self.text
        if source.is_output and len(source.lines) <= _SHORT_OUTPUT:
            return Evidence(source=source.name, place="output", text="\n".join(source.lines)[: 2 * _CHARS])
        parts = (text[at : at + _CHARS] for at in range(0, max(len(text), 1), _CHARS // 4))
        text = max(parts, key=lambda part: len(words(part) & wanted))
        return Evidence(
            source=source.name, place=source.places[self.line], text=f"{self.heading}\n{text}".strip()
        )


class SourceSearch:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._lines = [
            Passage(source, at)
            for source in sources
            for at, line in enumerate(source.lines)
            if line.strip() and line not in source.headers[at + 1 : at + 2]
        ]

    def near(self, question: str, hints: str, among: Sequence[Source]) -> list[Passage]:
        """The lines of some of the sources, as the search of documents ranks them."""
        allowed = set(map(id, among))
        hits = (self._lines[hit] for hit in self._index.search(question, hints))
        return list(islice((each for each in hits if id(each.source) in allowed), _CANDIDATES))

    @cached_property
    def _index(self) -> MemoryIndex:
        return MemoryIndex(
            (each.source.lines[each.line], f"{each.source.name[-200:]} {each.heading}")
            for each in self._lines
        )


def quoting(quotation: str, sources: Sequence[Source]) -> Iterator[Passage]:
    parts = [f" {part} " for part in map(flat, re.split(r"\.{3}|…", quotation)) if part]
    for source in sources:
        lines = [f"{line} " if line else "" for line in map(flat, source.lines)]
        if starts := _starts(parts, " " + "".join(lines)):
            yield Passage(source, bisect(list(accumulate(map(len, lines))), starts[0]))


def _starts(parts: Sequence[str], text: str) -> list[int]:
    """Where the parts stand in a text, in order and close together. One pattern would backtrack for ever."""
    starts = [0] if text.strip() else []
    for later, part in enumerate(reversed(parts)):
        starts = [
            found.start()
            for found in re.finditer(f"{re.escape(part[:-1])}(?= )", text)
            if not later or bisect_left(starts, found.end()) < bisect(starts, found.end() + _LONGEST_OMISSION)
        ]
    return starts
