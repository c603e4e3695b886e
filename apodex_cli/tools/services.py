"""The steps of programs that outlast a call: background commands and MCP servers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from apodex_cli.session.events import Running
from apodex_cli.tools.background import Job
from apodex_cli.tools.rules import Call
from apodex_cli.tools.workspace import Workspace
from sandbox.plan import Access


async def start_command(workspace: Workspace, command: str) -> Job:
    """The model's command, which goes on running in the background."""
    await workspace.approve_call(Call("Bash", command), command)
    workspace.ledger.log.show(Running(command))
    async with direct_step(workspace, command) as access:
        return await workspace.background.start(command, access)


@asynccontextmanager
async def direct_step(workspace: Workspace, label: str) -> AsyncIterator[Access]:
    """The body lets the program run, with this access."""
    async with workspace.ledger.step("command", label) as step:
        yield workspace.access(workspace.ledger.begin(step, None), step.own)
    workspace.show_changes()


@asynccontextmanager
async def running_background(workspace: Workspace) -> AsyncIterator[None]:
    """Background commands run only within this, so that what changes between tasks is the user's."""
    try:
        if workspace.background.running and not workspace.read_only:
            await workspace.background.resume(workspace.access(await workspace.ledger.snapshot(), ()))
        yield
    finally:
        await workspace.background.pause()
