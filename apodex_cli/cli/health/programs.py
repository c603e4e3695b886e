"""Whether the jail and git really run."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from apodex_cli.cli.health.finding import Finding
from checkpoints.command import GitCommand, find_git
from checkpoints.errors import CheckpointError
from sandbox.engine import ENGINES
from sandbox.errors import JailError
from sandbox.hostpaths import holds_home
from sandbox.jail import Jail
from sandbox.plan import Access, Layout
from sandbox.staging import Gate, Unstaged

_SEE_THE_DOCTOR = re.compile(r"(Check that path or run|Run): apodex doctor")
_REINSTALL = "Reinstall bash and the jail's program: bubblewrap, Podman or Docker."
_DIRECT = "It has no overlays, so a file that you save during a command may be taken for the agent's"


def distrust(project: Path) -> None:
    """A run takes no jail or git from the project. These checks work elsewhere, so they are told by PATH."""
    names = ("", "bwrap", *ENGINES, "git")
    if not holds_home(project):
        os.environ["PATH"] = os.pathsep.join(
            folder
            for folder in os.get_exec_path()
            if not any(Path(folder, name).resolve().is_relative_to(project) for name in names)
        )


def check_jail() -> Finding:
    with TemporaryDirectory() as name:
        workspace, outputs, scratch = (Path(name, part) for part in ("workspace", "outputs", "scratch"))
        workspace.mkdir()
        outputs.mkdir()
        try:
            kind, staged = asyncio.run(_touch(Layout(workspace, outputs, scratch), "probe"))
        except JailError as error:
            return Finding("jail", "fault", _SEE_THE_DOCTOR.sub(_REINSTALL, str(error)))
        if not (workspace / "probe").exists():
            return Finding("jail", "fault", f"A command in the jail could not write a file. {_REINSTALL}")
    return Finding("jail", "ok", f"{kind} ran a command" + ("" if staged else f". {_DIRECT}"))


def check_git() -> Finding:
    try:
        program = find_git(writable=())
    except CheckpointError as error:
        return Finding("git", "fault", str(error))
    try:
        with TemporaryDirectory() as name:
            git = GitCommand(program, Path(name))
            git.run("init", "--bare")
            return Finding("git", "ok", git.run("--version").decode(errors="replace"))
    except CheckpointError:
        return Finding("git", "fault", f"{program} cannot make a repository. Reinstall git.")


async def _touch(layout: Layout, file: str) -> tuple[str, bool]:
    """The kind of jail, and whether the command could be staged."""
    jail = await Jail.open(layout)
    if jail.claim_stage():
        with suppress(Unstaged):
            await jail.run(f"touch {file}", timeout=60, gate=Gate(lambda writes: Access()))
            return jail.kind, True
    await jail.run(f"touch {file}", timeout=60)
    return jail.kind, False
