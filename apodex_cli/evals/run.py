"""Runs the trials that a run still lacks, on one model load."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from apodex_cli import settings
from apodex_cli.evals.records import Configuration, Manifest, Result, RunFolder, Trial
from apodex_cli.evals.stage import discard_abandoned
from apodex_cli.evals.suite import Suite, load, matching
from apodex_cli.evals.task import Task
from apodex_cli.evals.trial import SEED_STRIDE, SEEDS, Examiner, needs_model
from apodex_cli.model import WAITING, open_model
from apodex_cli.settings import Settings
from apodex_cli.status import Status, Stop, UsageError
from inference.conversation import Model
from inference.state_cache import forget_sessions
from quant.progress import Progress

_MOST_DEATHS = 2
_FIXED = {"yes": True, "check": [], "require": []}


class Watcher(Protocol):
    def loading(self, update: Progress) -> None: ...

    def beginning(self, due: int, total: int) -> None: ...

    def finished(self, result: Result) -> None: ...


@dataclass(frozen=True)
class Order:
    configuration: Configuration
    patterns: Sequence[str] = ()
    """The tasks to run. Those that the run already has stay in it."""
    repeats: int = 1
    again: Collection[Trial] = ()
    """Trials to run although they have a result."""
    known_only: bool = False
    """Whether the patterns choose among the run's own tasks, and not among the source's."""


def users_settings(flags: Mapping[str, Any]) -> Settings:
    """From the flags, the environment and the user's file. No project has a say."""
    with tempfile.TemporaryDirectory() as no_project:
        return settings.load(Path(no_project), flags, {})


def settled(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run, in a form that means the same from any folder."""
    chosen = users_settings(flags)
    values = chosen.model_dump(mode="json") | _FIXED
    values |= {
        "seed": chosen.seed or 0,
        "mount": [str(path.expanduser().absolute()) for path in chosen.mount],
    }
    if chosen.model and not chosen.endpoint and Path(chosen.model).exists():
        values["model"] = str(Path(chosen.model).resolve())
    return values


def order_to_resume(folder: RunFolder, patterns: Sequence[str], *, failures: bool) -> Order:
    manifest = folder.manifest()
    named = matching(manifest.tasks, patterns)
    results = {trial: result for trial, result in folder.results().items() if trial.task in named}
    again = [trial for trial, result in results.items() if (result.failed if failures else patterns)]
    return Order(manifest.configuration, patterns, manifest.repeats, again, known_only=True)


def orders_to_repair(folder: RunFolder, repeats: int) -> dict[str, Order]:
    """The failed tasks, without a note and with one. Both get the same seeds, which the run has not used."""
    manifest = folder.manifest()
    if not (names := list(_failures(folder))):
        raise UsageError(f"No task of {folder.path} has failed, so there is nothing to repair.")
    earlier = manifest.configuration
    seed = (earlier.settings["seed"] + manifest.repeats * SEED_STRIDE) % SEEDS
    control = earlier.model_copy(update={"settings": earlier.settings | {"seed": seed}, "notes_from": None})
    noted = control.model_copy(update={"notes_from": str(folder.path.resolve())})
    return {"control": Order(control, names, repeats), "noted": Order(noted, names, repeats)}


def _failures(folder: RunFolder) -> dict[str, Path]:
    """Each task's first wrong answer. An error is no fault of the agent's."""
    failed = [trial for trial, result in folder.results().items() if result.judged and not result.passed]
    return {trial.task: folder.folder(trial) / "session.jsonl" for trial in reversed(failed)}


async def run(folder: RunFolder, order: Order, watcher: Watcher) -> None:
    configuration = order.configuration
    suite = load(configuration.source)
    with folder.held():
        earlier = folder.manifest() if folder.begun else None
        tasks = {task.name: task for task in _chosen(suite, order, earlier, folder)}
        manifest = Manifest(
            apodex=version("apodex-cli"),
            configuration=configuration,
            model=earlier.model if earlier else "",
            repeats=max(order.repeats, earlier.repeats if earlier else 1),
            tasks=(earlier.tasks if earlier else {})
            | {name: task.fingerprint for name, task in tasks.items()},
        )
        results = folder.results() if earlier else {}
        trials = [trial for trial in manifest.trials if trial.task in tasks]
        due = [trial for trial in trials if trial not in results or trial in order.again]
        if not due:
            return
        discard_abandoned()
        async with AsyncExitStack() as opened:
            hidden = suite.hidden(folder.path, *map(Path, filter(None, [configuration.notes_from])))
            judging = any(needs_model(tasks[trial.task]) for trial in due)
            # State saved by an earlier run or trial would make a second try at a task look faster.
            computed = folder.path / "computed"
            opened.callback(shutil.rmtree, computed, ignore_errors=True)
            examiner = await _open_examiner(configuration, hidden, computed, judging, watcher.loading, opened)
            if earlier and earlier.model != examiner.model[1]:
                raise _other_run(folder, f"the model was {earlier.model} and is now {examiner.model[1]}")
            folder.describe(manifest.model_copy(update={"model": examiner.model[1]}))
            watcher.beginning(len(due), len(manifest.trials))

            async def work_through(queue: list[Trial]) -> None:
                while queue:
                    trial = queue.pop(0)
                    forget_sessions(computed)
                    watcher.finished(
                        await _attempt(examiner, tasks[trial.task], trial, results.get(trial), folder)
                    )

            # One that was under way when a process died runs alone, so that a second death has one suspect.
            suspects = [trial for trial in due if folder.deaths(trial)]
            rest = [trial for trial in due if trial not in suspects]
            await work_through(suspects)
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(configuration.concurrency):
                        workers.create_task(work_through(rest))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None


def _chosen(suite: Suite, order: Order, earlier: Manifest | None, folder: RunFolder) -> list[Task]:
    if not earlier:
        return suite.select(order.patterns)
    if changed := earlier.configuration.differences(order.configuration):
        raise _other_run(
            folder, "; ".join(f"{key} was {old} and is now {new}" for key, (old, new) in changed.items())
        )
    names = matching(
        earlier.tasks if order.known_only else (task.name for task in suite.tasks), order.patterns
    )
    now = {task.name: task.fingerprint for task in suite.tasks}
    for name in sorted(names & earlier.tasks.keys()):
        if now.get(name) != earlier.tasks[name]:
            raise UsageError(
                f"The task {name} has changed or gone since {folder.path} began. Give a new --out."
            )
    return [task for task in suite.tasks if task.name in names]


def _other_run(folder: RunFolder, difference: str) -> UsageError:
    return UsageError(
        f"{folder.path} holds a run with other settings: {difference}. "
        "Give a new --out, or carry that run on with `apodex eval resume`."
    )


async def _open_examiner(
    configuration: Configuration,
    hidden: tuple[Path, ...],
    computed: Path,
    judging: bool,
    on_progress: Callable[[Progress], None],
    opened: AsyncExitStack,
) -> Examiner:
    """The judge's model opens now too, so that a wrong name costs no trial."""
    chosen = users_settings(configuration.settings)
    model = await open_model(chosen, on_progress, configuration.concurrency * chosen.sequences, computed)
    opened.push_async_callback(model[0].close)
    judge: Model = model[0]

    def beside_the_agent(update: Progress) -> None:
        if update == WAITING and not chosen.endpoint:
            raise Stop(
                Status.SETUP, "The judge's model does not fit beside the agent's. Use --judge-endpoint."
            )
        on_progress(update)

    if judging and (configuration.judge_model or configuration.judge_endpoint):
        named = {"model": configuration.judge_model, "endpoint": configuration.judge_endpoint}
        judge, _ = await open_model(users_settings(named | {"cache_gb": 0}), beside_the_agent)
        opened.push_async_callback(judge.close)
    earlier = _failures(RunFolder(Path(configuration.notes_from))) if configuration.notes_from else {}
    return Examiner(chosen, model, judge, configuration.task_timeout, hidden, earlier)


async def _attempt(
    examiner: Examiner, task: Task, trial: Trial, earlier: Result | None, folder: RunFolder
) -> Result:
    deaths = folder.deaths(trial)
    draft = folder.begin(trial)
    if deaths >= _MOST_DEATHS:
        result = examiner.blank(task, trial.repeat)
        result.error = f"apodex died {deaths} times during this trial."
    else:
        try:
            result = await examiner.try_task(task, trial.repeat, draft)
        except asyncio.CancelledError:
            folder.abandon(trial)
            raise
    result.reruns = earlier.reruns + earlier.judged if earlier else 0
    folder.finish(trial, result)
    return result
