"""A small model's worker that takes facts from its share of the documents, as rows of a table."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.documents.document import Document
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.records import Row, Sought
from apodex_cli.session.status import Status, Stop
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.team.material import CHARS_PER_TOKEN
from apodex_cli.tools.secrets import explained

_MOST_CHARS, _HEAD_SHARE, _PASSAGES = 3200, 4, 8
_ROW_TOKENS = 900
_UNKNOWN, _NO_ROWS = "not stated", "None."
_BLANKS = (_UNKNOWN, _NO_ROWS.strip(".").lower())
_NUMERAL = re.compile(r"(?<=[^\W\d])\d+(?:[.,:/-]\d+)*")
FIGURE = re.compile(r"(?<!\w)(?:[-\u2212][^\s\w-]?)?[^\W\d]{0,40}\d(?:[\w.,:/-]{0,60}\w)?")
"""A word with a digit in it, such as -1,200 or v2.0rc1."""
_AFFIX = "[^\\s\\w.,\u2212-]{0,3}"
"""Such as a currency or a percent sign."""
_HEATS = (COLDEST, 0.0)
_HEADING = re.compile(r"#+ |\[[^\n]*\]\n|\w[^\n]*\n[-=~^]{3,}\s*$")


def reading_room(agent: Agent) -> int:
    """In characters. A small model overlooks more in a longer text, however large its window."""
    return min(_MOST_CHARS, int(agent.dialogue.window * CHARS_PER_TOKEN / 3))


def sections(lines: Sequence[str], span: range, room: int) -> Iterator[range]:
    """Each ends before a heading where it can, or else before a paragraph."""
    start = span.start
    while start < span.stop:
        end, size = start + 1, len(lines[start])
        while end < span.stop and (size := size + len(lines[end]) + 1) <= room:
            end += 1
        if end < span.stop:
            places = range(end, start + (end - start) // 3, -1)
            end = max(places, key=lambda at: (_is_heading(lines, at), not lines[at - 1].strip()))
        yield range(start, end)
        start = end


def _is_heading(lines: Sequence[str], at: int) -> bool:
    """As Markdown, reStructuredText and the parsers mark one."""
    return bool(_HEADING.match("\n".join(lines[at : at + 2])))


async def gather(job: Job, paths: Sequence[str], sought: Sought) -> list[Row]:
    rows: list[Row] = []
    for path in paths:
        document, name = await job.agent.workspace.library.open(path), short_name(path)
        if document.cut or document.unread:
            raise Stop(Status.UNVERIFIED, f"{name} is too long to be read whole. Split it.")
        rows += [Row(source=name, values=each) for each in await _rows_of(job, path, document, sought)]
    return rows


async def _rows_of(job: Job, path: str, document: Document, sought: Sought) -> list[tuple[str, ...]]:
    name, room, lines = short_name(path), reading_room(job.agent), document.lines
    if sought.is_one_row and len("\n".join(lines)) > room:
        rows = await _rows(job, name, await _telling_parts(job, path, document, sought, room), sought)
        if len(rows) < 2:
            return rows
        sought = sought.model_copy(update={"is_one_row": False})
    first, last = sought.lines or (1, len(lines))
    spans = sections(lines, range(first - 1, min(last, len(lines))), room)
    texts = ("\n".join(lines[each.start : each.stop]) for each in spans)
    return [row for text in filter(str.strip, texts) for row in await _rows(job, name, text, sought)]


async def _telling_parts(job: Job, path: str, document: Document, sought: Sought, room: int) -> str:
    """Its start, which says what it is, and the best passages."""
    library = job.agent.workspace.library
    head = "\n".join(document.lines)[: room // _HEAD_SHARE].rpartition("\n")[0]
    question = " ".join([*sought.columns, *sought.columns.values()])
    found = await library.search(question, await library.entries([path]), _PASSAGES, 0)
    chosen, left = [], room - len(head)
    for passage in found.passages:
        if len(passage.text) <= left and passage.text not in head:
            chosen.append(passage)
            left -= len(passage.text)
    return "\n[...]\n".join([head, *(each.text for each in sorted(chosen, key=lambda each: each.line))])


async def _rows(job: Job, name: str, text: str, sought: Sought) -> list[tuple[str, ...]]:
    """A value can have only figures that the text has. A reply that runs on costs one attempt."""
    figures = {*FIGURE.findall(f"{name} {text}"), *_NUMERAL.findall(text)}
    figure = "|".join(map(re.escape, sorted(figures)))
    word = rf"(?:[^\s\d]+|{_AFFIX}(?:{figure}){_AFFIX})" if figures else r"[^\s\d]+"
    block = _block(sought, rf"{word}(?:,? {word})*")
    # The plan may have taken a file for one row when it has several.
    regex = rf"{block}(?:\n\n{block})*" + ("" if sought.is_one_row else f"|{re.escape(_NO_ROWS)}")
    asked = prompt("gather", name=name, text=explained(text), sought=sought, unknown=_UNKNOWN, none=_NO_ROWS)

    def read(said: str) -> tuple[list[tuple[str, ...]], bool]:
        """The rows, up to one that comes more often than the text has it, and whether one did."""
        rows: list[tuple[str, ...]] = []
        for found in re.finditer(_block(sought, r"(\S.*)") + "\n", said):
            row = tuple(
                "" if value.strip(" .").lower() in _BLANKS else value.strip() for value in found.groups()
            )
            if row in rows and (sought.is_one_row or rows.count(row) >= min(map(text.count, row))):
                return rows, True
            rows.append(row)
        return rows, False

    question = Question(
        asked, prompt("assistant"), thinks=False, suffices=lambda said: said[-1:] == "\n" and read(said)[1]
    )
    for heat in _HEATS:
        (reply,) = await job.sample(question, _ROW_TOKENS, regex, count=1, heat=heat)
        rows, has_come_round = read(f"{reply.text}\n")
        # No server can be held to the form.
        is_grounded = figures.issuperset(FIGURE.findall(" ".join(chain(*rows))))
        is_whole = reply.stop == "end" or has_come_round
        if is_whole and is_grounded and (rows or reply.text.strip() == _NO_ROWS):
            return [row for row in rows if any(row)]
    raise Stop(Status.UNVERIFIED, f"The model's notes on {name} ran on, or had figures that are not in it.")


def _block(sought: Sought, value: str) -> str:
    return "\n".join(f"{re.escape(column)}: {value}" for column in sought.columns)
