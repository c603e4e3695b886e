"""The tools that a session offers, and the one path by which a call reaches any of them."""

import json
from collections.abc import Iterable
from dataclasses import replace

from apodex_cli.session import history
from apodex_cli.tools.actions import actions_among
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.instructions import new_instructions
from apodex_cli.tools.listing import SMALL_PROJECT, project_files
from apodex_cli.tools.query_tables import QUERY_TABLES
from apodex_cli.tools.read import READ_FILE, read_tool
from apodex_cli.tools.replace import STR_REPLACE
from apodex_cli.tools.search import SEARCH_CODE
from apodex_cli.tools.search_documents import SEARCH_DOCUMENTS
from apodex_cli.tools.secrets import explained
from apodex_cli.tools.shelf import shelf
from apodex_cli.tools.shell import BASH
from apodex_cli.tools.table_files import has_data, table_files
from apodex_cli.tools.todo import TODO_WRITE
from apodex_cli.tools.tool import Effect, Observation, Tool, ToolError
from apodex_cli.tools.view_image import VIEW_IMAGE
from apodex_cli.tools.workspace import Declined, Proposal, Workspace
from inference.conversation import ToolCall
from sandbox.errors import FileError

ALWAYS_OFFERED = (BASH, READ_FILE, CREATE_FILE, STR_REPLACE)
_FILE_TOOLS = (READ_FILE.run, CREATE_FILE.run, STR_REPLACE.run)


class ToolRegistry(dict[str, Tool]):
    """Tools by name."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        super().__init__((tool.name, tool) for tool in tools)

    def simplify(self) -> None:
        """For a small model, whose work the guided strategy plans."""
        if self.get(TODO_WRITE.name) is TODO_WRITE:
            del self[TODO_WRITE.name]
        if actions := actions_among(self.values()):
            self.clear()
            self.update((action.name, action) for action in actions)

    async def run(self, call: ToolCall, workspace: Workspace, char_budget: int) -> Observation:
        if not (tool := self.get(call.name)):
            return Observation(f"There is no tool {call.name}. The tools are {', '.join(self)}.", ok=False)
        events = workspace.ledger.log.events
        start = len(events)
        try:
            if tool.effect is Effect.NETWORK:
                await workspace.approve(Proposal("command", f"{call.name} {json.dumps(call.arguments)}"))
            observation = await tool.run(call.arguments, workspace, char_budget)
        except (ToolError, FileError) as error:
            return Observation(explained(f"Error: {error}"), ok=False)
        except Declined as reason:
            return Observation(f"The user declined this, and said: {reason}", ok=False, declined=True)
        text = observation.text
        if tool.run in _FILE_TOOLS and isinstance(path := call.arguments.get("path"), str):
            instructions = await new_instructions(workspace, [workspace.as_named(path)], char_budget)
            text += f"\n\n[End of the result.]\n{instructions}" if instructions else ""
        # Not every tool's text has come through the jail.
        text = explained(workspace.jail.mask(text))
        return replace(observation, text=text, changed=bool(history.steps(events[start:])))


async def built_in_tools(workspace: Workspace) -> ToolRegistry:
    """A tool costs prompt tokens on every start, so the others are offered only where they are needed."""
    tools = [*ALWAYS_OFFERED, TODO_WRITE]
    names = await project_files(workspace)
    if len(names) > SMALL_PROJECT:
        tools.append(SEARCH_CODE)
    held = await shelf(workspace, names)
    tools[tools.index(READ_FILE)] = read_tool(held.suffixes)
    if held.worth_searching:
        tools.append(SEARCH_DOCUMENTS)
    if held.pictures:
        tools.append(VIEW_IMAGE)
    if has_data(await table_files(workspace, names)):
        tools.append(QUERY_TABLES)
    return ToolRegistry(tools)
