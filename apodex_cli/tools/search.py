"""The search_code tool, for projects too large to list."""

import shlex
from collections import Counter

from pydantic import BaseModel, Field

from apodex_cli.documents.views import fitting
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace

_FEWEST_LINES = 40
_CHARS_PER_LINE = 300
_LINE_WIDTH = 160
_MOST_BYTES = 1 << 20
# Without the index, git also searches nested repositories and folders that are no repository.
_GREP = "git grep -Iz --no-index --exclude-standard"


class Search(BaseModel):
    pattern: str
    path: str | None = None
    offset: int | None = Field(None, ge=0)


async def _run(call: Search, workspace: Workspace, char_budget: int) -> Observation:
    where = shlex.quote(workspace.as_named(call.path or ".").removeprefix("/workspace").lstrip("/") or ".")
    # As in most editors, a pattern in lower case matches any case.
    match = f"{'-i' if call.pattern.islower() else ''} -P -e {shlex.quote(call.pattern)}"
    lines = await _records(workspace, f"{_GREP} -n {match} -- {where}", "\n")
    names = await _records(workspace, f"{_GREP} -l '' -- {where} | grep -az {match}", "\0")
    if errors := [line for line in lines if "\0" not in line]:
        raise ToolError(errors[0])
    hits = [line.split("\0", 2) for line in lines]
    most, skipped = max(_FEWEST_LINES, char_budget // _CHARS_PER_LINE), call.offset or 0
    results = _spread(names, hits)
    shown = fitting(results[skipped : skipped + most], char_budget)
    if len(shown) < len(results):
        total = f"{len(names)} names and {len(hits)} lines in {len({hit[0] for hit in hits})} files"
        end = skipped + len(shown)
        more = f" Narrow the pattern, give a path, or use offset={end}." if end < len(results) else ""
        shown.append(f"[{len(shown)} shown of {total}.{more}]")
    return Observation("\n".join(shown) or "No match.")


def _spread(names: list[str], hits: list[list[str]]) -> list[str]:
    """Ten names, then four lines of each file, and so on by turns, so that no file fills a page."""
    turns, taken = [(index // 10, name) for index, name in enumerate(names)], Counter[str]()
    for name, number, text in hits:
        turns.append((taken[name] // 4, f"{name}:{number}: {text.strip()[:_LINE_WIDTH]}"))
        taken[name] += 1
    return [text for _, text in sorted(turns, key=lambda turn: turn[0])]


async def _records(workspace: Workspace, command: str, end: str) -> list[str]:
    return await workspace.records(f"{command} | head -c {_MOST_BYTES}", end)


# Every model is offered `offset`, since a result that is cut names it.
SEARCH_CODE = typed_tool(
    "search_code",
    "Find files whose name or lines match a regular expression. Skips git-ignored files.",
    Effect.READS,
    Search,
    _run,
)
