"""The bash tool."""

import re

from pydantic import BaseModel, Field

from apodex_cli.tools.background import HOW_TO_MANAGE
from apodex_cli.tools.clipping import clip_pageable, with_ending
from apodex_cli.tools.rules import Call
from apodex_cli.tools.services import start_command
from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import JailError

# The shell's own words for this cost no prompt tokens, as a tool of their own would.
_JOB_CONTROL = re.compile(r"jobs(?: -l)?|(?P<verb>kill|wait)(?: -\w+)? %(?P<number>\d{1,9})")


class Command(BaseModel):
    command: str
    timeout: float | None = Field(None, gt=0, description="Seconds, for a long command")
    background: bool = Field(False, description="Keep it running")


async def _run(call: Command, workspace: Workspace, char_budget: int) -> Observation:
    secrets = workspace.jail.secrets
    if found := secrets.numbering.issued(call.command):
        raise ToolError(
            f"{found[0]} stands for a secret, and a command would take it for the value. "
            "Have the command read the value from its file, or use the edit tool, which keeps it."
        )
    if denial := workspace.rules.denial(Call("Bash", call.command)):
        raise ToolError(denial)
    secrets.typed(call.command)
    usual = workspace.command_timeout
    timeout = min(call.timeout or usual, max(workspace.max_command_timeout, usual))
    background = workspace.background
    if (
        background.jobs
        and not workspace.is_workers
        and (asked := _JOB_CONTROL.fullmatch(call.command.strip()))
    ):
        report = await _control(asked["verb"], int(asked["number"] or 0), workspace, timeout)
        return Observation(await clip_pageable(report, workspace, char_budget))
    if call.background:
        return await _start(call.command, workspace, char_budget)
    result = await workspace.command(call.command, timeout)
    output = await clip_pageable(result.output.rstrip(), workspace, char_budget)
    if background.running and "no such job" in output:
        output += f"\n[{HOW_TO_MANAGE.format(background.running[-1].number)}]"
    return Observation(with_ending(output, result, timeout), ok=result.exit_code == 0)


async def _start(command: str, workspace: Workspace, char_budget: int) -> Observation:
    if workspace.read_only or workspace.is_workers:
        raise ToolError("Nothing can stay in the background now. Start it and use it in one command.")
    if "\0" in command:
        raise ToolError("A command cannot contain a NUL character.")
    try:
        job = await start_command(workspace, command)
    except JailError as error:
        raise ToolError(str(error)) from None
    report = await clip_pageable(job.report(), workspace, char_budget)
    if job.is_running:
        return Observation(f"{report}\n[{HOW_TO_MANAGE.format(job.number)}]")
    return Observation(report, ok=job.service.exit_code == 0)


async def _control(verb: str | None, number: int, workspace: Workspace, timeout: float) -> str:
    jobs = workspace.background.jobs
    if not verb:
        return "\n".join(job.report() for job in jobs)
    if not 1 <= number <= len(jobs):
        raise ToolError(f"There is no job %{number}. `jobs` lists them.")
    job = jobs[number - 1]
    if verb == "kill":
        await job.stop()
    elif not workspace.read_only:
        await job.wait(timeout)
    return job.report()


BASH = typed_tool(
    "bash",
    "Run a shell command. Each runs in a fresh shell, and what it starts ends with it.",
    Effect.WRITES,
    Command,
    _run,
    advanced=("timeout", "background"),
)
