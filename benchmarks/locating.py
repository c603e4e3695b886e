"""Where the first message ranks the function that a task's reference solution changes. It needs no model.

Usage: python benchmarks/locating.py TASKS

Each task folder has its checks in task.toml, and in solution/solve.sh one `cp` of the mended file.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import tempfile
import time
import tomllib
from pathlib import Path

from apodex_cli.app.jailing import open_workspace
from apodex_cli.app.launch import Invocation, open_session
from apodex_cli.code.aligning import hunks
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.diagnosis import diagnose
from apodex_cli.verify.tampering.policy import Ruling, always


async def approve(proposal):
    pass


async def locate(task, project):
    """The rank, or 0; the seconds that locating took; the suspects."""
    shutil.copytree(task / "environment/workspace", project)
    commands = tomllib.loads((task / "task.toml").read_text())["metadata"]["apodex"]["check"]
    _, mended, path = shlex.split((task / "solution/solve.sh").read_text().splitlines()[-1])
    lines = [file.read_text().splitlines() for file in (project / path, task / mended.lstrip("/"))]
    wrong = max(hunks(*lines)[0][:2])
    invocation = Invocation(interactive=False, cwd=project)
    session, settings = open_session(invocation, lambda event: None)
    with session:
        workspace = await open_workspace(session, settings, approve, invocation)
        session.begin()
        checks = Checks(commands, (), workspace, always(Ruling.ACCEPTED), 4000)
        await checks.run_commands()
        started = time.perf_counter()
        diagnosis = await diagnose(workspace, checks, (task / "instruction.md").read_text())
    suspects = diagnosis.fault.suspects
    right = [part.path == path and part.start <= wrong <= part.end for _, part in suspects]
    return right.index(True) + 1 if any(right) else 0, time.perf_counter() - started, suspects


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    ranks = []
    for task in sorted(parser.parse_args().tasks.resolve().iterdir()):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_STATE_HOME"] = f"{folder}/state"
            rank, seconds, suspects = asyncio.run(locate(task, Path(folder, "project")))
        ranks.append(rank)
        shown = ", ".join(f"{part.name} {score:.2f}" for score, part in suspects[: max(rank, 3)])
        print(f"{task.name}  rank {rank or '-'}  {seconds:.1f} s  {shown}", flush=True)
    print(
        f"first: {ranks.count(1)}, among the first three: {sum(0 < r <= 3 for r in ranks)}, of {len(ranks)}"
    )
