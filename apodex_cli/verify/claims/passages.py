"""Finds the places in the sources that bear on a statement."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, islice

from apodex_cli.documents.index import MemoryIndex
from apodex_cli.session.records import Evidence
from apodex_cli.verify.claims.sources import REQUEST, Source
from apodex_cli.verify.claims.wording import figures, flat, stemmed, words

_CANDIDATES = 200
_CLOSE = 0.6
_SHORT_OUTPUT = 3
_CHARS = 500
_LONGEST_OMISSION = 400


@dataclass(frozen=True)
class Passage:
    source: Source
    line: int
    closeness: float = 1.0
    """The share of the statement's words that it has."""

    @property
    def is_close(self) -> bool:
        """Whether the passage counts as being about the same thing as the statement."""
        return self.closeness >= _CLOSE

    @property
    def span(self) -> range:
        """A sentence may be wrapped over several lines. A row or a line of output stands alone."""
        lines, first, last = self.source.lines, self.line, self.line
        while first and first > self.line - 2 and _runs_on(lines[first - 1], lines[first]):
            first -= 1
        while last + 1 < len(lines) and last < self.line + 2 and _runs_on(lines[last], lines[last + 1]):
            last += 1
        return range(first, last + 1)

    @property
    def text(self) -> str:
        return " ".join(self.source.lines[at].strip() for at in self.span)

    def shown(self, wanted: set[str]) -> Evidence:
        source, text = self.source, self.text
        parts = (text[at : at + _CHARS] for at in range(0, max(len(text), 1), _CHARS // 4))
        text = max(parts, key=lambda part: len(words(part) & wanted))
        header = source.headers[self.line][:_CHARS]
        return Evidence(source=source.name, place=source.places[self.line], text=f"{header}\n{text}".strip())


class SourceSearch:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._lines = [(source, at) for source in sources for at in range(len(source.lines))]

    def near(self, statement: str, subject: str, among: Sequence[Source]) -> list[Passage]:
        """The lines of some of the sources that bear on a statement, best first."""
        claimed = [figure.text for figure in figures(statement)]
        # The figures are only hints, since one may have been taken from the wrong row.
        hits = self._index.search(re.sub(r"\d", " ", stemmed(f"{statement} {subject}")), " ".join(claimed))
        stated, wanted = words(statement), words(f"{statement} {subject}")
        names = {id(source): words(_title(source)) & wanted for source in among}

        def passages() -> Iterator[Passage]:
            for source, at in (self._lines[hit] for hit in hits if id(self._lines[hit][0]) in names):
                line, named = source.lines[at], names[id(source)]
                brief = not source.path and len(source.lines) <= _SHORT_OUTPUT
                if shared := words(line) & wanted:
                    shared |= words(source.headers[at])
                if shared or ((named or brief or not wanted) and any(text in line for text in claimed)):
                    yield Passage(source, at, len((shared | named) & stated) / max(len(stated), 1))

        def precedence(passage: Passage) -> tuple[bool, bool]:
            """The subject's own file comes first, and what the user asked for is evidence of last resort."""
            own = passage.is_close and names[id(passage.source)] & words(subject)
            return passage.source.name == REQUEST, not own

        return sorted(islice(passages(), _CANDIDATES), key=precedence)

    @cached_property
    def _index(self) -> MemoryIndex:
        title = cache(stemmed)
        return MemoryIndex(
            (stemmed(source.lines[at]), title(f"{_title(source)} {source.headers[at][:_CHARS]}"))
            for source, at in self._lines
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


def _title(source: Source) -> str:
    return source.name[-200:]


def _runs_on(line: str, following: str) -> bool:
    return (
        len(line.split()) >= 8
        and not line.rstrip().endswith((".", "!", "?", ":", "|"))
        and bool(following.strip())
        and not following.lstrip().startswith(("-", "*", "|", "#"))
    )
