"""A run's folder: what was asked for, and one result for each trial. See docs/evaluation.md."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from apodex_cli.app.settings import Settings
from apodex_cli.evals.environments import episode
from apodex_cli.evals.suite import Source
from apodex_cli.session.locks import opened_folder, try_lock
from apodex_cli.session.status import Status, UsageError
from inference.conversation import Usage
from sandbox.throwaway import remove_tree

FORMAT_VERSION = 1
_RESULT = "result.json"
_STARTS = "starts"


@dataclass(frozen=True)
class Trial:
    task: str
    repeat: int
    """From 1."""


class Configuration(BaseModel):
    """Everything that has to stay the same for results to belong to one run."""

    model_config = ConfigDict(frozen=True)

    source: Source
    settings: dict[str, Any]
    task_timeout: float | None = None
    """In place of each task's own."""
    concurrency: int = 1
    judge_model: str | None = None
    judge_endpoint: str | None = None
    notes_from: str | None = None
    """A run whose first failure at each task is reviewed, for a repair note."""

    @property
    def all_settings(self) -> dict[str, Any]:
        """One that is newer than the run has its default, whatever the user's file says by now."""
        return Settings.model_validate({}).model_dump(mode="json") | self.settings

    def flat(self) -> dict[str, Any]:
        source = asdict(self.source)
        rest = self.model_dump(exclude={"source", "settings"})
        return {"source": source.pop("name")} | source | self.all_settings | rest

    def differences(self, other: "Configuration") -> dict[str, tuple[Any, Any]]:
        mine, theirs = self.flat(), other.flat()
        return {
            key: (mine.get(key), theirs.get(key)) for key in mine | theirs if mine.get(key) != theirs.get(key)
        }


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    apodex: str
    configuration: Configuration
    model: str
    """The one that answered, whether or not the settings name it."""
    repeats: int
    tasks: dict[str, str]
    """Each name with its fingerprint."""

    @property
    def trials(self) -> list[Trial]:
        """A whole round at a time, so that an unfinished run covers the most tasks."""
        return [Trial(name, repeat + 1) for repeat in range(self.repeats) for name in self.tasks]


class Result(BaseModel):
    task: str
    repeat: int
    seed: int
    judge: str
    score: float | None = None
    passed: bool = False
    reason: str = ""
    error: str | None = None
    """What failed, other than the agent's work: the judge, the jail, the model or apodex."""
    status: Status | None = None
    exit_code: int | None = None
    stop: str | None = None
    answer: str = ""
    failing_checks: list[str] = []
    """After exit code 0, the visible checks that failed when they were run again."""
    seconds: float = 0
    turns: int = 0
    usage: Usage = Usage()
    note: str = ""
    """The repair note that the agent was given."""
    reruns: int = 0
    """How many earlier verdicts on this trial it replaces."""

    @property
    def judged(self) -> bool:
        return self.score is not None and not self.error

    @property
    def failed(self) -> bool:
        return bool(self.error) or (self.judged and not self.passed)

    @property
    def claims_success(self) -> bool:
        """To end an episode is to hand in what one has."""
        return self.exit_code == 0 and self.judge != episode.JUDGE

    @property
    def false_claim(self) -> bool:
        return self.claims_success and self.judged and not self.passed


M = TypeVar("M", bound=BaseModel)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest = path / "run.json"

    @property
    def begun(self) -> bool:
        return self._manifest.exists()

    @contextmanager
    def held(self) -> Iterator[None]:
        """One process at a time adds to a run."""
        if not self.begun and self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UsageError(f"{self.path} is not empty and holds no run. Give another --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        with opened_folder(self.path) as descriptor:
            if not try_lock(descriptor):
                raise UsageError(f"Another apodex is running in {self.path}. Wait for it.")
            try:
                yield
            finally:
                if not any(self.path.iterdir()):
                    self.path.rmdir()

    def manifest(self) -> Manifest:
        if not self.begun:
            raise UsageError(f"{self.path} holds no run. Name a folder that `apodex eval run` has written.")
        return _read(self._manifest, Manifest)

    def describe(self, manifest: Manifest) -> None:
        write_json(self._manifest, manifest.model_dump(mode="json"))

    def results(self) -> dict[Trial, Result]:
        paths = {trial: self.folder(trial) / _RESULT for trial in self.manifest().trials}
        return {trial: _read(path, Result) for trial, path in paths.items() if path.exists()}

    def folder(self, trial: Trial) -> Path:
        name = re.sub(r"[^\w.-]|^\.", "_", trial.task, flags=re.ASCII)[:80]
        if name != trial.task:
            name += "-" + hashlib.sha256(ascii(trial.task).encode()).hexdigest()[:8]
        return self.path / "trials" / name / str(trial.repeat)

    def deaths(self, trial: Trial) -> int:
        """How often a process has begun this trial and died in it."""
        marks = self._draft(trial) / _STARTS
        return marks.stat().st_size if marks.exists() else 0

    def begin(self, trial: Trial) -> Path:
        """The folder that the trial fills. An earlier result stands until this one is finished."""
        draft, deaths = self._draft(trial), self.deaths(trial)
        remove_tree(draft)
        draft.mkdir(parents=True)
        (draft / _STARTS).write_text("." * (deaths + 1))
        return draft

    def abandon(self, trial: Trial) -> None:
        remove_tree(self._draft(trial))

    def finish(self, trial: Trial, result: Result) -> None:
        draft = self._draft(trial)
        write_json(draft / _RESULT, result.model_dump())
        (draft / _STARTS).unlink()
        remove_tree(self.folder(trial))
        draft.rename(self.folder(trial))

    def _draft(self, trial: Trial) -> Path:
        return self.folder(trial).with_suffix(".running")


def write_json(path: Path, value: object) -> None:
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        file.write(json.dumps(value, indent=1) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _read(path: Path, shape: type[M]) -> M:
    try:
        record = json.loads(path.read_bytes())
        if record.get("format", FORMAT_VERSION) > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer apodex. Upgrade to open it.")
        return shape.model_validate(record)
    except (ValueError, AttributeError, TypeError):
        raise UsageError(f"{path} is damaged. Restore it, or delete its folder to run that again.") from None
