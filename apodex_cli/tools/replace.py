"""The file_editor_str_replace tool."""

import difflib
import re
from itertools import accumulate

from apodex_cli.code.syntax import syntax_error
from apodex_cli.documents.lines import bare_lines, indent_of, split_lines
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.files import TextFile, open_text, save_text, syntax_warning
from apodex_cli.tools.indentation import reindent
from apodex_cli.tools.splice import splice
from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workspace import Workspace

_BREAK = re.compile(r"\r\n|\n|\r")


class StrReplace(Tool):
    name = "file_editor_str_replace"
    description = "Edit a file: replace old_str, which must occur exactly once, with new_str."

    path: str
    old_str: str
    new_str: str

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        file = await open_text(workspace, self.path)
        try:
            text = replaced(file, self.old_str, self.new_str)
        except ToolError as error:
            raise ToolError(clip(str(error), char_budget)) from None
        workspace.seen.wrote(file.path, file.data, await save_text(workspace, file, text))
        warning = syntax_warning(file, text)
        return Observation(f"Edited {file.name}.{warning}", ok=not warning)


def replaced(file: TextFile, old: str, new: str) -> str:
    """Where the edit can be read in more than one way, the first reading that parses."""
    if not old:
        raise ToolError("old_str is empty. Quote the lines to replace, or the line to insert next to.")
    readings = _exact(file, _BREAK.split(old), _BREAK.split(new)) or _loose(
        file, _BREAK.split(old), _BREAK.split(new)
    )
    if not readings:
        raise ToolError(f"old_str is not in {file.name}.{_nearest(file, old)}")
    return next((text for text in readings if not syntax_error(file.path, text)), readings[0])


def _exact(file: TextFile, old: list[str], new: list[str]) -> list[str]:
    pattern = r"(?:\r\n|(?<!\r)\n|\r(?!\n))".join(map(re.escape, old))
    spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", file.text)]
    if not spans:
        return []
    if len(spans) > 1:
        raise _ambiguous(file, [len(_BREAK.findall(file.text, 0, start)) + 1 for start, _ in spans[:9]])
    start, end = spans[0]
    before = _BREAK.split(file.text[:start])[-1]
    hangs = before and indent_of(before) == before and len(new) > 1 and not any(map(str.strip, old[1:]))
    # Models forget that later lines need the first one's indentation. Only a parser can tell that they did.
    variants = [new, [new[0], *(line and before + line for line in new[1:])]] if hangs else [new]
    return [splice(file.text, start, end, "\n".join(lines)) for lines in variants]


def _loose(file: TextFile, old: list[str], new: list[str]) -> list[str]:
    """Whole lines that differ from the quotation only in the blanks around them."""
    for edge in (0, -1):
        while old and not old[edge].strip():
            old.pop(edge)
            if new and not new[edge].strip():
                new.pop(edge)
    lines = bare_lines(file.text)
    stripped, wanted = [line.strip() for line in lines], [line.strip() for line in old]
    found = [
        i
        for i, line in enumerate(stripped)
        if old and line == wanted[0] and stripped[i : i + len(old)] == wanted
    ]
    if not found:
        return []
    if len(found) > 1:
        raise _ambiguous(file, [index + 1 for index in found[:9]])
    first, last = found[0], found[0] + len(old) - 1
    offsets = [0, *accumulate(map(len, split_lines(file.text)))]
    if new in ([], [""]):
        return [splice(file.text, offsets[first], offsets[last + 1], "")]
    fitted = reindent(lines[first : last + 1], old, new)
    return [splice(file.text, offsets[first], offsets[last] + len(lines[last]), "\n".join(fitted))]


def _ambiguous(file: TextFile, numbers: list[int]) -> ToolError:
    where = ", ".join(map(str, numbers))
    return ToolError(
        f"old_str occurs more than once in {file.name} (lines {where}). Quote more lines around it."
    )


def _nearest(file: TextFile, old: str) -> str:
    lines, quoted = bare_lines(file.text), [line.strip() for line in bare_lines(old.strip())]
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    longest = max(quoted, key=len, default="")
    if not (close := difflib.get_close_matches(longest[:200], stripped, 1, cutoff=0.4)) or not longest:
        return " Read the file, and copy old_str from it."
    first = max(stripped.index(close[0]) - quoted.index(longest) - 1, 0)
    return f" The nearest lines start at line {first + 1}:\n" + "\n".join(
        lines[first : first + len(quoted) + 2]
    )
