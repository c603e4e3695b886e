"""A small model's worker that takes facts from its share of the documents, as rows of a table."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import chain

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.documents.document import OCR_FAILED, Document, one_line
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.records import Row, Sought
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.team.material import CHARS_PER_TOKEN
from apodex_cli.tools.secrets import explained
from sandbox.errors import FileError

_MOST_CHARS, _HEAD_SHARE, _PASSAGES = 3200, 4, 8
_ROW_TOKENS = 900
_UNKNOWN, _NO_ROWS = "not stated", "None."
_VALUE = r"(\S.*)"
_BLANKS = (_UNKNOWN, _NO_ROWS.strip(".").lower())
_NUMERAL = re.compile(r"(?<=[^\W\d])\d+(?:[.,:/-]\d+)*")
FIGURE = re.compile(r"(?<!\w)(?:[-\u2212][^\s\w-]?)?[^\W\d]{0,40}\d(?:[\w.,:/-]{0,60}\w)?")
"""A word with a digit in it, such as -1,200 or v2.0rc1."""
_AFFIX = "[^\\s\\w.,\u2212-]{0,3}"
"""Such as a currency or a percent sign."""
_UNSPACED = "[\u0e01-\u0e4f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
"""A letter of a script that puts no space between a word and a figure."""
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


async def gather(job: Job, paths: Sequence[str], sought: Sought) -> tuple[list[Row], list[str]]:
    """The rows, and a sentence for each file whose rows are missing."""
    rows: list[Row] = []
    gaps: list[str] = []
    for path in paths:
        name = short_name(path)
        try:
            document = await job.agent.workspace.library.open(path)
            if document.cut or document.unread:
                raise Unverified(f"{name} is too long to be read whole. Split it.")
            found = await _rows_of(job, path, document, sought)
            rows += [Row(source=name, values=each) for each in found]
            if sought.is_one_row and not found:
                gaps.append(f"Nothing was found in {name}.")
            if any(document.lines[each.start].endswith(f": {OCR_FAILED}]") for each in document.sections):
                gaps.append(f"OCR failed on a page of {name}.")
        except (FileError, Unverified) as failure:
            gaps.append(str(failure))
    return rows, gaps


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
    figures = {*_figures(f"{name} {text}"), *_NUMERAL.findall(text)}
    block = _block(sought, value_pattern(figures, text))
    # The plan may have taken a file for one row when it has several.
    regex = rf"{block}(?:\n\n{block})*" + ("" if sought.is_one_row else f"|{re.escape(_NO_ROWS)}")
    asked = prompt("gather", name=name, text=explained(text), sought=sought, unknown=_UNKNOWN, none=_NO_ROWS)

    def suffices(said: str) -> bool:
        return said.endswith("\n") and _read(said, text, sought)[1]

    question = Question(asked, prompt("assistant"), thinks=False, suffices=suffices)
    for heat in _HEATS:
        (reply,) = await job.sample(question, _ROW_TOKENS, regex, count=1, heat=heat)
        said = f"{reply.text}\n"
        rows, has_come_round = _read(said, text, sought)
        # No server can be held to the form.
        is_grounded = figures.issuperset(_figures(" ".join(chain(*rows))))
        rest = re.sub(_block(sought, _VALUE), "", said)
        has_broken_row = any(f"{column}:" in rest for column in sought.columns)
        is_whole = has_come_round or (reply.stop == "end" and not has_broken_row)
        if is_whole and is_grounded and (rows or reply.text.strip() == _NO_ROWS):
            return [row for row in rows if any(row)]
    raise Unverified(f"The model's notes on {name} ran on, broke off, or had figures that are not in it.")


def _figures(text: str) -> list[str]:
    return FIGURE.findall(re.sub(_UNSPACED, " ", text))


def value_pattern(figures: Set[str], text: str) -> str:
    """Words, with no figures but these."""
    figure = rf"{_AFFIX}(?:{'|'.join(map(re.escape, sorted(figures)))}){_AFFIX}"
    if re.search(_UNSPACED, text):
        before, after = rf"(?:[^\s\d]*{_UNSPACED})?", rf"(?:{_UNSPACED}[^\s\d]*)?"
        figure = f"{before}{figure}(?:{_UNSPACED}{before}{figure})*{after}"
    word = rf"(?:[^\s\d]+|{figure})" if figures else r"[^\s\d]+"
    return rf"{word}(?:,? {word})*"


def _read(said: str, text: str, sought: Sought) -> tuple[list[tuple[str, ...]], bool]:
    """The rows, none more often than the text has it, and whether the reply has come round.

    In a list, one row too many may be a slip, with more rows to come. Two together end it.
    """
    rows: list[tuple[str, ...]] = []
    text, has_slipped = one_line(text).casefold(), False
    for found in re.finditer(_block(sought, _VALUE) + "\n", said):
        row = tuple("" if each.strip(" .").lower() in _BLANKS else each.strip() for each in found.groups())
        most = 1 if sought.is_one_row else min(text.count(one_line(value).casefold()) for value in row)
        if rows.count(row) < max(most, 1):
            rows.append(row)
            has_slipped = False
        elif has_slipped or sought.is_one_row:
            return rows, True
        else:
            has_slipped = True
    return rows, False


def _block(sought: Sought, value: str) -> str:
    return "\n".join(f"{re.escape(column)}: {value}" for column in sought.columns)
