"""Picks the sentences of a text that have to be checked, and marks those that do not hold."""

import re
from collections.abc import Iterator, Sequence

from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds
from apodex_cli.session.records import Claim
from apodex_cli.verify.claims.wording import FILE_NAME, figures, quotations, words

_FENCED = re.compile(r"^[ \t]*```(?s:.*?)(?:^[ \t]*```|\Z)", re.MULTILINE)
_BULLET = re.compile(r"^\s*(?:(?:[-*+>]|(?:\*\*)?\d{1,2}[.)]|#+)\s+)+")
_LIST = re.compile(r"^.*:[ \t*]*\n+(?:[ \t]*(?:[-*+]|\d{1,2}[.)]) .*\n?)+", re.MULTILINE)
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.)\s+(?=[A-Z\"“`*]|[\w/-]+\.[a-z])")
_I = r"(?:\b(?:I|we)(?:'ve| have)?(?: also| then| just)? |^\W*)"
_WROTE = r"(?:wrote|written|created|saved|generated|produced)\b"
_EDITED = r"(?:added|changed|edited|fixed|removed|renamed|replaced|set|updated|implemented)\b"
_EDIT = re.compile(rf"{_I}(?:{_WROTE}|{_EDITED})", re.IGNORECASE)
_DELIVERY = re.compile(rf"(?:{_I}|\b(was|were|been) (?:\w+ly )?){_WROTE}", re.IGNORECASE)
# After one of the first a name is no longer what was written, and after one of the second it is again.
_TURN = re.compile(
    r"(\b(?:from|using|with|around|on|of|for|by|which|that|like|[a-z]{3,}ed|read)\b)|\b(?:to|in|into|as)\b"
)
_DENIAL = re.compile(
    r"\b(?:not|no|never|cannot|unable|failed|will|would|can|could|if|when)\b|n't\b", re.IGNORECASE
)
_CHATTER = re.compile(r"^(?:I|we|let|please|if|you|here|feel)\b|[?:][^\w?:]*+$", re.IGNORECASE)
_TOTAL = re.compile(r"\b(?:total\w*|sum|together|combined|overall|in all)\b", re.IGNORECASE)
_ATTRIBUTION = re.compile(
    r"\b(?:sa(?:ys?|id)|state[sd]?|according|calls|reads|writes|notes|quot\w+|describes)\b", re.IGNORECASE
)
_OTHER_FILES = {".json", ".jsonl", ".png", ".svg", ".jpg", ".html", ".xml", ".yaml", ".yml", ".toml", ".zip"}
_LEAST_WORDS = 3


def key_statements(text: str, *, every_sentence: bool) -> list[str]:
    """Those with a figure, a quotation or a delivered file come first."""
    every = list(dict.fromkeys(sentences(text)))
    hard = [each for each in every if figures(each) or quotations(each) or said_to_be_written(each)]
    hard += [
        found.strip()
        for found in _LIST.findall(text)
        if _DELIVERY.search(found.partition("\n")[0]) and said_to_be_written(found)
    ]
    soft = [each for each in every if not _CHATTER.search(each) and len(words(each)) >= _LEAST_WORDS]
    return [*dict.fromkeys(hard + soft * every_sentence)]


def sentences(text: str) -> Iterator[str]:
    for line in map(without_bullet, _FENCED.sub("", text).splitlines()):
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


def is_total(statement: str) -> bool:
    return bool(_TOTAL.search(statement))


def attributes(statement: str) -> bool:
    """Whether it gives its quotation as someone's words."""
    return bool(_ATTRIBUTION.search(statement) or FILE_NAME.search(statement))


def tells_of_own_work(statement: str) -> bool:
    return bool(_EDIT.search(statement) or said_to_be_written(statement))


def said_to_be_written(statement: str) -> list[str]:
    """A lead-in may come with its list."""
    lead, *items = statement.splitlines() or [""]
    if _DENIAL.search(lead):
        return []
    names = [name for name in FILE_NAME.findall(lead) if name.startswith("/outputs/")]
    if deed := _DELIVERY.search(lead):
        names += FILE_NAME.findall(lead[: deed.start()])[-1:] if deed[1] else []
        turns, start = [""], deed.end()
        for name in FILE_NAME.finditer(lead, start):
            turns += _TURN.findall(lead[start : name.start()])
            names += [] if turns[-1] else [name[0]]
            start = name.start()
        names += [name for item in items for name in FILE_NAME.findall(item)[:1]]
    return [name for name in dict.fromkeys(names) if _is_file(name)]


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
    known = is_code(name) or kinds.suffix(name) in kinds.SEARCHED | _OTHER_FILES
    return known and not re.fullmatch(r"[A-Z][a-z]+\.js", name)
