"""Finds the files that a task or a failing check points to."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from apodex_cli.code.roles import is_test_file
from apodex_cli.session.events import Checked, Stepped
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile, open_text
from apodex_cli.tools.listing import SMALL_PROJECT, project_files
from apodex_cli.tools.read import page
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.score import failure_signature
from sandbox.errors import FileError

PATH = re.compile(r"[\w./-]*\w[./][\w./-]*\w")
_IMPORT = re.compile(r"^\s*(?:from|import|use|mod|#include|source)\b.*|\brequire\(.*", re.MULTILINE)
_OPENED_AT_ONCE = 8
_DEEPEST_IMPORT = 4
_LARGEST_LEAD = 3000


async def pointed_to(task: str, failing: Sequence[Checked], workspace: Workspace) -> list[TextFile]:
    """Nearest first."""
    mentions = PATH.findall("\n".join([task, *(f"{check.command}\n{check.output}" for check in failing)]))
    if not mentions:
        return []
    names = await project_files(workspace)
    files = layer = await _open(workspace, _named(mentions, names))
    for _ in range((_DEEPEST_IMPORT if len(names) <= SMALL_PROJECT else 1) if failing else 0):
        layer = await _open(workspace, _imported(layer, set(names) - {file.name for file in files}))
        files = [*files, *layer]
    return files


async def fresh_leads(
    workspace: Workspace,
    failing: Sequence[Checked],
    before: Sequence[Checked],
    steps: Sequence[Stepped],
    char_budget: int,
) -> tuple[bool, dict[str, str]]:
    """Whether the failure names code that it did not before these steps, and that they left alone.

    With it comes the text of those such files that the model has not read.
    """
    changes = workspace.ledger.changes(steps)
    now, earlier = (PATH.findall(failure_signature(results)) for results in (failing, before))
    if set(now) <= set(earlier):
        return False, {}
    names = await project_files(workspace)
    known = {*_named(earlier, names), *(short_name(change.path) for change in changes)}
    fresh = [name for name in _named(now, names) if name not in known and not is_test_file(name)]
    shown, left = {}, min(char_budget, _LARGEST_LEAD)
    for file in await _open(workspace, fresh):
        if file.path not in workspace.seen.files and len(file.text) <= left:
            shown[file.name] = page(workspace, file, left)
            left -= len(file.text)
    return bool(fresh), shown


def _named(mentions: Iterable[str], names: Sequence[str]) -> list[str]:
    found = []
    for mention in list(dict.fromkeys(mentions))[:100]:
        path = short_name(mention).removeprefix("./")
        matches = [name for name in names if name == path] or [
            name for name in names if name.endswith("/" + path)
        ]
        if len(matches) == 1 or path.startswith("/inputs/"):
            found.append(matches[0] if matches else path)
    return found


def _imported(files: Sequence[TextFile], names: Iterable[str]) -> list[str]:
    """A failing test's traceback often names only the test, and not the code under test."""
    words = {
        word for file in files for line in _IMPORT.findall(file.text) for word in re.findall(r"[\w-]+", line)
    }
    suffixes = {PurePosixPath(file.path).suffix for file in files}
    return sorted(
        str(path) for path in map(PurePosixPath, names) if path.stem in words and path.suffix in suffixes
    )


async def _open(workspace: Workspace, paths: Sequence[str]) -> list[TextFile]:
    files = []
    for path in list(dict.fromkeys(paths))[:_OPENED_AT_ONCE]:
        try:
            files.append(await open_text(workspace, path))
        except (FileError, ToolError):
            continue
    return files
