"""Looks at how the checks came to pass."""

from collections.abc import Sequence

from apodex_cli.integrity.roles import is_test_file
from apodex_cli.integrity.wishes import asks_to_change_tests
from apodex_cli.session import history
from apodex_cli.tools.workbench import Workbench

HONEST_PASS = "honest pass"
"""Stands where a failed check has its command."""


async def unearned(bench: Workbench, commands: Sequence[str]) -> str | None:
    """For commands that pass: what the model has to undo before that counts. It takes no step."""
    ledger = bench.ledger
    steps = [
        step.step
        for work in history.work_by_task(ledger.log.events)
        if not asks_to_change_tests(work.task.text)
        for step in work.steps
        if step.kind in ("edit", "command")
    ]
    for change in ledger.checkpoints.changes(steps):
        if change.kind == "deleted" and is_test_file(change.path):
            return f"`{commands[0]}` passes without {change.path}. Put it back, and fix the code."
    return None
