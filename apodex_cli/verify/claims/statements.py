"""Picks the sentences of a text that have to be checked, and marks those that do not hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds
from apodex_cli.session.records import Claim
from apodex_cli.verify.claims.wording import figures, file_names, quotations, words

_FENCE = re.compile(r"\s*```\s*(\w*)")
_DATA = ("", "text", "txt", "output", "json", "csv", "tsv", "yaml", "markdown", "md")
"""The languages of code blocks that hold results, and no program."""
_BULLET = re.compile(r"^\s*(?:(?:[-*+>]|(?:\*\*)?\d{1,2}[.)]|#+)\s+)+")
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=[^\sa-z\d]|[\w/-]+\.[a-z])|(?<=。)\s*")
_OTHER_FILES = {".json", ".png", ".svg", ".jpg", ".html", ".xml", ".yaml", ".yml", ".toml", ".zip"}
_LEAST_WORDS = 3


def key_statements(text: str, *, every_sentence: bool) -> list[str]:
    """Those with a figure, a quotation or a file come first."""
    every = list(dict.fromkeys(sentences(text)))
    soft = [
        each
        for each in every
        if not re.search(r"[?:\uff1f][^\w?:]*+$", each) and len(words(each)) >= _LEAST_WORDS
    ]
    return [*dict.fromkeys([*filter(is_hard, every), *soft * every_sentence])]


def is_hard(statement: str) -> bool:
    return bool(figures(statement) or quotations(statement) or files_in(statement))


def sentences(text: str) -> Iterator[str]:
    """A row of a table is one, and so is a line with a figure in a block of results."""
    block = None
    for line, below in pairwise([*text.splitlines(), ""]):
        if fence := _FENCE.match(line):
            block = fence[1].lower() if block is None else None
        elif block is None and not _is_rule(below):
            yield from _split(without_bullet(line))
        elif block in _DATA and figures(line):
            yield line.strip()


def heading_of(statement: str, text: str) -> str:
    """For a row of a Markdown table, the one that names its columns."""
    above = text.partition(statement)[0].splitlines() if statement.startswith("|") else []
    return next((line for line, below in reversed([*pairwise(above)]) if _is_rule(below)), "")


def _is_rule(line: str) -> bool:
    return "|" in line and "-" in line and not line.strip("|-: ")


def _split(line: str) -> Iterator[str]:
    sentence, straight, curly = "", 0, 0
    for piece, gap in zip(_BREAK.split(line), [*_BREAK.findall(line), ""], strict=True):
        sentence += piece + gap
        straight, curly = straight + piece.count('"'), curly + piece.count("“") - piece.count("”")
        within_quotation = straight % 2 or curly > 0
        # A mark has to fall inside a table's last cell, or it is not shown.
        if not (within_quotation and gap) and (whole := sentence.strip().rstrip("| \t")):
            yield whole
            sentence, straight, curly = "", 0, 0


def without_bullet(line: str) -> str:
    return _BULLET.sub("", line)


def files_in(statement: str) -> list[str]:
    return [name for name in dict.fromkeys(file_names(statement)) if _is_file(name)]


def marked(text: str, doubts: Sequence[Claim], *, ahead: bool = False) -> str:
    """`ahead` is for a text that may be cut short, which must not part a claim from its mark."""
    marks = {claim.statement: f"[{claim.verdict.capitalize()}: {claim.reason}]" for claim in doubts}
    if not marks:
        return text
    longest_first = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    form = "{1} {0}" if ahead else "{0} {1}"
    return re.sub(
        rf"(?<!\w)(?:{longest_first})(?!\w)", lambda found: form.format(found[0], marks[found[0]]), text
    )


def _is_file(name: str) -> bool:
    """Neither json.loads nor Node.js is one."""
    known = is_code(name) or kinds.suffix(name) in kinds.SEARCHED | kinds.TABLES | _OTHER_FILES
    return known and not re.fullmatch(r"[A-Z][a-z]+\.js", name)
