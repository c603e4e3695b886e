"""From what the user names to the tasks, and to the paths that the agent must not see."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from apodex_cli.app.settings import Settings
from apodex_cli.evals import harbor
from apodex_cli.evals.benchmarks import BENCHMARKS, QUESTION_FILE, Benchmark
from apodex_cli.evals.environments.folder import package_in, read_environments
from apodex_cli.evals.judges.answers import METHODS
from apodex_cli.evals.questions import read_questions
from apodex_cli.evals.task import Task
from apodex_cli.session.status import UsageError
from sandbox.hostpaths import real
from sandbox.repository import find_repository

BUILTIN = "builtin"
_SHIPPED = Path(__file__).with_name("tasks")
_DEFAULT_JUDGE = "numeric"


@dataclass(frozen=True)
class Source:
    name: str
    """`builtin`, a benchmark's name, or an absolute path."""
    data: str | None = None
    """For a benchmark: the folder that holds its data set."""
    judge: str | None = None

    @classmethod
    def of(cls, name: str, data: Path | None = None, judge: str | None = None) -> "Source":
        if judge and judge not in METHODS:
            raise UsageError(f"There is no judge {judge!r}. The judges are {', '.join(METHODS)}.")
        if name in BENCHMARKS and data:
            return cls(name, str(data.resolve()), judge)
        if data:
            raise UsageError("--data goes with a benchmark's name. `apodex eval benchmarks` lists them.")
        if name in BENCHMARKS and not Path(name).exists():
            raise UsageError(f"Give --data DIR, the folder that holds {BENCHMARKS[name].folder}.")
        return cls(name if name == BUILTIN else str(Path(name).resolve()), None, judge)


@dataclass(frozen=True)
class Suite:
    tasks: list[Task]
    secrets: tuple[Path, ...]

    def select(self, patterns: Sequence[str]) -> list[Task]:
        chosen = matching([task.name for task in self.tasks], patterns)
        return [task for task in self.tasks if task.name in chosen]

    def hidden(self, *more: Path) -> tuple[Path, ...]:
        """With the history of each repository that holds one, from which a grader could be read as well."""
        paths = {real(path) for path in (*self.secrets, _SHIPPED, *more)}
        repositories = {
            find_repository(path if path.is_dir() else path.parent) for path in paths if path.exists()
        }
        paths |= {each.git_folder or each.top / ".git" for each in repositories}
        return tuple(sorted(path for path in paths if paths.isdisjoint(path.parents)))


async def open_suite(source: Source, chosen: Settings) -> Suite:
    """Like `load`, and it also takes environments, which have to run to be listed."""
    if not (package := _environments(source)):
        return load(source)
    if source.judge:
        raise UsageError("--judge is for question files. An environment scores itself.")
    if chosen.mode != "react" or chosen.review:
        raise UsageError(
            "One agent plays an environment, and has no answer to review. Drop --mode and --review."
        )
    secrets = (*_if_hideable(package.parent), package, *package.parent.glob("*.py"))
    return Suite(await read_environments(package, chosen, Suite([], secrets).hidden()), secrets)


def load(source: Source) -> Suite:
    if _environments(source):
        raise UsageError(f"{source.name} holds environments, which have no images to build and no answers.")
    path = _SHIPPED if source.name == BUILTIN else Path(source.name)
    if source.data:
        benchmark, data = BENCHMARKS[source.name], Path(source.data)
        folder = data if data.name == benchmark.folder else data / benchmark.folder
        suite = _questions(folder, benchmark, source.judge, whole_folder=True)
    elif path.is_file():
        suite = _questions(path.parent, Benchmark("", _DEFAULT_JUDGE, file=path.name), source.judge)
    elif (path / QUESTION_FILE).is_file():
        known = (each for each in BENCHMARKS.values() if each.folder == path.name)
        suite = _questions(path, next(known, Benchmark("", _DEFAULT_JUDGE)), source.judge, whole_folder=True)
    elif not path.is_dir():
        raise UsageError(
            f"{path} does not exist. Name a task folder, a question file, a benchmark or {BUILTIN}."
        )
    elif source.judge:
        raise UsageError("--judge is for question files. A task folder has its own grader.")
    else:
        manifests = [*path.glob(harbor.MANIFEST)] or sorted(path.glob(f"*/{harbor.MANIFEST}"))
        folders = [manifest.parent for manifest in manifests]
        secrets = [*_if_hideable(path), *(each for folder in folders for each in harbor.secrets(folder))]
        suite = Suite([*map(harbor.read_task, folders)], tuple(secrets))
    if not suite.tasks:
        raise UsageError(
            f"{source.name} holds no task: no folder with a {harbor.MANIFEST}, no package of environments, "
            "and no question."
        )
    return suite


def matching(names: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """With no pattern, all of them."""
    every = set(names)
    chosen = set() if patterns else every
    for pattern in patterns:
        found = every & {pattern} or {name for name in every if fnmatchcase(name, pattern)}
        if not found:
            raise UsageError(f"No task matches {pattern!r}. The first are {', '.join(sorted(every)[:5])}.")
        chosen |= found
    return chosen


def _environments(source: Source) -> Path | None:
    """Their package, unless the source is of another kind."""
    path = Path(source.name)
    others = (QUESTION_FILE, harbor.MANIFEST, f"*/{harbor.MANIFEST}")
    if not (path.is_absolute() and path.is_dir()) or any(any(path.glob(pattern)) for pattern in others):
        return None
    return package_in(path)


def _questions(folder: Path, benchmark: Benchmark, judge: str | None, *, whole_folder: bool = False) -> Suite:
    tasks = read_questions(folder, replace(benchmark, judge=judge or benchmark.judge))
    return Suite(tasks, (folder / benchmark.file, *(_if_hideable(folder) if whole_folder else ())))


def _if_hideable(folder: Path) -> list[Path]:
    """Not one that the throwaway copies lie in."""
    return [] if real(Path(tempfile.gettempdir())).is_relative_to(real(folder)) else [folder]
