"""Runs commands on a throwaway copy of the files, so they need no approval and no checkpoint."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from apodex_cli.tools.workspace import Workspace
from sandbox.errors import JailError
from sandbox.trial import NO_COPY, Trial


async def passes_in_copy(
    workspace: Workspace, commands: Sequence[str], trial: Trial, timeout: float
) -> bool | None:
    """Whether all the checks pass. None if the copy could not be made."""
    script = " && ".join(f"bash --norc -c {shlex.quote(command)}" for command in commands)
    code = (await workspace.jail.run(script, timeout=timeout, trial=trial)).exit_code
    return None if code == NO_COPY else code == 0


async def rehearse(
    workspace: Workspace, script: str, swaps: Mapping[str, bytes], timeout: float
) -> tuple[int, str]:
    """The exit code and output of a script that nobody has approved, offline and on throwaway files."""
    async with workspace.ledger.checkpoints.lock():
        known = workspace.ledger.look(())
    trial = Trial(swaps, known.frozen, workspace.stages and not known.is_shared, offline=True)
    printed: list[str] = []
    run = partial(workspace.jail.run, script, timeout=timeout, on_output=printed.append)
    try:
        result = await run(trial=trial)
    except JailError:
        result = await run(trial=replace(trial, overlay=False))
    # The jail withholds output that may show a hidden file.
    return result.exit_code, workspace.as_named("".join(printed) if result.omitted_bytes else result.output)
