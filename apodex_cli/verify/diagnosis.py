"""Runs tests on throwaway files, to locate a fault and to try changes that nobody has approved."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from apodex_cli.code.localisation import Fault, locate
from apodex_cli.code.test_runs import PROBE, TestRun, probed, read_run
from apodex_cli.session.events import CheckKind
from apodex_cli.tools.listing import code_index
from apodex_cli.tools.rehearsal import rehearse
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from sandbox.tasks import task_group

# A slower check is not run a second time just to see what it covers.
_SLOWEST_TRACED = 20
_LEAST_SECONDS, _TRACING_FACTOR = 3, 6
_SETUP_SECONDS, _MOST_UNTRACED = 20, 200
# The shell's exit codes for a program that is not executable, or not there.
_NOT_STARTED = (126, 127)


@dataclass(frozen=True)
class Diagnosis:
    commands: Sequence[str]
    run: TestRun
    seconds: float
    """How long the commands take."""
    fault: Fault


async def run_tests(
    workspace: Workspace,
    commands: Sequence[str],
    swaps: Mapping[str, bytes],
    seconds: float,
    *,
    traces: bool = False,
    only: Collection[str] = (),
    untraced: Collection[str] = (),
    follow: str | None = None,
) -> TestRun:
    """Each command is stopped after `seconds`. `only` names the tests of pytest to run."""
    script = probed(commands, seconds, traces=traces, only=only, untraced=untraced, follow=follow)
    timeout = len(commands) * seconds + _SETUP_SECONDS
    return read_run(*await rehearse(workspace, script, {**swaps, **PROBE}, timeout))


async def diagnose(workspace: Workspace, checks: Checks, request: str) -> Diagnosis | None:
    """None unless one of the commands fails."""
    failing = [check for check in checks.failing if check.kind is CheckKind.COMMAND]
    if not failing:
        return None
    # One that never ends has shown nothing of how long it should take.
    hangs = checks.cut_short or any(check.exit_code == 124 for check in failing)
    seen = TestRun(failing[0].exit_code, "\n".join(f"{check.command}\n{check.output}" for check in failing))
    found = await examine(workspace, checks.commands, 0 if hangs else checks.seconds, seen, request)
    if not found.fault.is_traced and all(check.exit_code in _NOT_STARTED for check in failing):
        return replace(found, fault=replace(found.fault, suspects=()))
    return found


async def examine(
    workspace: Workspace, commands: Sequence[str], seconds: float, seen: TestRun, request: str
) -> Diagnosis:
    """`seen` is a run in which the commands failed."""
    index = await code_index(workspace)
    if seconds <= _SLOWEST_TRACED and any(name.endswith(".py") for name in index.names):
        run = partial(run_tests, workspace, commands, {}, _LEAST_SECONDS + _TRACING_FACTOR * seconds)
        async with task_group() as tasks:
            plain, tracing = tasks.create_task(run()), tasks.create_task(run(traces=True))
        traced, run = tracing.result(), partial(run, traces=True)
        # A trace keeps objects alive and takes time, which some sound tests notice.
        if spoilt := plain.result().passed.intersection(each.test for each in traced.failures):
            traced = await run(untraced=spoilt) if len(spoilt) <= _MOST_UNTRACED else plain.result()
        if not traced.failures or (traced.timed_out and seconds):
            seen = plain.result() if plain.result().failures else seen
        else:
            seen = traced
            if not traced.timed_out:
                test = next((each.test for each in traced.failures if each.message), "")
                seen = replace(traced, calls=(await run(only=[test], follow=test)).calls)
    return Diagnosis(commands, seen, seconds, locate(index, seen, request))
