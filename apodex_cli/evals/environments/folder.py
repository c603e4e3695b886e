"""Finds the environments in a folder. Its code is imported only in a jail."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from apodex_cli.app.settings import Settings
from apodex_cli.evals.environments.episode import JUDGE, Ending, Episode, Opening
from apodex_cli.evals.environments.process import running
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Verdict
from apodex_cli.evals.reading import digest, read_bytes
from apodex_cli.evals.scene import Scene
from apodex_cli.evals.stage import Stage, staged
from apodex_cli.evals.task import Task
from apodex_cli.session.status import UsageError

SOLVER = "example_agent"
_EXPORTS = (b"TASKS", b"load_task", b"Episode")


class _Listing(BaseModel):
    names: list[str]


@dataclass(frozen=True)
class Environment:
    """The judge of a task whose text and tools are known only once an episode has begun."""

    package: Path
    name = JUDGE

    @property
    def has_solver(self) -> bool:
        return self.package.with_name(f"{SOLVER}.py").is_file()

    async def prepare(self, stage: Stage) -> Grade:
        raise JudgeError("No episode has begun.")

    @asynccontextmanager
    async def begun(self, task: Task, stage: Stage, seed: int) -> AsyncIterator[Task]:
        async with running(self.package, stage) as process:
            opening = await process.ask(Opening, "begin", name=task.name, seed=seed)
            episode = Episode(process, opening)
            yield replace(task, instruction=opening.brief, tools=episode.tools, judge=episode)

    async def solved(self, task: Task, stage: Stage, seed: int) -> Verdict:
        """What the folder's own solver earns."""
        async with running(self.package, stage) as process:
            await process.ask(Opening, "begin", name=task.name, seed=seed)
            return (await process.ask(Ending, "solve", module=SOLVER)).verdict()


def package_in(folder: Path) -> Path | None:
    def exports_all(init: Path) -> bool:
        return set(re.findall(rb"\w+", read_bytes(init))).issuperset(_EXPORTS)

    if (folder / "__init__.py").is_file() and exports_all(folder / "__init__.py"):
        raise UsageError(f"{folder} is a package of environments. Name the folder that holds it.")
    found = [init.parent for init in sorted(folder.glob("*/__init__.py")) if exports_all(init)]
    if len(found) > 1:
        names = " and ".join(each.name for each in found)
        raise UsageError(
            f"{folder} holds the environments of {names}. Give each package a folder of its own."
        )
    return found[0] if found else None


async def read_environments(package: Path, chosen: Settings, hidden: tuple[Path, ...]) -> list[Task]:
    try:
        async with staged(Scene(), chosen, hidden) as stage, running(package, stage) as process:
            listing = await process.ask(_Listing, "names")
    except JudgeError as error:
        raise UsageError(f"Cannot list the tasks of {package}. {error}") from None
    if not listing.names:
        raise UsageError(f"{package} has nothing in its TASKS.")
    fingerprint = digest(package)
    return [Task(name, "", Scene(), Environment(package), fingerprint) for name in listing.names]
