"""Previews a revert, asks, and reports what it did."""

import sys
from collections.abc import Collection, Sequence

from rich.console import Console

from apodex_cli.frontends.questions import YES, ask, chosen
from apodex_cli.frontends.safe import one_line, open_console, plain, shown_path
from apodex_cli.frontends.steps import NOTHING
from apodex_cli.session import history, unreported
from apodex_cli.session.events import Rewound, Stepped
from apodex_cli.session.jail_paths import full_path
from apodex_cli.session.ledger import Ledger
from apodex_cli.session.session import Session
from apodex_cli.session.status import UsageError
from apodex_cli.session.undo import Scope, Selection, select
from checkpoints.store import RevertEntry, RevertPlan

_MOST_UNCAPTURED = 10
_ACTIONS = {
    "restore": "restore",
    "delete": "delete",
    "merge": "restore, keeping your edits",
    "conflict": "leave: your edits overlap",
    "uncaptured": "leave: it has no checkpoint",
    "lost": "leave: the checkpoints have lost it",
}


async def revert(session: Session, scope: Scope, keep: Collection[str], *, yes: bool) -> int:
    """The exit code is 1 if the user said no, or something is left that a checkpoint should have held."""
    console, ledger = open_console(), session.ledger
    await ledger.recover()
    session.forget_lost_steps()
    if _finish_unreported(console, session, scope):
        return 0
    selection = select(session.log.events, ledger.checkpoints, scope)
    if not selection or not (selection.steps or selection.back_to is not None):
        print(NOTHING, file=sys.stderr)
        unreported.clear(session.workspace)
        return 0
    console.print(plain(f"Revert: {one_line(selection.label, 70)}", "bold"))
    if selection.back_to is not None:
        console.print("The conversation goes back to before it.")
    if not (plan := await _agreed_plan(console, ledger, selection, keep, yes=yes)):
        console.print("Nothing was changed.")
        return 1
    attempt = unreported.Revert(
        session.id, scope, session.log.events[-1].id, selection.label, selection.back_to
    )
    if not selection.gap:
        unreported.note(session.workspace, attempt)
    ended = await ledger.revert("revert", selection.label, selection.steps, plan) if selection.steps else None
    _rewind(session, attempt, ended)
    console.print(plain(_outcome(selection, plan, ended, scope)))
    unreported.clear(session.workspace)
    if left := ledger.changes(selection.checks):
        names = one_line(", ".join(shown_path(change.path) for change in left), 200)
        console.print(plain(f"Left, because they changed during a check and may be yours: {names}"))
        console.print("Revert with --checks to undo those too.")
    return int(bool(selection.gap or (ended and ended.partial)))


def _finish_unreported(console: Console, session: Session, scope: Scope) -> bool:
    """Whether this is a second run of a revert that got done, but was killed before it could say so."""
    attempt = unreported.read(session.workspace)
    if not attempt or (attempt.session, attempt.scope) != (session.id, scope):
        return False
    later = history.since(session.log.events, attempt.head + 1)
    ended, rewound = history.last(later, Stepped), history.last(later, Rewound)
    if not (ended.kind == "revert" and not ended.partial if ended else rewound):
        return False
    if not rewound:
        _rewind(session, attempt, ended)
    console.print(plain(f"Revert: {one_line(attempt.label, 70)}", "bold"))
    console.print("Reverted, by finishing the run that was interrupted. `revert --undo` brings it back.")
    unreported.clear(session.workspace)
    return True


def _rewind(session: Session, attempt: unreported.Revert, ended: Stepped | None) -> None:
    if attempt.back_to is not None:
        step = ended.id if ended else None
        session.log.append(Rewound(parent=attempt.back_to, reason=attempt.label, by_user=True, step=step))


def _outcome(selection: Selection, plan: RevertPlan, ended: Stepped | None, scope: Scope) -> str:
    actions = {entry.action for entry in plan.entries}
    again = "`revert --undo`" if scope.kind == "undo" else "revert"
    changed = bool(ended and ended.changed) or selection.back_to is not None
    start = "Reverted, but for" if changed else "Nothing was changed. What is left:"
    if "lost" in actions:
        return f"{start} the files that the checkpoints have lost. Keep them to go further back."
    if ended and ended.partial:
        return f"{start} the overlaps. Settle them and {again} again, or keep them."
    if selection.gap:
        return f"{start} any steps that are missing. {selection.gap.text}"
    if "uncaptured" in actions:
        return f"{start} what has no checkpoint."
    return "Reverted. `revert --undo` brings it back." if changed else "No file had to change."


async def _agreed_plan(
    console: Console, ledger: Ledger, selection: Selection, keep: Collection[str], *, yes: bool
) -> RevertPlan | None:
    kept = {full_path(path) for path in keep}
    if kept:
        _require_changed(kept, (await ledger.plan_revert(selection.steps)).entries)
    for path in sorted(selection.kept - kept):
        console.print(plain(f"    {shown_path(path)}  (leave: you kept it before)"))
    kept |= selection.kept
    while True:
        plan = await ledger.plan_revert(selection.steps, kept)
        entries = sorted(plan.entries, key=lambda entry: not entry.certain)
        _preview(console, entries)
        answer = "y" if yes else (await ask("Go ahead? [y, n, or the numbers of files to keep] ")).lower()
        if answer in YES:
            return plan
        if not (paths := chosen(answer, [entry.path for entry in entries])):
            return None
        kept.update(paths)


def _require_changed(kept: Collection[str], entries: Sequence[RevertEntry]) -> None:
    """A misspelt name must not lose the file that was meant."""
    for path in kept:
        if not any(f"{entry.path}/".startswith(f"{path}/") for entry in entries):
            raise UsageError(
                f"--keep {shown_path(path)} is not among the changes. Give its path from the workspace."
            )


def _preview(console: Console, entries: Sequence[RevertEntry]) -> None:
    first_unsure = next((entry for entry in entries if not entry.certain), None)
    uncaptured = [entry for entry in entries if entry.action == "uncaptured"]
    folded = set(uncaptured[_MOST_UNCAPTURED:])
    for number, entry in enumerate(entries, 1):
        if entry is first_unsure:
            console.print("Changed while a command ran. Keep any that you saved yourself:")
        style = "yellow" if entry.is_left else ""
        if entry not in folded:
            console.print(plain(f"{number:3} {shown_path(entry.path)}  ({_ACTIONS[entry.action]})", style))
    if folded:
        console.print(plain(f"    and {len(folded)} more without a checkpoint", "yellow"))
