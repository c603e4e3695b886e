"""One task, once: the product's own loop in a throwaway copy, and then the judge."""

import asyncio
import shlex
import shutil
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from apodex_cli.agent.config import AgentConfig
from apodex_cli.app.controller import Controller, Front
from apodex_cli.app.jailing import open_jail
from apodex_cli.app.settings import Settings
from apodex_cli.evals import atif
from apodex_cli.evals.environments.folder import Environment
from apodex_cli.evals.judges.answers import METHODS
from apodex_cli.evals.judges.verdict import JudgeError, Submission
from apodex_cli.evals.records import Result, write_json
from apodex_cli.evals.stage import Stage, staged
from apodex_cli.evals.task import Task
from apodex_cli.session.events import Replied, Rewound
from apodex_cli.session.failures import as_stop
from apodex_cli.session.log import Log, LogFile
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.registry import ToolRegistry
from apodex_cli.tools.workspace import Proposal
from apodex_cli.verify.process_review import appraise
from inference.conversation import Model

# Attempts take the seeds that follow a task's own, so repeats have to lie far apart.
SEED_STRIDE = 1_000_003
SEEDS = 2**30


@dataclass(frozen=True)
class Examiner:
    """What the trials of a run share."""

    settings: Settings
    model: tuple[Model, str]
    judge_model: Model
    task_timeout: float | None
    hidden: tuple[Path, ...]
    earlier: Mapping[str, Path] = field(default_factory=dict)
    """For a task that is tried again with a repair note: the log of the try that failed."""

    def blank(self, task: Task, repeat: int) -> Result:
        seed = ((self.settings.seed or 0) + (repeat - 1) * SEED_STRIDE) % SEEDS
        judge = task.judge.name + (f" by {self.judge_model.name}" if needs_model(task) else "")
        return Result(task=task.name, repeat=repeat, seed=seed, judge=judge, error=task.obstacle)

    async def try_task(self, task: Task, repeat: int, folder: Path) -> Result:
        """Whatever fails becomes the result's error, and costs no other trial."""
        result = self.blank(task, repeat)
        if result.error:
            return result
        try:
            if task.name in self.earlier:
                result.note = await self._note(self.earlier[task.name], folder)
            async with (
                staged(task.scene, self.settings, self.hidden) as stage,
                _begun(task, stage, result.seed) as posed,
            ):
                grade = await posed.judge.prepare(stage)
                await self._work(posed, stage, result, folder)
                await asyncio.to_thread(stage.keep, folder)
                if result.exit_code == 0:
                    result.failing_checks = await failing_checks(task, stage)
                verdict = await grade(Submission(result.answer, stage, folder, self.judge_model, result.seed))
            result.score, result.passed, result.reason = verdict.score, verdict.passed, verdict.reason
            if result.status in (Status.ERROR, Status.SETUP) and not result.passed:
                result.error = result.stop
        except JudgeError as error:
            result.error = str(error)
        except Exception as failure:
            result.error = str(as_stop(failure))
        return result

    async def _note(self, failed: Path, folder: Path) -> str:
        copy = Path(shutil.copyfile(failed, folder / "reviewed.jsonl"))
        with closing(LogFile(copy, lambda event: None)) as file:
            config = AgentConfig(self.model[0], ToolRegistry(), self.settings, self.settings.seed)
            return (await appraise(file.events, Log(file), config)).note

    async def _work(self, task: Task, stage: Stage, result: Result, folder: Path) -> None:
        flags = stage.settings.model_dump() | {
            "check": task.checks,
            "require": task.required,
            "timeout": self.task_timeout or task.timeout or self.settings.timeout,
            "seed": result.seed,
        }
        front = Front(lambda event: None, _refuse, lambda progress: None)
        async with Controller(
            replace(stage.invocation, flags=flags, advice=result.note, tools=task.tools), front, self.model
        ) as controller:
            await controller.ready()
            started = time.monotonic()
            outcome = await controller.run(task.instruction)
            result.seconds = round(time.monotonic() - started, 2)
            session = controller.session
        if outcome.status == Status.INTERRUPTED:
            raise asyncio.CancelledError
        result.status, result.exit_code = outcome.status, outcome.exit_code
        result.stop = str(outcome.stop) if outcome.stop else None
        result.answer, result.usage = outcome.answer, outcome.usage
        events = session.log.file.events
        asides = sum(isinstance(event, Rewound) and not event.reason for event in events)
        result.turns = max(sum(isinstance(event, Replied) for event in events) - asides, 0)
        shutil.copyfile(session.log.path, folder / "session.jsonl")
        write_json(folder / "trajectory.json", atif.trajectory(events, session.id, self.model[0].name))


def _begun(task: Task, stage: Stage, seed: int) -> AbstractAsyncContextManager[Task]:
    return task.judge.begun(task, stage, seed) if isinstance(task.judge, Environment) else nullcontext(task)


def needs_model(task: Task) -> bool:
    return task.judge.name in METHODS and METHODS[task.judge.name].by_model


async def failing_checks(task: Task, stage: Stage) -> list[str]:
    """In a new jail, so that this does not rest on the runtime whose claim it tests."""
    commands = {command: command for command in task.checks} | {
        f"--require {path}": f"test -s {shlex.quote(path)} || test -s {shlex.quote(f'/outputs/{path}')}"
        for path in task.required
    }
    if not commands:
        return []
    jail = await open_jail(stage.layout("checks"), stage.settings)
    timeout = stage.settings.command_timeout
    return [
        name for name, command in commands.items() if (await jail.run(command, timeout=timeout)).exit_code
    ]


async def _refuse(proposal: Proposal) -> None:
    raise Stop(Status.DENIED, "The agent asked a question, and an evaluation has nobody to answer it.")
