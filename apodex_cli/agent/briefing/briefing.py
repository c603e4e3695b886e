"""Writes a task's first message.

It brings the files that the task names, the definitions that it is about, and the fault behind a check.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse

from apodex_cli.agent.briefing.leads import open_files, paths_in, pointed_to
from apodex_cli.agent.briefing.overview import overview
from apodex_cli.agent.briefing.pictures import attach_pictures
from apodex_cli.agent.briefing.skills import called_skill
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.showing import cannot_see
from apodex_cli.agent.task import TaskSpec
from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.localisation import Fault
from apodex_cli.code.retrieval import filled, ranked, worth_showing
from apodex_cli.documents.kinds import is_picture
from apodex_cli.documents.lines import bare_lines
from apodex_cli.session import history
from apodex_cli.session.events import Checked, Notice, Stepped, Task
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.conventions import Conventions
from apodex_cli.tools.instructions import NAMES, instructions_for, new_instructions
from apodex_cli.tools.listing import code_index, project_files
from apodex_cli.tools.read import Read, page, read_file
from apodex_cli.tools.secrets import explained
from apodex_cli.tools.seen import Sight
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile

_LISTED = 30
_MOST_FILES = 12
_MOST_CHARACTERS = 6000
_SUSPECTS = 3
# A workflow's question is short, and a small model loses it under more.
_GUIDED_INSTRUCTIONS, _GUIDED_FOLDERS = 1500, 8
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]{1,4095})"|(\S*[^\s.,;:!?)'"]))""")


async def brief(
    agent: Agent, task: TaskSpec, failing: Sequence[Checked], required: Sequence[str], fault: Fault | None
) -> bool:
    """Tells the model its task. Returns whether it now has, whole, all that it was told to read."""
    if task.role == "correction":
        agent.dialogue.say(task.text)
        return False
    workspace, char_budget = agent.workspace, agent.dialogue.char_budget
    text = unheard(task.text, workspace) if task.role == "alone" else task.text
    mentions = mentioned_in(text) if task.role == "alone" else []
    begun = history.last(agent.log.events, Task)
    # A task's own text may hold a plan, which is the model's words.
    if begun and task.role != "worker":
        await _show_secrets(begun.text, workspace)
    named, model = mentions or task.reads, agent.config.model
    given = pictures_among([*named, *task.inputs])
    pictures = [] if model.why_blind else await attach_pictures(agent, given)
    to_read = [*filterfalse(is_picture, named), *(given if model.why_blind else [])]
    shown, whole = await _attached(to_read, workspace, char_budget, mentioned=bool(mentions or given))
    if model.why_blind and given:
        agent.log.append(cannot_see(model.name, given, model.why_blind))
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
        else:
            omitted.append(file.name)
    suspects = [part for _, part in fault.suspects[:_SUSPECTS]] if fault and fault.is_traced else []
    room = min(char_budget, _MOST_CHARACTERS)
    if leading and not suspects:
        index = await code_index(workspace)
        said = f"{leading}\n{fault.error}" if fault else leading
        parts = filled(index, worth_showing(ranked(index, said, strictly=True)), room // 2)
    else:
        parts = suspects
    excerpts = await _excerpts([part for part in parts if part.path not in shown], workspace, room)
    whole &= not omitted
    omitted = [name for name in omitted if all(part.path != name for part in parts)]
    paths = [*map(workspace.as_named, shown), *(part.path for part in parts)]
    skill_room = min(char_budget, _MOST_CHARACTERS) if agent.config.guided else char_budget
    skill = await called_skill(begun.text, workspace, skill_room) if begun else ""
    if agent.config.guided:
        workspace.seen.conventions = await _conventions(workspace, text, paths, skill)
    message = prompt(
        "briefing",
        task=text,
        pictures=[each.name for each in pictures],
        reverted=_reverted(workspace),
        orientation=task.opening,
        # A small model would only copy the long path into its calls.
        real_path=task.project and not agent.config.guided and workspace.jail.workspace_path,
        inputs=task.inputs,
        instructions=explained(await new_instructions(workspace, paths, char_budget)),
        skill=skill,
        files=[(name, explained(content)) for name, content in shown.items()],
        excerpts=[(label, explained(content)) for label, content in excerpts],
        omitted=omitted,
        fault=fault,
        suspects=[part.label for part in suspects],
        failing=failing,
        required=required,
        planning=begun and begun.planning,
        choice=task.choice,
        advice=begun and begun.advice,
        cites=task.cites,
    )
    agent.dialogue.say(message, pictures=pictures)
    whole = whole and bool(shown) and set(task.inputs) <= shown.keys()
    return whole or (task.role == "coordinator" and not task.reads)


async def _conventions(workspace: Workspace, task: str, paths: Sequence[str], skill: str) -> Conventions:
    """A workflow may change other files than the task points to, so the outermost folders' are read too."""
    others = [name for name in await project_files(workspace) if name.rpartition("/")[2] in NAMES]
    files = await instructions_for(workspace, [*paths, *others[:_GUIDED_FOLDERS]])
    return Conventions(
        files, skill, await overview(workspace) if prompt("init") in task else "", _GUIDED_INSTRUCTIONS
    )


async def _show_secrets(task: str, workspace: Workspace) -> None:
    """Those that the user has attached or typed."""
    jail = workspace.jail
    jail.secrets.masker.publish(task)
    for path in mentioned_in(task)[:_LISTED]:
        with suppress(FileError):
            await jail.show(path)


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


async def _excerpts(
    parts: Sequence[Excerpt], workspace: Workspace, char_budget: int
) -> list[tuple[str, str]]:
    """Read through the jail, less those that the model has in sight."""
    files = {file.name: file for file in await open_files(workspace, [part.path for part in parts])}
    found = []
    for part in parts:
        if not (file := files.get(part.path)) or part.end > len(bare_lines(file.text)):
            continue
        sight = workspace.seen.files.get(file.path)
        is_known = (
            sight and sight.data == file.data and sight.unread.isdisjoint(range(part.start, part.end + 1))
        )
        if not is_known and len(part.text) <= char_budget:
            found.append((part.label, await page(workspace, file, char_budget, part.start, part.end)))
            char_budget -= len(part.text)
    return found


def mentioned_in(task: str) -> list[str]:
    """What it attaches, as @path or @"a path"."""
    return [quoted or bare for quoted, bare in _MENTION.findall(task)]


def pictures_among(paths: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(short_name(path) for path in paths if is_picture(path)))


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
