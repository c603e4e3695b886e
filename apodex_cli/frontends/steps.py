"""Shows what the agent did, and commits it on request."""

import sys
import time
from collections.abc import Awaitable, Callable, Collection, Sequence

from rich.console import Console

from apodex_cli.frontends.diffs import coloured
from apodex_cli.frontends.questions import NO, YES, ask, asker, chosen
from apodex_cli.frontends.safe import one_line, open_console, plain, shown_path
from apodex_cli.session import history, undo
from apodex_cli.session.events import MAIN, Committed, Stepped, Task
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.session import Session

NOTHING = "No task of this session has such changes. `apodex sessions` lists the others."

WriteMessage = Callable[[undo.Selection, Collection[str]], Awaitable[str]]
"""Proposes a commit message for these steps, less the paths that are left out."""


async def list_steps(session: Session) -> int:
    console, events = open_console(), session.log.events
    numbers = {step.id: number for number, step in enumerate(history.steps(events), 1)}
    standing = {step.id for step in history.standing_steps(events)}
    console.print("  0  the start of the session")
    for event in events:
        if isinstance(event, Task):
            console.print(plain(f"› {one_line(event.text, 76)}", "bold"))
        elif isinstance(event, Stepped) and event.id in numbers:
            clock = time.strftime("%H:%M", time.localtime(event.time))
            label = one_line(short_name(event.label), 40)
            line = f"{numbers[event.id]:3}  {clock}  {event.kind:7}  {label}  ({event.changed} changed)"
            line += "" if event.agent == MAIN else f" by {event.agent}"
            console.print(plain(line) if event.id in standing else plain(f"{line} undone", "dim"))
    return 0


async def show_diff(session: Session, scope: undo.Scope) -> int:
    ledger = session.ledger
    if not (selection := undo.select(session.log.events, ledger.checkpoints, scope)):
        print(NOTHING, file=sys.stderr)
    elif sys.stdout.isatty():
        open_console().print(coloured(ledger.diff(selection.steps)))
    else:
        sys.stdout.buffer.write(ledger.checkpoints.patch([each.step for each in selection.steps]))
    return 0


async def commit_changes(
    session: Session, message: str | None, *, yes: bool = False, write: WriteMessage | None = None
) -> int:
    """The exit code is 1 if the user said no."""
    console, checkpoints = open_console(), session.ledger.checkpoints
    selection = undo.uncommitted(session.log.events)
    steps = [each.step for each in selection.steps]
    if not (changes := checkpoints.changes(steps)):
        console.print("The agent has changed nothing since the last commit.")
        return 0
    doubtful = [change.path for change in changes if not change.certain]
    if (leave := await _not_the_agents(console, doubtful, yes=yes) if doubtful else ()) is None:
        console.print("Nothing was committed.")
        return 1
    if (
        write
        and not message
        and not (message := await _agreed(console, await write(selection, leave), yes=yes))
    ):
        console.print("Nothing was committed.")
        return 1
    async with checkpoints.lock():
        made = checkpoints.commit(steps, message or selection.label, leave=leave)
    session.log.append(Committed(commit=made.id))
    console.print(plain(f"Committed {len(made.paths)} file(s) to {made.branch} as {made.id[:8]}."))
    for path, reason in made.skipped.items():
        console.print(plain(f"  left out {shown_path(path)}: {reason}", "yellow"))
    return 0


async def _agreed(console: Console, message: str, *, yes: bool) -> str | None:
    """The message, or the user's own in its place. None commits nothing."""
    console.print(plain("│ " + message.replace("\n", "\n│ "), "bold"))
    answer = "y" if yes else await ask("Commit with this message? [y, n, or type another]")
    return message if answer.lower() in YES else None if answer.lower() in NO else answer


async def _not_the_agents(console: Console, paths: Sequence[str], *, yes: bool) -> Sequence[str] | None:
    """Those that the user leaves out, or None to commit nothing."""
    console.print("These changed while a command ran, so any of them may be a file that you saved:")
    for number, path in enumerate(paths, 1):
        console.print(plain(f"{number:>3} {shown_path(path)}"))
    if yes or not (asker.get() or sys.stdin.isatty()):
        return ()
    answer = (await ask("Go ahead? [y, n, or the numbers of files to leave out] ")).lower()
    return () if answer in YES else chosen(answer, paths)
