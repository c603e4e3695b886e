"""Finds the places in the sources that bear on a statement."""

import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from apodex_cli.session.records import Evidence
from apodex_cli.verify.claims.sources import REQUEST, Source
from apodex_cli.verify.claims.wording import figures, flat, words

_CANDIDATES = 200
_SHORT_OUTPUT = 3
_CHARS = 500


@dataclass(frozen=True)
class Passage:
    source: Source
    line: int
    closeness: float = 1.0
    """The share of the statement's words that it has."""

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


def quoting(quotation: str, sources: Sequence[Source]) -> Iterator[Passage]:
    parts = [part for part in map(flat, re.split(r"\.{3}|…", quotation)) if part]
    pattern = re.compile(rf"\b{'.{0,400}?'.join(map(re.escape, parts))}\b")
    for source in sources:
        lines = [f"{line} " if line else "" for line in map(flat, source.lines)]
        if found := pattern.search("".join(lines)):
            yield Passage(source, bisect(list(accumulate(map(len, lines))), found.start()))


def ranked(statement: str, subject: str, sources: Sequence[Source]) -> list[Passage]:
    """Lines that share words with the statement. A rare word counts for more, and a file's name for less."""
    stated = words(statement)
    wanted, claimed = stated | words(subject), [figure.text for figure in figures(statement)]
    frequency = Counter(word for source in sources for line in source.line_words for word in line & wanted)
    weight = {word: 1 / math.log(frequency[word] + 3) for word in wanted}
    scored = []
    for source in sources:
        named = words(source.name[-200:]) & wanted
        columns = {header: words(header) & wanted for header in {*source.headers}}
        brief = not source.path and len(source.lines) <= _SHORT_OUTPUT
        for at, line in enumerate(source.line_words):
            shared = line & wanted and line & wanted | columns[source.headers[at]]
            has_figure = any(text in source.lines[at] for text in claimed)
            if shared or (has_figure and (named or brief or not wanted)):
                score = (
                    sum(map(weight.__getitem__, shared)) + sum(map(weight.__getitem__, named - shared)) / 1.5
                )
                closeness = len((shared | named) & stated) / max(len(stated), 1)
                # What the user asked for is evidence of last resort.
                scored.append(
                    ((source.name != REQUEST, score + has_figure / 2), Passage(source, at, closeness))
                )
    return [passage for _, passage in sorted(scored, key=lambda pair: pair[0], reverse=True)[:_CANDIDATES]]


def _runs_on(line: str, following: str) -> bool:
    return (
        len(line.split()) >= 8
        and not line.rstrip().endswith((".", "!", "?", ":", "|"))
        and bool(following.strip())
        and not following.lstrip().startswith(("-", "*", "|", "#"))
    )
