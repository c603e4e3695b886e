"""Finds the files that a task or a failing check points to."""

import re
from collections.abc import Iterable, Sequence

from apodex_cli.session.events import Checked
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError

_WORD = re.compile(r"(?<![\w./-])[\w./-]*\w")
_SEPARATED = re.compile(r"\w[./]")
_OPENED_AT_ONCE = 8


def words_in(text: str) -> set[str]:
    """A file's name is one word."""
    return {word.rstrip(".") for word in re.findall(r"[\w.-]+", text)}


def paths_in(text: str) -> list[str]:
    """The words that look like a file's name."""
    return [word for word in _WORD.findall(text) if _SEPARATED.search(word)]


def without_paths(text: str) -> str:
    return _WORD.sub(lambda word: "" if _SEPARATED.search(word[0]) else word[0], text)


async def pointed_to(task: str, failing: Sequence[Checked], workspace: Workspace) -> list[TextFile]:
    said = "\n".join([task, *(f"{check.command}\n{check.output}" for check in failing)])
    mentions = paths_in(workspace.as_named(said))
    return (
        await open_files(workspace, files_named(mentions, await project_files(workspace))) if mentions else []
    )


def files_named(mentions: Iterable[str], names: Sequence[str]) -> list[str]:
    found = []
    for mention in list(dict.fromkeys(mentions))[:100]:
        path = short_name(mention).removeprefix("./")
        matches = [name for name in names if name == path] or [
            name for name in names if name.endswith("/" + path)
        ]
        if len(matches) == 1 or path.startswith("/inputs/"):
            found.append(matches[0] if matches else path)
    return found


async def open_files(workspace: Workspace, paths: Sequence[str]) -> list[TextFile]:
    files = []
    for path in list(dict.fromkeys(paths))[:_OPENED_AT_ONCE]:
        try:
            files.append(await open_text(workspace, path))
        except (FileError, ToolError):
            continue
    return files
