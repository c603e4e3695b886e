"""The figures of one run, and of two side by side."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from apodex_cli.evals.intervals import Estimate, bootstrap, sign_test, wilson
from apodex_cli.evals.records import Result, RunFolder, Trial
from apodex_cli.session.status import UsageError


@dataclass(frozen=True)
class TaskFigures:
    """Means over its repeats. Time and tokens are those of the trials that ran, and None if none did."""

    name: str
    pass_rate: float
    score: float
    false_claims: float
    seconds: float | None
    computed_tokens: float | None
    completion_tokens: float | None


@dataclass(frozen=True)
class Report:
    model: str
    judges: list[str]
    trials: int
    """The denominator: every task times the repeats, whether or not it ran or could be judged."""
    passed: int
    errors: int
    unfinished: int
    unscored: int
    reruns: int
    claims: int
    false_claims: int
    done_with_failing_check: int
    total_seconds: float
    total_computed_tokens: int
    pass_rate: Estimate
    score: Estimate
    false_claim_rate: Estimate
    seconds: Estimate | None
    computed_tokens: Estimate | None
    completion_tokens: Estimate | None
    tasks: list[TaskFigures]
    results: list[Result]


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    change: Estimate


@dataclass(frozen=True)
class Comparison:
    settings: dict[str, tuple[Any, Any]]
    pairs: list[tuple[TaskFigures, TaskFigures]]
    left_out: list[str]
    """Tasks that only one run has, or that differ between the two."""
    without_verdict: tuple[int, int]
    """Trials of the paired tasks that count as 0 for lack of one."""
    better: int
    worse: int
    p_value: float
    differences: dict[str, Difference]


_PAIRED = ("pass_rate", "score", "false_claims", "seconds", "computed_tokens", "completion_tokens")


def report(folder: RunFolder) -> Report:
    """Repeats of a task are not independent, so every interval takes the tasks as its sample."""
    manifest, found = folder.manifest(), folder.results()
    results, trials = list(found.values()), len(manifest.trials)
    tasks, _ = _by_task(found, manifest.repeats, manifest.tasks)

    def count(holds: Callable[[Result], object]) -> int:
        return sum(bool(holds(result)) for result in results)

    def mean(figure: str) -> Estimate | None:
        values = [value for task in tasks if (value := getattr(task, figure)) is not None]
        return bootstrap(values) if values else None

    passed, false_claims = count(lambda result: result.passed), count(lambda result: result.false_claim)
    return Report(
        model=manifest.model,
        judges=sorted({result.judge for result in results}),
        trials=trials,
        passed=passed,
        errors=count(lambda result: result.error),
        unfinished=trials - len(results),
        unscored=count(lambda result: result.score is None and not result.error),
        reruns=count(lambda result: result.reruns),
        claims=count(lambda result: result.claims_success),
        false_claims=false_claims,
        done_with_failing_check=count(lambda result: result.failing_checks),
        total_seconds=round(sum(result.seconds for result in results), 2),
        total_computed_tokens=sum(map(computed_tokens, results)),
        pass_rate=wilson(passed / trials, len(tasks)),
        score=bootstrap([task.score for task in tasks]),
        false_claim_rate=wilson(false_claims / trials, len(tasks)),
        seconds=mean("seconds"),
        computed_tokens=mean("computed_tokens"),
        completion_tokens=mean("completion_tokens"),
        tasks=tasks,
        results=results,
    )


def compare(first: RunFolder, second: RunFolder) -> Comparison:
    before, after = first.manifest(), second.manifest()
    shared = [name for name, fingerprint in before.tasks.items() if after.tasks.get(name) == fingerprint]
    if not shared:
        raise UsageError(f"{first.path} and {second.path} have no task in common, so nothing can be paired.")
    old, old_lacking = _by_task(first.results(), before.repeats, shared)
    new, new_lacking = _by_task(second.results(), after.repeats, shared)
    pairs = list(zip(old, new, strict=True))
    differences = {}
    for figure in _PAIRED:
        values = [(getattr(one, figure), getattr(other, figure)) for one, other in pairs]
        if values := [pair for pair in values if None not in pair]:
            ones, others = zip(*values, strict=True)
            change = bootstrap([other - one for one, other in values])
            differences[figure] = Difference(fmean(ones), fmean(others), change)
    better = sum(other.pass_rate > one.pass_rate for one, other in pairs)
    worse = sum(other.pass_rate < one.pass_rate for one, other in pairs)
    models = {"model": (before.model, after.model)} if before.model != after.model else {}
    return Comparison(
        settings=before.configuration.differences(after.configuration) | models,
        pairs=pairs,
        left_out=sorted((before.tasks | after.tasks).keys() - shared),
        without_verdict=(old_lacking, new_lacking),
        better=better,
        worse=worse,
        p_value=sign_test(better, worse),
        differences=differences,
    )


def computed_tokens(result: Result) -> int:
    return result.usage.computed_tokens


def _by_task(found: dict[Trial, Result], repeats: int, names: Iterable[str]) -> tuple[list[TaskFigures], int]:
    """With the number of trials that have no verdict."""
    rows = {name: [found.get(Trial(name, repeat + 1)) for repeat in range(repeats)] for name in names}
    lacking = sum(not (result and result.judged) for row in rows.values() for result in row)
    return [_figures(name, row) for name, row in rows.items()], lacking


def _figures(name: str, repeats: Sequence[Result | None]) -> TaskFigures:
    judged = [result for result in repeats if result and result.judged]
    ran = [result for result in repeats if result and result.status]

    def cost(of: Callable[[Result], float]) -> float | None:
        return fmean(map(of, ran)) if ran else None

    return TaskFigures(
        name=name,
        pass_rate=sum(result.passed for result in judged) / len(repeats),
        score=sum(result.score or 0 for result in judged) / len(repeats),
        false_claims=sum(result.false_claim for result in judged) / len(repeats),
        seconds=cost(lambda result: result.seconds),
        computed_tokens=cost(computed_tokens),
        completion_tokens=cost(lambda result: result.usage.completion_tokens),
    )
