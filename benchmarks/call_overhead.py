"""Times what surrounds one mutating call: the lock, a snapshot, the jail, a snapshot, and the changes.

Usage: python benchmarks/call_overhead.py [FILES ...] [--calls N] [--folder DIR]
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
from itertools import pairwise
from pathlib import Path

import resident

from checkpoints.retention import store_size
from checkpoints.steps import Step
from checkpoints.store import Checkpoints
from sandbox.jail import Jail
from sandbox.plan import Access, Layout

FILES_PER_FOLDER = 10
COLUMNS = (
    *("Files", "First snapshot", "Before", "Jail", "After", "Changes"),
    *("Call", "Call's CPU", "Slowest call", "Peak memory", "Store"),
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


async def call(checkpoints: Checkpoints, jail: Jail, file: str) -> list[float]:
    """The seconds of each part, their sum, and the CPU seconds of this process and its children."""
    cpu, marks = cpu_seconds(), [time.perf_counter()]
    async with checkpoints.lock():
        before = checkpoints.snapshot("before")
        marks.append(time.perf_counter())
        access = Access(frozen=before.frozen, thawed=before.thawed)
        await jail.run(f"echo changed >> {file}", timeout=60, access=access)
        marks.append(time.perf_counter())
        after = checkpoints.snapshot("after", reserve=False)
        marks.append(time.perf_counter())
        changes = checkpoints.changes([Step(before.id, after.id, None)])
    marks.append(time.perf_counter())
    if [change.path for change in changes] != [f"/workspace/{file}"]:
        sys.exit(f"The call should have changed {file} alone, and changed {changes}.")
    return [*(end - start for start, end in pairwise(marks)), marks[-1] - marks[0], cpu_seconds() - cpu]


async def measure(base: Path, files: int, calls: int) -> list[str]:
    workspace, outputs, store = base / "workspace", base / "outputs", base / "store"
    make_tree(workspace, files)
    outputs.mkdir()
    checkpoints = Checkpoints(store, session="one", roots={"workspace": workspace, "outputs": outputs})
    jail = await Jail.open(Layout(workspace, outputs, base / "scratch"))
    started = time.perf_counter()
    async with checkpoints.lock():
        checkpoints.snapshot("first")
    first = time.perf_counter() - started
    rng, samples = random.Random(1), []
    for _ in range(calls):
        # A model takes longer than this between calls, so the last call's file has settled by the next.
        await asyncio.sleep(0.1)
        samples.append(await call(checkpoints, jail, source_file(rng.randrange(files))))
    seconds = [*map(statistics.median, zip(*samples, strict=True)), max(sample[-2] for sample in samples)]
    peak = resident.peak_of(resource.getrusage(resource.RUSAGE_SELF))
    sizes = (f"{size / 1e6:.0f} MB" for size in (peak, store_size(store)))
    return [f"{files:,}", f"{first:.1f} s", *(f"{1000 * each:,.0f} ms" for each in seconds), *sizes]


def row(files: int, calls: int, folder: Path | None) -> list[str]:
    with tempfile.TemporaryDirectory(dir=folder) as base:
        return asyncio.run(measure(Path(base).resolve(), files, calls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=int, default=[20_000, 200_000])
    parser.add_argument("--calls", type=int, default=21)
    parser.add_argument("--folder", type=Path, help="where to build the trees")
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for files in options.files:
        # A process for each size, so that each has its own peak.
        with ProcessPoolExecutor(1) as process:
            cells = process.submit(row, files, options.calls, options.folder).result()
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
