"""Writes a task's first message.

A small model guesses at files that it has not read, so the message brings the files that the
task and the failing checks point to, and the checks' output.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from apodex_cli.agent.briefing.leads import paths_in, pointed_to, without_paths
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session import history
from apodex_cli.session.events import Checked, Notice, Stepped, Task
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.files import TextFile
from apodex_cli.tools.read import Read, page, read_file
from apodex_cli.tools.secrets import explained
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile

_LISTED = 30
_MOST_FILES = 12
_MOST_CHARACTERS = 6000
_LEAST_EXCERPT = 800
_AROUND = 16
_MOST_LINES = 20_000
# What looks like code and not like English: snake_case, camelCase, CAPITALS, or a call.
_NAME = re.compile(r"\w_\w|[a-z][A-Z]|^[A-Z]{4}|\($")
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]{1,4095})"|(\S*[^\s.,;:!?)'"]))""")


async def brief(
    agent: Agent,
    task: TaskSpec,
    failing: Sequence[Checked],
    required: Sequence[str],
    *,
    guided: bool = False,
    mends: bool = False,
) -> bool:
    """Tells the model its task. Returns whether it now has, whole, all that it was told to read.

    A `guided` model is told how to begin on a failing check, which differs if the task `mends` a fault.
    """
    if task.role == "correction":
        agent.dialogue.say(task.text)
        return False
    workspace, char_budget = agent.workspace, agent.dialogue.char_budget
    text = unheard(task.text, workspace) if task.role == "alone" else task.text
    mentions = [quoted or bare for quoted, bare in _MENTION.findall(text)] if task.role == "alone" else []
    begun = history.last(agent.log.events, Task)
    # A task's own text may hold a plan, which is the model's words.
    if begun and task.role != "worker":
        await _show_secrets(begun.text, workspace)
    shown, whole = await _attached(mentions or task.reads, workspace, char_budget, mentioned=bool(mentions))
    left = min(char_budget, _MOST_CHARACTERS) - sum(map(len, shown.values()))
    # What the workers have read stays out of the coordinator's context, unless it has a fault to mend.
    leading = text if task.role != "coordinator" or failing else ""
    omitted = []
    for file in await pointed_to(leading, failing, workspace):
        if file.name in shown or workspace.seen.files.get(file.path) == Sight(file.data):
            continue
        if len(shown) < _MOST_FILES and len(file.text) <= left:
            shown[file.name] = await page(workspace, file, left)
            left -= len(file.text)
        elif len(shown) < _MOST_FILES and left > _LEAST_EXCERPT and (line := _line_about(text, file)):
            shown[file.name] = await page(workspace, file, left, max(line - _AROUND // 4, 1), line + _AROUND)
            left, whole = left - len(shown[file.name]), False
        else:
            omitted.append(file.name)
    message = prompt(
        "briefing",
        task=text,
        reverted=_reverted(workspace),
        orientation=task.opening,
        # A small model would only copy the long path into its calls.
        real_path=task.project and not agent.config.guided and workspace.jail.workspace_path,
        inputs=task.inputs,
        files=[(name, explained(content)) for name, content in shown.items()],
        omitted=omitted,
        failing=failing,
        required=required,
        planning=workspace.read_only,
        insist=guided and bool(failing),
        mends=mends,
        advice=begun and begun.advice,
        cites=task.cites,
    )
    agent.dialogue.say(message)
    whole = whole and bool(shown) and not omitted and set(task.inputs) <= shown.keys()
    return whole or (task.role == "coordinator" and not task.reads)


async def _show_secrets(task: str, workspace: Workspace) -> None:
    """Those that the user has attached or typed."""
    jail = workspace.jail
    jail.secrets.masker.publish(task)
    for quoted, bare in _MENTION.findall(task)[:_LISTED]:
        with suppress(FileError):
            await jail.show(quoted or bare)


async def _attached(
    named: Sequence[str], workspace: Workspace, char_budget: int, *, mentioned: bool
) -> tuple[dict[str, str], bool]:
    """Each gets an equal share, and says where it was cut. With them comes whether all are there, whole.

    The user hears what became of a file that they `mentioned`, as @path or @"a path".
    """
    paths = list(dict.fromkeys(named))
    shown, notices = {}, []
    for path in paths[:_LISTED]:
        try:
            seen = await read_file(Read(path=path), workspace, char_budget // len(paths))
        except MissingFile:
            # Decorators and user names start with @ too.
            if paths_in(path) == [path]:
                notices.append(f"@{path} is not a file, so it stays plain text.")
        except (FileError, ToolError) as error:
            notices.append(f"@{path} is left out. {error}")
        else:
            shown[short_name(path)] = seen.text
            if seen.partial:
                notices.append(f"Only the start of @{path} fits. The model can read on.")
    for notice in notices if mentioned else ():
        workspace.ledger.log.append(Notice(text=notice))
    return shown, len(shown) == len(paths) and not notices


def _line_about(task: str, file: TextFile) -> int | None:
    """The first line that has most of the task's names, the rarer the better."""
    lines = bare_lines(file.text)[:_MOST_LINES]
    scores = Counter[int]()
    words = filter(_NAME.search, re.findall(r"\w+\(?", without_paths(task)))
    for name in list(dict.fromkeys(word.rstrip("(") for word in words))[:20]:
        found = [number for number, line in enumerate(lines, 1) if name in line]
        scores.update(dict.fromkeys(found, len(lines) // max(len(found), 1)))
    return max(sorted(scores), key=scores.__getitem__, default=None)


def unheard(task: str, workspace: Workspace) -> str:
    """Adds the tasks that were stopped in their first checks or a compaction, before the model saw them."""
    branch = history.branch(workspace.ledger.log.events)
    heard = max((event.id for event in branch if isinstance(event, history.Spoken)), default=-1)
    tasks = [event for event in branch if isinstance(event, Task) and event.id > heard]
    earlier = "\n\n".join(each.text for each in tasks if each.text != tasks[-1].text and not each.is_command)
    return prompt("unheard", earlier=earlier, task=task) if earlier else task


def _reverted(workspace: Workspace) -> list[str]:
    """What the user has reverted since the task before this one."""
    branch = history.branch(workspace.ledger.log.events)
    tasks = [event.id for event in branch if isinstance(event, Task)]
    recent = [event for event in branch if len(tasks) > 1 and event.id > tasks[-2]]
    reverts = [event for event in recent if isinstance(event, Stepped) and event.kind == "revert"]
    paths = sorted({short_name(path) for revert in reverts for path in revert.paths or ()})
    return paths if len(paths) <= _LISTED else [*paths[:_LISTED], "and more"]
