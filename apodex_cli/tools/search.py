"""The search_code tool, for projects too large to list."""

import shlex
from collections import Counter

from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workspace import Workspace

_PER_FILE = 4
_MOST_LINES = 40
_LINE_WIDTH = 160
_MOST_BYTES = 1 << 20
# Without the index, git also searches nested repositories and folders that are no repository.
_GREP = "git grep -Iz --no-index --exclude-standard"


class SearchCode(Tool):
    name = "search_code"
    description = "Find files whose name or lines match a regular expression. Skips git-ignored files."

    pattern: str
    path: str | None = None

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        where = shlex.quote((self.path or ".").removeprefix("/workspace").lstrip("/") or ".")
        # As in most editors, a pattern in lower case matches any case.
        match = f"{'-i' if self.pattern.islower() else ''} -P -e {shlex.quote(self.pattern)}"
        lines = await _records(workspace, f"{_GREP} -n {match} -- {where}", "\n")
        names = await _records(workspace, f"{_GREP} -l '' -- {where} | grep -z {match}", "\0")
        if errors := [line for line in lines if "\0" not in line]:
            raise ToolError(errors[0])
        hits = [line.split("\0", 2) for line in lines]
        counts = Counter(hit[0] for hit in hits)
        shown, taken = names[:10], Counter[str]()
        for name, number, text in hits:
            taken[name] += 1
            if taken[name] <= _PER_FILE:
                shown.append(f"{name}:{number}: {text.strip()[:_LINE_WIDTH]}")
        shown = shown[:_MOST_LINES]
        while sum(map(len, shown)) > char_budget:
            shown.pop()
        if len(shown) < len(names) + len(hits):
            total = f"{len(names)} names and {len(hits)} lines in {len(counts)} files"
            shown.append(f"[{len(shown)} shown of {total}. Narrow the pattern, or give a path.]")
        return Observation("\n".join(shown) or "No match.")


async def _records(workspace: Workspace, command: str, end: str) -> list[str]:
    return await workspace.records(f"{command} | head -c {_MOST_BYTES}", end)
