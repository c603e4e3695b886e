"""Finds a judge for a fault that comes with no check."""

import time

from apodex_cli.code.localisation import locate
from apodex_cli.code.retrieval import ranked
from apodex_cli.code.roles import is_test_file
from apodex_cli.strategies.guided.job import Job
from apodex_cli.verify.diagnosis import Diagnosis, examine, run_tests
from apodex_cli.verify.discovery import projects_test_command
from apodex_cli.verify.score import passing

_SECONDS, _MEANT = 30, 2


async def failing_tests(job: Job) -> Diagnosis | None:
    """The project's own tests, if they are quick and some fail."""
    workspace = job.agent.workspace
    if not (command := await projects_test_command(workspace)):
        return None
    started = time.monotonic()
    run = await run_tests(workspace, [command], {}, _SECONDS)
    # Tests that cannot even be run here, for want of a package, say nothing of the fault.
    if not run.exit_code or run.timed_out or not (any(each.frames for each in run.failures) or passing(run)):
        return None
    diagnosis = await examine(workspace, [command], time.monotonic() - started, run, job.request)
    # Nor do they if the request is about other code.
    meant = [part for _, part in ranked(workspace.code, f"{job.request} {job.hints}", strictly=True)[:_MEANT]]
    found = locate(workspace.code, diagnosis.run).suspects
    suspects = [part for score, part in found if score >= found[0][0] / 3]
    is_meant = any(is_test_file(part.path) or any(map(part.overlaps, suspects)) for part in meant)
    return diagnosis if is_meant or not meant else None
