"""Runs the trials that a run still lacks, on one model load."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from apodex_cli.app.model import WAITING, open_model
from apodex_cli.app.server import as_served
from apodex_cli.evals.orders import Order, first_failures, users_settings
from apodex_cli.evals.records import Configuration, Manifest, Result, RunFolder, Trial
from apodex_cli.evals.stage import discard_abandoned
from apodex_cli.evals.suite import Suite, matching, open_suite
from apodex_cli.evals.task import Task
from apodex_cli.evals.trial import Examiner, needs_model
from apodex_cli.session.status import Status, Stop, UsageError
from inference.conversation import Model
from inference.state_cache import forget_sessions
from quant.progress import Progress

_MOST_DEATHS = 2


class Watcher(Protocol):
    def loading(self, update: Progress) -> None: ...

    def beginning(self, due: int, total: int) -> None: ...

    def finished(self, result: Result) -> None: ...


async def run(folder: RunFolder, order: Order, watcher: Watcher) -> None:
    suite = await open_suite(order.configuration.source, users_settings(order.configuration.all_settings))
    with folder.held():
        earlier = folder.manifest() if folder.begun else None
        if earlier and order.fills_server:
            order = _with_concurrency(order, earlier.configuration.concurrency)
        configuration = order.configuration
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
            served = as_served(examiner.model[0], examiner.settings)
            if served and served.caveat:
                watcher.loading(Progress(served.caveat, 0, None))
            if served and order.fills_server and not earlier:
                # A team's workers take a slot each.
                fitting = max(served.slots // examiner.settings.sequences, 1)
                configuration = _with_concurrency(order, fitting).configuration
            folder.describe(
                manifest.model_copy(update={"model": examiner.model[1], "configuration": configuration})
            )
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


def _with_concurrency(order: Order, concurrency: int) -> Order:
    return replace(order, configuration=order.configuration.model_copy(update={"concurrency": concurrency}))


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
    chosen = users_settings(configuration.all_settings)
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
    earlier = first_failures(RunFolder(Path(configuration.notes_from))) if configuration.notes_from else {}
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
