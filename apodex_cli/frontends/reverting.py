"""Previews a revert, asks, and reports what it did."""

import sys
from collections.abc import Collection, Sequence

from rich.console import Console

from apodex_cli.frontends.questions import YES, ask
from apodex_cli.frontends.safe import one_line, open_console, plain, shown_path
from apodex_cli.frontends.steps import NOTHING
from apodex_cli.session.events import Rewound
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
}


async def revert(session: Session, scope: Scope, keep: Collection[str], *, yes: bool) -> int:
    """The exit code is 1 if the user said no, or a conflict is left."""
    console, ledger = open_console(), session.ledger
    await ledger.recover()
    selection = select(session.log.events, ledger.checkpoints, scope)
    if not selection or not (selection.steps or selection.back_to is not None):
        print(NOTHING, file=sys.stderr)
        return 0
    console.print(plain(f"Revert: {one_line(selection.label, 70)}", "bold"))
    if selection.back_to is not None:
        console.print("The conversation goes back to before it.")
    if not (plan := await _agreed_plan(console, ledger, selection, keep, yes=yes)):
        console.print("Nothing was changed.")
        return 1
    ended = await ledger.revert("revert", selection.label, selection.steps, plan) if selection.steps else None
    if selection.back_to is not None:
        step = ended.id if ended else None
        session.log.append(Rewound(parent=selection.back_to, reason=selection.label, by_user=True, step=step))
    if partial := bool(ended and ended.partial):
        console.print("Reverted, but for the overlaps. Settle them and revert again, or keep them.")
    else:
        console.print("Reverted. `revert --undo` brings it back.")
    if left := ledger.changes(selection.checks):
        names = one_line(", ".join(shown_path(change.path) for change in left), 200)
        console.print(plain(f"Left, because they changed during a check and may be yours: {names}"))
        console.print("Revert with --checks to undo those too.")
    return int(partial)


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
        numbered = {str(number): entry.path for number, entry in enumerate(entries, 1)}
        chosen = answer.replace(",", " ").split()
        if not chosen or not numbered.keys() >= set(chosen):
            return None
        kept.update(numbered[number] for number in chosen)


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
        style = "yellow" if entry.action in ("conflict", "uncaptured") else ""
        if entry not in folded:
            console.print(plain(f"{number:3} {shown_path(entry.path)}  ({_ACTIONS[entry.action]})", style))
    if folded:
        console.print(plain(f"    and {len(folded)} more without a checkpoint", "yellow"))
