"""The search_code tool, for projects too large to list."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, Field

from apodex_cli.code.roles import weight
from apodex_cli.code.words import words
from apodex_cli.documents.views import fitting
from apodex_cli.tools.listing import code_index, project_files
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace

_FEWEST_LINES = 40
_CHARS_PER_LINE = 300
_LINE_WIDTH = 160
_MOST_BYTES = 16 << 20
_PARSED_FILES = 150
_ELSEWHERE_SECONDS, _NAMED_ELSEWHERE = 10, 5
# Without the index, git also searches nested repositories and folders that are no repository.
_GREP = "git grep -z --no-index"
_TRACKED_BUT_IGNORED = "git ls-files -z --cached --ignored --exclude-standard --"
# git takes UTF-16 for binary data.
_WIDE = r"""LC_ALL=C git grep -zla --no-index -P '^(\xff\xfe|\xfe\xff)[^\x00]{0,40}\x00' --"""


class Search(BaseModel):
    pattern: str
    path: str | None = None
    offset: int | None = Field(None, ge=0)


class _Hit(NamedTuple):
    name: str
    line: int
    excerpt: str


async def _run(call: Search, workspace: Workspace, char_budget: int) -> Observation:
    named = workspace.as_named(call.path or ".")
    path = named.removeprefix("/workspace").removeprefix("/") or "."
    if named.startswith(("/inputs", "/outputs", "/tmp")):
        raise ToolError(f"{call.path} is outside the project. Search it with grep, in bash.")
    # As in most editors, a pattern in lower case matches any case.
    where, match = (
        shlex.quote(path),
        f"{'-i' if call.pattern.islower() else ''} -P -e {shlex.quote(call.pattern)}",
    )
    lines, is_whole = await _output(
        workspace,
        f"{_GREP} -In --column --exclude-standard {match} -- {where}\n"
        f"{_TRACKED_BUT_IGNORED} {where} 2>/dev/null | xargs -0r {_GREP} -In --column {match} --",
    )
    records = [line.split("\0", 3) for line in lines.split("\n")[:-1]]
    if errors := [
        record[0] for record in records if record[0].startswith(("fatal: ", "error: ")) and not record[1:]
    ]:
        raise ToolError(errors[0])
    hits = list(dict.fromkeys(_hit(*record) for record in records if len(record) == 4))
    names = await workspace.records(
        f"{_GREP} -Il --exclude-standard '' -- {where} | grep -az {match} | head -c 1M"
    )
    results = _ranked(names, hits, await _definitions(workspace, hits, call.pattern))
    most, skipped = max(_FEWEST_LINES, char_budget // _CHARS_PER_LINE), call.offset or 0
    shown = fitting(results[skipped : skipped + most], char_budget)
    if len(shown) < len(results):
        total = f"{len(names)} names and {len(hits)} lines in {len({hit.name for hit in hits})} files"
        end = skipped + len(shown)
        more = f" Narrow the pattern, give a path, or use offset={end}." if end < len(results) else ""
        shown.append(f"[{len(shown)} shown of {total}.{more}]")
    if not is_whole:
        shown.append("[The search stopped before its end. Narrow the pattern, or give a path.]")
    return Observation("\n".join(shown) or await _elsewhere(workspace, call.pattern, match, where))


async def _output(workspace: Workspace, command: str) -> tuple[str, bool]:
    """With whether it is all."""
    parts: list[str] = []
    result = await workspace.look(f"{{ {command}\n}} 2>&1 | head -c {_MOST_BYTES}", parts.append)
    text = "".join(parts)
    return text, not result.exit_code and len(text.encode(errors="replace")) < _MOST_BYTES - _LINE_WIDTH


def _hit(name: str, line: str, column: str, text: str) -> _Hit:
    at = len(text.encode(errors="replace")[: int(column) - 1].decode(errors="ignore"))
    start = max(at - _LINE_WIDTH // 3, 0) if len(text[:at].lstrip()) > _LINE_WIDTH // 2 else 0
    excerpt = text[start : start + 2 * _LINE_WIDTH].strip()
    return _Hit(
        name, int(line), "…" * bool(start) + excerpt[:_LINE_WIDTH] + "…" * (len(excerpt) > _LINE_WIDTH)
    )


async def _definitions(workspace: Workspace, hits: Sequence[_Hit], pattern: str) -> set[_Hit]:
    """The hits that define a name that the pattern has a part of."""
    files = sorted(dict.fromkeys(hit.name for hit in hits), key=lambda name: -weight(name))[:_PARSED_FILES]
    if not files:
        return set()
    index = await code_index(workspace)
    terms = words(re.sub(r"\\.", " ", pattern).lower())
    places = set()
    for source in filter(None, map(index.source, files)):
        for each in source.definitions:
            if any(term in each.name.lower() for term in terms):
                with suppress(StopIteration):
                    lines = range(each.line, each.body + 1)
                    places.add((source.path, next(at for at in lines if each.name in source.lines[at - 1])))
    return {hit for hit in hits if (hit.name, hit.line) in places}


def _ranked(names: Sequence[str], hits: Sequence[_Hit], definitions: set[_Hit]) -> list[str]:
    """Definitions; then ten names and four lines of each file, source first, and so on by turns."""
    turns, taken = [(at // 10, -1.0, name) for at, name in enumerate(names)], Counter[str]()
    weights = {name: weight(name) for name in {hit.name for hit in hits}}
    for hit in hits:
        turn = -1 if hit in definitions else taken[hit.name] // 4
        turns.append((turn, -weights[hit.name], f"{hit.name}:{hit.line}: {hit.excerpt}"))
        taken[hit.name] += hit not in definitions
    return [text for *_, text in sorted(turns, key=lambda turn: turn[:2])]


async def _elsewhere(workspace: Workspace, pattern: str, match: str, where: str) -> str:
    """What a search without a hit says, once it has been through what it skips."""
    script = (
        f"[ -e {where} ] || {{ printf '?\\0'; exit; }}\n"
        f"{_GREP} -la {match} -- {where}\n"
        f"{_WIDE} {where} | while IFS= read -r -d '' file; do"
        f""" iconv -f UTF-16 "$file" | grep -q {match} && printf '%s\\0' "$file"; done\n"""
        "printf '.\\0'"
    )
    found = await workspace.records(f"timeout {_ELSEWHERE_SECONDS} bash -c {shlex.quote(script)} 2>/dev/null")
    if found == ["?"] and "*" not in where:
        raise ToolError(f"{where} does not exist.")
    if hits := set(found) - {".", "?"}:
        # What the user has git ignore is not named.
        names = [name for name in await project_files(workspace) if name in hits][:_NAMED_ELSEWHERE]
        listed = f": {', '.join(names)}" if names else ""
        return f"It is only in git-ignored, binary or UTF-16 files{listed}. Search those with grep, in bash."
    skipped = [] if "." in found else ["git-ignored and binary files"]
    skipped += [] if pattern.isascii() else ["files in legacy encodings"]
    skipped += ["what .apodexignore lists"] if await workspace.existing([".apodexignore"]) else []
    return (
        f"Nothing was found, but the search cannot cover {', or '.join(skipped)}." if skipped else "No match."
    )


# Every model is offered `offset`, since a result that is cut names it.
SEARCH_CODE = typed_tool(
    "search_code",
    "Find files whose name or lines match a regular expression. Definitions come first.",
    Effect.READS,
    Search,
    _run,
)
