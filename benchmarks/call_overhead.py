"""Times one command that changes a file, as the bash tool runs it: with the lock, the snapshots, the search
for secrets, the jail and the diff.

Usage: python benchmarks/call_overhead.py [FILES ...] [--calls N] [--folder DIR] [--direct]
"""

import argparse
import asyncio
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import resident

from apodex_cli.app.jailing import open_workspace
from apodex_cli.app.launch import Invocation, open_session
from apodex_cli.session import folders, history
from apodex_cli.session.events import Task
from apodex_cli.tools.workspace import Proposal, Workspace
from checkpoints.retention import store_size

FILES_PER_FOLDER = 10
COLUMNS = (
    *("Files", "First snapshot", "A task's first call", "Call", "Call's CPU", "Slowest call"),
    *("Peak memory", "Store"),
)


def source_file(number: int) -> str:
    folder = number // FILES_PER_FOLDER
    return f"package_{folder // 400}/module_{folder // 20 % 20}/part_{folder % 20}/source_{number}.py"


def make_tree(workspace: Path, files: int) -> None:
    rng = random.Random(0)
    for number in range(files):
        file = workspace / source_file(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(rng.randbytes(rng.randint(100, 1500)).hex("\n", 32))
    os.sync()


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def call(workspace: Workspace, file: str) -> tuple[float, float]:
    """Its seconds, and the CPU seconds of this process and its children."""
    # A model takes longer than this between calls, so the last call's file has settled by the next.
    await asyncio.sleep(0.1)
    cpu, started = cpu_seconds(), time.perf_counter()
    await workspace.command(f"echo changed >> {file}")
    taken = time.perf_counter() - started, cpu_seconds() - cpu
    changes = workspace.ledger.changes(history.steps(workspace.ledger.log.events)[-1:])
    if [change.path for change in changes] != [f"/workspace/{file}"]:
        sys.exit(f"The call should have changed {file} alone, and changed {changes}.")
    return taken


async def approve(proposal: Proposal) -> None:
    pass


async def measure(base: Path, files: int, calls: int, direct: bool) -> list[str]:
    os.environ["XDG_STATE_HOME"] = str(base / "state")
    make_tree(project := base / "project", files)
    # With the outputs folder in the project, commands cannot be staged.
    invocation = Invocation(interactive=False, cwd=project, outputs=project / "out" if direct else None)
    session, settings = open_session(invocation, lambda event: None)
    with session:
        workspace = await open_workspace(session, settings, approve, invocation)
        session.begin()
        started = time.perf_counter()
        await session.ledger.now()
        first, rng = time.perf_counter() - started, random.Random(1)
        await call(workspace, source_file(0))
        session.log.append(Task(text="Change files."))
        opening, *samples = [
            await call(workspace, source_file(rng.randrange(files))) for _ in range(calls + 1)
        ]
    seconds = [opening[0], *map(statistics.median, zip(*samples, strict=True)), max(samples)[0]]
    peak = resident.peak_of(resource.getrusage(resource.RUSAGE_SELF))
    sizes = (f"{size / 1e6:.0f} MB" for size in (peak, store_size(folders.store_folder(project))))
    return [f"{files:,}", f"{first:.1f} s", *(f"{1000 * each:,.0f} ms" for each in seconds), *sizes]


def row(files: int, calls: int, folder: Path | None, direct: bool) -> list[str]:
    with tempfile.TemporaryDirectory(dir=folder) as base:
        return asyncio.run(measure(Path(base).resolve(), files, calls, direct))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=int, default=[20_000, 200_000])
    parser.add_argument("--calls", type=int, default=21)
    parser.add_argument("--folder", type=Path, help="where to build the trees")
    parser.add_argument("--direct", action="store_true", help="as without overlays")
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for files in options.files:
        # A process for each size, so that each has its own peak.
        with ProcessPoolExecutor(1) as process:
            cells = process.submit(row, files, options.calls, options.folder, options.direct).result()
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
