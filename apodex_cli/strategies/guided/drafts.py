"""A question for code, with the form of its reply and how that becomes patches.

Replies are plain Markdown outside the conversation: a small model writes worse code inside a call's quotes.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from apodex_cli.agent.dialogue import Question
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.languages import language_name
from apodex_cli.code.localisation import Fault
from apodex_cli.code.python import with_imports
from apodex_cli.code.source import Source
from apodex_cli.documents.lines import bare_lines
from apodex_cli.strategies.guided.patches import Patch
from inference.conversation import Reply

_BLOCK = re.compile(r"^[ \t]*```.*\n((?s:.*?))(?:^[ \t]*```|\Z)", re.MULTILINE)
_EDIT = re.compile(
    r"(?:Replace:\s*```.*\n(.*)\n\s*```\s*With:|New function in (.*):)"
    r"\s*```.*\n((?s:.*?))^[ \t]*```",
    re.MULTILINE,
)
ANY_LINE = r"(?:(?:[^`\n]|`[^`\n])[^\n]*|`)?\n"
# No comment and no docstring, which would take most of a reply's tokens.
_PYTHON_START = r"""[^\s#`"']|""?[^"\n]|''?[^'\n]"""
_OTHER_START = r"[^\s/`]|/[^/*\n]|`[^`\n]"


@dataclass(frozen=True)
class Draft:
    question: Question
    regex: str
    tokens: int
    patches: Callable[[Reply], Sequence[Patch | None]]
    """One for each way to read the reply."""


@dataclass(frozen=True)
class Miss:
    """A patch that was tried, and how it failed."""

    patch: Patch
    fault: Fault
    broke: bool
    """Whether it broke a test that had passed."""
    passing: int = 0
    """How many tests pass with it."""


def code_in(reply: str) -> list[str]:
    return _BLOCK.findall(reply)


def quotable_lines(parts: Sequence[Excerpt], *, with_prose: bool) -> dict[str, list[tuple[Excerpt, int]]]:
    """Each line that says something, with its places."""
    found: dict[str, list[tuple[Excerpt, int]]] = {}
    for part in parts:
        for number, line in enumerate(part.lines, part.start):
            if any(map(str.isalnum, line)) and (with_prose or number not in part.source.prose):
                found.setdefault(line.strip(), []).append((part, number))
    return found


def replacement(parts: Sequence[Excerpt], quotable: Collection[str], *, with_prose: bool) -> str:
    languages = dict.fromkeys(language_name(part.path) for part in parts)
    fence, lines = f"```(?:{'|'.join(languages)})\n", "|".join(map(re.escape, quotable))
    new = ANY_LINE if with_prose or "" in languages else code_line(languages)
    return rf"Replace:\n{fence}[ \t]*(?:{lines})\n```\nWith:\n{fence}(?:{new})*```"


def code_line(languages: Collection[str]) -> str:
    starts = dict.fromkeys(_PYTHON_START if name == "python" else _OTHER_START for name in languages)
    return rf"(?:[ \t]*(?:{'|'.join(starts)})[^\n]*)?\n"


def edits_in(reply: Reply) -> list[tuple[str, str, str]]:
    """Those that are whole: the quoted line or the file's path, and the code."""
    return [(old.strip(), path.strip("` "), code) for old, path, code in _EDIT.findall(reply.text)]


def imported(source: Source, text: str, reply: str) -> str:
    if language_name(source.path) != "python":
        return text
    imports = (line.strip() for line in bare_lines(reply) if line.lstrip().startswith(("import ", "from ")))
    return with_imports(text, "\n".join(line for line in imports if not line.endswith("(")), source.text)
