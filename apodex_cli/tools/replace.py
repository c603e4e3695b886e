"""The file_editor_str_replace tool."""

import difflib
import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from pydantic import BaseModel, Field

from apodex_cli.code.syntax import new_syntax_error
from apodex_cli.documents import kinds
from apodex_cli.documents.lines import bare_lines, indent_of, split_lines
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.files import TextFile, open_text, save_text, syntax_warning
from apodex_cli.tools.indentation import reindent
from apodex_cli.tools.lookalikes import as_in_file, unusual_characters
from apodex_cli.tools.spelling import editable_path
from apodex_cli.tools.splice import with_endings
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace

_BREAK = re.compile(r"\r\n|\n|\r")
_CANDIDATES = 9
_LINE_WIDTH = 200


class Edit(BaseModel):
    path: str
    old_str: str
    new_str: str
    replace_all: bool | None = Field(None, description="Replace every occurrence instead")


async def _run(call: Edit, workspace: Workspace, char_budget: int) -> Observation:
    file = await open_text(workspace, await editable_path(workspace, call.path, refused=kinds.RENDERED))
    try:
        text, count = replaced(file, call)
    except ToolError as error:
        raise ToolError(clip(str(error), char_budget)) from None
    workspace.seen.wrote(file.path, file.data, await save_text(workspace, file, text))
    warning, places = syntax_warning(file, text), f" in {count} places" if count > 1 else ""
    return Observation(f"Edited {file.name}{places}.{warning}", ok=not warning)


class _Match(NamedTuple):
    start: int
    end: int
    readings: list[str]
    """The texts that may be meant to stand there."""


def replaced(file: TextFile, edit: Edit) -> tuple[str, int]:
    """The new text, and how many places changed. Of several readings of an edit, the first that parses."""
    if not edit.old_str:
        raise ToolError("old_str is empty. Quote the lines to replace, or the line to insert next to.")
    old, new = _BREAK.split(edit.old_str), _BREAK.split(edit.new_str)
    found = _exact(file.text, old, new)
    # One more than is shown tells that there are more.
    most = None if edit.replace_all else _CANDIDATES + 1
    matches = [*islice(found, most)] or [*islice(_loose(file.text, old, new), most)]
    if not matches and (real := as_in_file(file.text, edit.old_str, edit.new_str)):
        return replaced(file, edit.model_copy(update={"old_str": real[0], "new_str": real[1]}))
    if not matches:
        raise ToolError(f"old_str is not in {file.name}.{_nearest(file, edit.old_str)}")
    if len(matches) > 1 and not edit.replace_all:
        raise _ambiguous(file, matches)
    matches = [*_apart(matches)]
    texts = [*dict.fromkeys(_applied(file.text, matches, reading) for reading in (0, -1))]
    return next((text for text in texts if not new_syntax_error(file.path, file.text, text)), texts[0]), len(
        matches
    )


def _apart(matches: list[_Match]) -> Iterator[_Match]:
    end = 0
    for match in matches:
        if match.start >= end:
            yield match
            end = match.end


def _applied(text: str, matches: list[_Match], reading: int) -> str:
    pieces, done = [], 0
    for start, end, readings in matches:
        pieces += [text[done:start], with_endings(text, start, end, readings[reading])]
        done = end
    return "".join([*pieces, text[done:]])


def _exact(text: str, old: list[str], new: list[str]) -> Iterator[_Match]:
    pattern = r"(?:\r\n|(?<!\r)\n|\r(?!\n))".join(map(re.escape, old))
    may_hang = len(new) > 1 and not any(map(str.strip, old[1:]))
    for match in re.finditer(f"(?=({pattern}))", text):
        start, end = match.span(1)
        before, variants = _BREAK.split(text[max(start - _LINE_WIDTH, 0) : start])[-1], [new]
        if may_hang and before and indent_of(before) == before:
            # Models forget that later lines need the first one's indentation. Only a parser can tell.
            variants.append([new[0], *(line and before + line for line in new[1:])])
        yield _Match(start, end, ["\n".join(lines) for lines in variants])


def _loose(text: str, old: list[str], new: list[str]) -> Iterator[_Match]:
    """Whole lines that differ from the quotation only in the blanks around them."""
    old, new = [*old], [*new]
    for edge in (0, -1):
        while old and not old[edge].strip():
            old.pop(edge)
            if new and not new[edge].strip():
                new.pop(edge)
    lines, offsets = bare_lines(text), [0, *accumulate(map(len, split_lines(text)))]
    stripped, wanted = [line.strip() for line in lines], [line.strip() for line in old]
    for first, line in enumerate(stripped):
        if old and line == wanted[0] and stripped[first : first + len(old)] == wanted:
            last = first + len(old) - 1
            if new in ([], [""]):
                yield _Match(offsets[first], offsets[last + 1], [""])
            else:
                fitted = "\n".join(reindent(lines[first : last + 1], old, new))
                yield _Match(offsets[first], offsets[last] + len(lines[last]), [fitted])


def _ambiguous(file: TextFile, matches: list[_Match]) -> ToolError:
    """Shows the first line of each match, between its neighbours."""
    lines = bare_lines(file.text)
    firsts = [len(_BREAK.findall(file.text, 0, match.start)) + 1 for match in matches[:_CANDIDATES]]
    around = sorted({number for first in firsts for number in (first - 1, first, first + 1)})
    shown = "\n".join(
        f"{number}{':' if number in firsts else '-'} {lines[number - 1][:_LINE_WIDTH]}"
        for number in around
        if 0 < number <= len(lines)
    )
    where = ", ".join(map(str, firsts)) + (" and more" if matches[_CANDIDATES:] else "")
    return ToolError(
        f"old_str occurs more than once in {file.name} (lines {where}). "
        f"Quote more lines around it, or set replace_all to change them all.\n{shown}"
    )


def _nearest(file: TextFile, old: str) -> str:
    lines, quoted = bare_lines(file.text), [line.strip() for line in bare_lines(old.strip())]
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    longest = max(quoted, key=len, default="")
    if not (close := difflib.get_close_matches(longest[:200], stripped, 1, cutoff=0.4)) or not longest:
        return " Read the file, and copy old_str from it."
    first = max(stripped.index(close[0]) - quoted.index(longest) - 1, 0)
    nearest = "\n".join(lines[first : first + len(quoted) + 2])
    return f"{unusual_characters(nearest, old)} The nearest lines start at line {first + 1}:\n{nearest}"


STR_REPLACE = typed_tool(
    "file_editor_str_replace",
    "Edit a file: replace old_str, which must occur exactly once, with new_str.",
    Effect.WRITES,
    Edit,
    _run,
    advanced=("replace_all",),
)
