"""Finds stored sessions for the shell's commands. None of it loads a model."""

import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from apodex_cli.frontends.questions import confirmed
from apodex_cli.frontends.safe import one_line
from apodex_cli.session import folders, history, index, retention, undo
from apodex_cli.session.events import Ended
from apodex_cli.session.index import StoredSession, workspace_at
from apodex_cli.session.log import InUse
from apodex_cli.session.session import Session


def print_sessions(cwd: Path) -> None:
    sessions = index.sessions(workspace_at(cwd))
    if not sessions:
        print("There are no sessions in this folder.", file=sys.stderr)
    for stored in sessions:
        ended = history.last(history.since(stored.events, stored.tasks[-1].id), Ended)
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(stored.events[-1].time))
        status = ended.status if ended else "unfinished"
        print(f"{stored.id}  {when}  {status:11}  {one_line(stored.title, 60)}")


async def act_on(
    cwd: Path,
    session_id: str | None,
    scope: undo.Scope | None,
    action: Callable[[Session], Awaitable[int]],
    *,
    writes: bool,
) -> int:
    stored = (
        await _recovered(index.find(session_id)) if session_id else await _likeliest(workspace_at(cwd), scope)
    )
    if not stored:
        print("No task has changed files.", file=sys.stderr)
        return 0
    with _reopen(stored, writes=writes) as session:
        return await action(session)


async def purge(cwd: Path, session_id: str | None, *, everywhere: bool, yes: bool) -> int:
    if session_id:
        log = index.locate(session_id)
        chosen = {log.parents[1]: [log.stem]}
    else:
        here = folders.workspace_state(workspace_at(cwd))
        chosen = {
            state: retention.session_ids(state) for state in (here.parent.glob("*") if everywhere else [here])
        }
    count = sum(map(len, chosen.values()))
    if (
        count
        and not yes
        and not await confirmed(f"Delete {count} session(s)? They can no longer be resumed or reverted.")
    ):
        return 1
    dropped = sum([len(await retention.drop(state, ids)) for state, ids in chosen.items()])
    print(
        f"Deleted {dropped} session(s)."
        + (f" {count - dropped} are open, and stay." if dropped < count else "")
    )
    return 0 if dropped == count else 1


def _reopen(stored: StoredSession, *, writes: bool) -> Session:
    return Session(stored.id, stored.workspace, stored.opened, lambda event: None, writes=writes)


async def _recovered(stored: StoredSession) -> StoredSession:
    if not history.unfinished_step(stored.events):
        return stored
    with suppress(InUse), _reopen(stored, writes=True) as session:
        await session.ledger.recover()
    return index.find(stored.id)


async def _likeliest(workspace: Path, scope: undo.Scope | None) -> StoredSession | None:
    """The session that last did something of the kind that is asked for."""
    sessions = [await _recovered(stored) for stored in index.sessions(workspace)]
    if scope and not scope.files:
        return sessions[0] if sessions else None
    times = []
    for stored in sessions:
        newest = [step.id for step in history.steps(stored.events)]
        if scope and (scope.kind == "undo" or (newest and scope.kind in ("task", "step"))):
            with _reopen(stored, writes=False) as session:
                selection = undo.select(stored.events, session.ledger.checkpoints, scope)
            newest = (
                ([step.id for step in selection.steps] or [(selection.back_to or 0) + 2]) if selection else []
            )
        if newest:
            # A step that a crash left open is closed late, so its start is what counts.
            times.append((history.before(stored.events, newest[-1])[-1].time, stored))
    return max(times, key=lambda pair: pair[0])[1] if times else None
