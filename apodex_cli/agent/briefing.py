"""Writes a task's first message.

A small model guesses at files that it has not read, so the message brings the files that the
task and the failing checks point to, and the checks' output.
"""

import re
from collections import Counter
from collections.abc import Sequence

from apodex_cli.agent import intent
from apodex_cli.agent.checks import Checks
from apodex_cli.agent.leads import PATH, pointed_to
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Stepped, Task
from apodex_cli.tools.files import TextFile, bare_lines
from apodex_cli.tools.read import ReadFile, page
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workbench import Workbench
from sandbox.errors import FileError, MissingFile

_LISTED = 30
_MOST_FILES = 12
_MOST_CHARACTERS = 6000
_LEAST_EXCERPT = 800
_AROUND = 16
_MOST_LINES = 20_000
# What looks like code and not like English: snake_case, camelCase, CAPITALS, or a call.
_NAME = re.compile(r"\b(?:\w+_\w+|\w*[a-z][A-Z]\w*|[A-Z]{4,}|\w+(?=\())")
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]+)"|(\S*[^\s.,;:!?)'"]))""")


async def briefing(
    task: str,
    bench: Workbench,
    checks: Checks,
    orientation: str,
    inputs: Sequence[str],
    room: int,
    *,
    insist: bool,
) -> str:
    if earlier := _unheard(bench):
        task = prompt("unheard", earlier=earlier, task=task)
    shown = await _attached(task, bench, room)
    left = min(room, _MOST_CHARACTERS) - sum(map(len, shown.values()))
    omitted = []
    for file in await pointed_to(task, checks.failing, bench):
        if file.name in shown or bench.seen.files.get(file.path) == Sight(file.data):
            continue
        if len(shown) < _MOST_FILES and len(file.text) <= left:
            shown[file.name] = page(bench, file, left)
            left -= len(file.text)
        elif len(shown) < _MOST_FILES and left > _LEAST_EXCERPT and (line := _line_about(task, file)):
            shown[file.name] = page(bench, file, left, max(line - _AROUND // 4, 1), line + _AROUND)
            left -= len(shown[file.name])
        else:
            omitted.append(file.name)
    return prompt(
        "briefing",
        task=task,
        reverted=_reverted(bench),
        orientation=orientation,
        inputs=inputs,
        files=shown.items(),
        omitted=omitted,
        failing=checks.failing,
        required=checks.required,
        planning=bench.read_only,
        insist=insist,
        mends=intent.mends(task),
    )


async def _attached(task: str, bench: Workbench, room: int) -> dict[str, str]:
    """What the user named as @path, or @"a path". Each gets an equal share, and says where it was cut."""
    paths = list(dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(task)))
    shown = {}
    for path in paths[:_LISTED]:
        try:
            seen = await ReadFile(path=path).run(bench, room // len(paths))
        except MissingFile:
            # Decorators and user names start with @ too.
            if PATH.fullmatch(path):
                bench.ledger.log.append(Notice(text=f"@{path} is not a file, so it stays plain text."))
        except (FileError, ToolError) as error:
            bench.ledger.log.append(Notice(text=f"@{path} is left out. {error}"))
        else:
            shown[path.removeprefix("/workspace/")] = seen.text
            if seen.partial:
                bench.ledger.log.append(
                    Notice(text=f"Only the start of @{path} fits. The model can read on.")
                )
    return shown


def _line_about(task: str, file: TextFile) -> int | None:
    """The first line that has most of the task's names, the rarer the better."""
    lines = bare_lines(file.text)[:_MOST_LINES]
    scores = Counter[int]()
    for name in list(dict.fromkeys(_NAME.findall(PATH.sub("", task))))[:20]:
        found = [number for number, line in enumerate(lines, 1) if name in line]
        scores.update(dict.fromkeys(found, len(lines) // max(len(found), 1)))
    return max(sorted(scores), key=scores.__getitem__, default=None)


def _unheard(bench: Workbench) -> str:
    """Tasks that were stopped during their first checks or a compaction, and so never reached the model."""
    branch = history.branch(bench.ledger.log.events)
    heard = max((event.id for event in branch if isinstance(event, history.Spoken)), default=-1)
    tasks = [event.text for event in branch if isinstance(event, Task) and event.id > heard]
    return "\n\n".join(text for text in tasks if text != tasks[-1] and not text.startswith("!"))


def _reverted(bench: Workbench) -> list[str]:
    """What the user has reverted since the task before this one."""
    branch = history.branch(bench.ledger.log.events)
    tasks = [event.id for event in branch if isinstance(event, Task)]
    recent = [event for event in branch if len(tasks) > 1 and event.id > tasks[-2]]
    reverts = [event for event in recent if isinstance(event, Stepped) and event.kind == "revert"]
    paths = sorted({path.removeprefix("/workspace/") for revert in reverts for path in revert.paths or ()})
    return paths if len(paths) <= _LISTED else [*paths[:_LISTED], "and more"]
