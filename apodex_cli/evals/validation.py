"""Tests the tasks themselves, with no model: the solution has to pass, and doing nothing has to fail."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from apodex_cli.app.jailing import open_jail
from apodex_cli.app.settings import Settings
from apodex_cli.evals.environments.folder import SOLVER, Environment
from apodex_cli.evals.judges.apart import Apart
from apodex_cli.evals.judges.script import Script, copy_script
from apodex_cli.evals.judges.verdict import JudgeError, Submission, Verdict
from apodex_cli.evals.stage import Stage, discard_abandoned, staged
from apodex_cli.evals.suite import Source, open_suite
from apodex_cli.evals.task import Task
from apodex_cli.evals.trial import failing_checks
from apodex_cli.session.status import Stop
from sandbox.errors import JailError
from sandbox.plan import Bind

_SOLVE_SECONDS = 600


class _Flaw(Exception):
    """What is wrong with a task."""


async def validate(
    source: Source, patterns: Sequence[str], chosen: Settings
) -> AsyncIterator[tuple[str, str | None]]:
    """Each task's name, with what is wrong with it or None."""
    suite = await open_suite(source, chosen)
    hidden = suite.hidden()
    discard_abandoned()
    for task in suite.select(patterns):
        try:
            await _examine(task, chosen, hidden)
        except (_Flaw, JudgeError, JailError, OSError, Stop) as flaw:
            yield task.name, str(flaw)
        else:
            yield task.name, None


async def _examine(task: Task, chosen: Settings, hidden: tuple[Path, ...]) -> None:
    if task.obstacle:
        raise _Flaw(task.obstacle)
    if isinstance(task.judge, Environment):
        await _examine_environment(task, task.judge, chosen, hidden)
        return
    if not isinstance(task.judge, Script | Apart):
        # A question has no solution to run. Reading it has tested its shape and its attachments.
        return
    if not task.solution:
        raise _Flaw("It has no solution/solve.sh.")

    async def verdict(solution: Path | None) -> Verdict:
        async with staged(task.scene, chosen, hidden) as stage:
            grade = await task.judge.prepare(stage)
            if solution:
                await _solve(task, solution, stage)
            return await grade(Submission("", stage, stage.private))

    if (await verdict(None)).passed:
        raise _Flaw("It passes untouched.")
    if not (solved := await verdict(task.solution)).passed:
        raise _Flaw(f"Its solution scores {solved.score:g}. {solved.reason}".strip())


async def _examine_environment(
    task: Task, environment: Environment, chosen: Settings, hidden: tuple[Path, ...]
) -> None:
    """Its solver is an example, which need not earn full marks."""
    if not environment.has_solver:
        raise _Flaw(f"It has no {SOLVER}.py.")

    async def verdict() -> Verdict:
        async with staged(task.scene, chosen, hidden) as stage:
            return await environment.solved(task, stage, chosen.seed or 0)

    if ((solved := await verdict()).score or 0) <= 0:
        raise _Flaw(f"Its solver scores {solved.score:g}. {solved.reason}".strip())
    if (again := await verdict()).score != solved.score:
        raise _Flaw(f"With one seed, its solver scores {solved.score:g} and then {again.score:g}.")


async def _solve(task: Task, solution: Path, stage: Stage) -> None:
    copy = stage.private / "solution"
    copy_script(solution / "solve.sh", copy)
    layout = stage.layout("solver", Bind(Path("/solution"), copy), variables=task.solution_variables)
    jail = await open_jail(layout, stage.settings)
    ran = await jail.run("/bin/bash /solution/solve.sh", timeout=task.timeout or _SOLVE_SECONDS)
    if ran.exit_code:
        raise _Flaw(f"solve.sh exits {ran.exit_code}. {ran.output[-200:]}".strip())
    if failing := await failing_checks(task, stage):
        raise _Flaw(f"Its solution does not satisfy `{failing[0]}`.")
