"""Finds stored sessions for the shell's commands. None of it loads a model."""

import shlex
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from apodex_cli.frontends.questions import confirmed
from apodex_cli.frontends.safe import one_line
from apodex_cli.session import folders, history, index, renames, retention, undo, unreported
from apodex_cli.session.events import Ended, Event, Rewound
from apodex_cli.session.gaps import Gap
from apodex_cli.session.index import StoredSession, workspace_at
from apodex_cli.session.log import InUse
from apodex_cli.session.session import Session
from apodex_cli.session.status import Status, Stop, UsageError
from checkpoints.errors import CheckpointError
from checkpoints.retention import mend_store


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
    workspace = workspace_at(cwd)
    named = index.find(session_id, moved_to=workspace if cwd != Path() else None) if session_id else None
    if named and writes and not named.workspace.is_dir():
        raise index.folder_gone(named)
    if named and writes and cwd != Path() and named.workspace != workspace:
        raise UsageError(f"Session {named.id} works in {named.workspace}, not in {workspace}.")
    if writes:
        await mend_store(folders.store_folder(named.workspace if named else workspace))
    stored = await _recovered(named) if named else await _likeliest(workspace, scope)
    if not stored:
        print("No task has changed files in this folder.", file=sys.stderr)
        if orphan := renames.newest_orphan(workspace):
            session_id, former = orphan
            hint = f"If it used to be {former}, add: {session_id} --cwd {shlex.quote(str(workspace))}"
            print(one_line(hint, 1000), file=sys.stderr)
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
    attempt = unreported.read(workspace)
    for stored in sessions:
        if attempt and (attempt.session, attempt.scope) == (stored.id, scope):
            return stored
    found, found_at = None, 0.0
    for stored in sessions:
        # An older session need not be opened, so its faults stand in nobody's way.
        if stored.events[-1].time > found_at and (moment := _last_acted(stored, scope)) > found_at:
            found, found_at = stored, moment
    for log, reason in index.unreadable(workspace, {stored.id for stored in sessions}).items():
        if log.stat().st_mtime > found_at:
            raise Stop(
                Status.ERROR,
                f"{reason} It may hold the last task, so nothing was changed. "
                f"Give another session's id, or delete this one with `apodex purge {log.stem}`.",
            )
    return found


def _last_acted(stored: StoredSession, scope: undo.Scope | None) -> float:
    """When the session last did, or may have done, something of that kind; 0 if it never did."""
    events = stored.events
    if scope and not scope.files:
        return events[-1].time
    steps = history.steps(events)
    gaps = [event for event in events if isinstance(event, Gap) and event.hides_steps]
    if not scope or scope.kind in ("only", "to"):
        return max([_start_time(events, steps[-1].id) if steps else 0, *(gap.time for gap in gaps)])
    if not (steps or gaps or (scope.kind == "undo" and history.last(events, Rewound))):
        return 0
    with _reopen(stored, writes=False) as session:
        try:
            selection = undo.select(session.log.events, session.ledger.checkpoints, scope)
        except undo.Uncertain as doubt:
            return max(doubt.gap.time, _start_time(events, steps[-1].id) if steps else 0)
        except CheckpointError:
            # If this session is the one, the command meets the same error and reports it.
            return _start_time(events, steps[-1].id)
    if not selection:
        return 0
    return _start_time(events, selection.steps[-1].id if selection.steps else (selection.back_to or 0) + 2)


def _start_time(events: Sequence[Event], step: int) -> float:
    """A step that a crash left open is closed late, so its start is what counts."""
    return history.before(events, step)[-1].time
