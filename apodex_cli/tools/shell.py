"""The bash tool."""

from pydantic import BaseModel, Field

from apodex_cli.tools.clipping import clip_pageable, with_ending
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace


class Command(BaseModel):
    command: str
    timeout: float | None = Field(None, gt=0, description="Seconds, for a long command")


async def _run(call: Command, workspace: Workspace, char_budget: int) -> Observation:
    secrets = workspace.jail.secrets
    if found := secrets.numbering.issued(call.command):
        raise ToolError(
            f"{found[0]} stands for a secret, and a command would take it for the value. "
            "Have the command read the value from its file, or use the edit tool, which keeps it."
        )
    secrets.typed(call.command)
    usual = workspace.command_timeout
    timeout = min(call.timeout or usual, max(workspace.max_command_timeout, usual))
    result = await workspace.command(call.command, timeout)
    output = await clip_pageable(result.output.rstrip(), workspace, char_budget)
    return Observation(with_ending(output, result, timeout), ok=result.exit_code == 0)


BASH = typed_tool(
    "bash",
    "Run a shell command. Each runs in a fresh shell, and what it starts ends with it.",
    Effect.WRITES,
    Command,
    _run,
    advanced=("timeout",),
)
