"""Finds a checkpoint of an unfinished task that did better in the checks than the files do now."""

import time
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from apodex_cli.session import history
from apodex_cli.session.events import Checked, CheckKind, Event, Stepped
from apodex_cli.session.ledger import Ledger
from apodex_cli.tools.rehearsal import passes_in_copy
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.score import score
from apodex_cli.verify.tampering.changed_tests import judges
from sandbox.trial import Trial

_SEARCH_SECONDS = 20
_MOST_TRIED = 12


@dataclass(frozen=True)
class Checkpoint:
    number: int
    """As `apodex checkpoints` lists it."""
    passes: bool
    """Whether every command passed there. If not, more of them or of their tests did than now."""
    tampered: bool = False
    """Whether the audit refused that pass, or has not seen it though tests had changed."""


def best_seen(ledger: Ledger, task: int) -> Checkpoint | None:
    """Of the states that the checks have seen since the event `task`."""
    steps, seen = history.steps(ledger.log.events), _results_by_checkpoint(ledger.log.events, task)
    now = [number for number in seen if not ledger.changes(s for s in steps[number:] if s.kind != "check")]
    earlier = [number for number in seen if number not in now]
    best = max(earlier, key=lambda number: (score(seen[number]), number), default=None)
    if best is None:
        return None
    passes = all(check.passed for check in seen[best])
    is_better = score(seen[best]) > score(seen[now[-1]]) if now else passes
    refused = (
        _checkpoint_at(event, steps)
        for event in history.since(ledger.log.events, task)
        if isinstance(event, Checked) and event.kind is CheckKind.TAMPERING
    )
    return Checkpoint(best, passes, best in refused) if is_better else None


async def last_passing(workspace: Workspace, checks: Checks, task: int) -> Checkpoint | None:
    """Tries the newest states that no check has seen, in a copy. The checks do not run after each edit."""
    ledger, deadline = workspace.ledger, time.monotonic() + _SEARCH_SECONDS
    steps, seen = history.steps(ledger.log.events), _results_by_checkpoint(ledger.log.events, task)
    now = await ledger.snapshot()
    for number in range(len(steps), 0, -1)[:_MOST_TRIED]:
        left, results = deadline - time.monotonic(), seen.get(number)
        if (
            steps[number - 1].id < task
            or left < checks.seconds
            or (results and all(r.passed for r in results))
        ):
            break
        if not results and steps[number - 1].by_model:
            later = ledger.versions(now).without(steps[number:])
            trial = Trial({each.path: each.old for each in later}, now.frozen)
            if later and await passes_in_copy(workspace, checks.commands, trial, left):
                changes, text = (
                    ledger.changes(history.since(steps[:number], task)),
                    "\n".join(checks.commands),
                )
                return Checkpoint(
                    number, True, any(judges(c.path, text) and c.kind != "added" for c in changes)
                )
    return None


def _results_by_checkpoint(events: Sequence[Event], task: int) -> dict[int, list[Checked]]:
    steps, found = history.steps(events), dict[int, dict[str, Checked]]()
    for event in history.since(events, task):
        if isinstance(event, Checked) and event.kind is CheckKind.COMMAND:
            found.setdefault(_checkpoint_at(event, steps), {})[event.command] = event
    # A run that was stopped between two commands tells nothing.
    whole = max(map(len, found.values()), default=0)
    return {number: [*results.values()] for number, results in found.items() if len(results) == whole}


def _checkpoint_at(event: Event, steps: Sequence[Stepped]) -> int:
    """What a check itself writes does not make another state."""
    number = bisect(steps, event.id, key=lambda step: step.id)
    while number and steps[number - 1].kind == "check":
        number -= 1
    return number
