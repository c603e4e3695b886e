"""The tools that the model is offered, and running a call to one."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.tools.create import CreateFile
from apodex_cli.tools.listing import SMALL_PROJECT, project_files
from apodex_cli.tools.read import ReadFile
from apodex_cli.tools.replace import StrReplace
from apodex_cli.tools.search import SearchCode
from apodex_cli.tools.search_documents import SearchDocuments
from apodex_cli.tools.shelf import shelf
from apodex_cli.tools.shell import Bash
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workspace import Declined, Workspace
from inference.conversation import ToolCall
from sandbox.errors import FileError

ALWAYS_OFFERED: tuple[type[Tool], ...] = (Bash, ReadFile, CreateFile, StrReplace)
EDITING = tuple(tool.spec() for tool in (StrReplace, CreateFile))


async def offered_tools(workspace: Workspace) -> list[type[Tool]]:
    """A tool costs prompt tokens on every start, so a search is offered only where it is needed."""
    tools: list[type[Tool]] = list(ALWAYS_OFFERED)
    names = await project_files(workspace)
    if len(names) > SMALL_PROJECT:
        tools.append(SearchCode)
    if (await shelf(workspace, names)).worth_searching:
        tools.append(SearchDocuments)
    return tools


async def run_call(
    workspace: Workspace, tools: Sequence[type[Tool]], call: ToolCall, char_budget: int
) -> Observation:
    named = {tool.name: tool for tool in tools}
    if call.name not in named:
        return Observation(f"There is no tool {call.name}. The tools are {', '.join(named)}.", ok=False)
    try:
        tool = named[call.name].model_validate(call.arguments)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        return Observation(f"Bad arguments. {faults}", ok=False)
    events = workspace.ledger.log.events
    start = len(events)
    try:
        if isinstance(tool, CreateFile | StrReplace):
            tool = await _aimed(workspace, tool)
        return replace(await tool.run(workspace, char_budget), changed=bool(history.steps(events[start:])))
    except (ToolError, FileError) as error:
        return Observation(f"Error: {error}", ok=False)
    except Declined as reason:
        return Observation(f"The user declined this, and said: {reason}", ok=False, declined=True)


async def _aimed(workspace: Workspace, edit: CreateFile | StrReplace) -> Tool:
    """What read_file shows of a document is not what the file holds, so it cannot be edited as shown."""
    kind = kinds.suffix(edit.path)
    if kind in (kinds.RENDERED if isinstance(edit, StrReplace) else kinds.BINARY):
        raise ToolError(f"A {kind} file is not plain text. Write a script that saves it, and run that.")
    if edit.path.isascii():
        return edit
    return edit.model_copy(update={"path": await as_stored(workspace, edit.path)})
