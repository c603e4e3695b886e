"""Finds the sessions on disk."""

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apodex_cli.session import folders, history, renames
from apodex_cli.session.events import MAIN, Event, Named, Opened, Started, Task
from apodex_cli.session.gaps import Gap
from apodex_cli.session.log import TooNew, read_events
from apodex_cli.session.status import Stop, UsageError
from checkpoints.retention import has_checkpoints


@dataclass(frozen=True)
class StoredSession:
    id: str
    workspace: Path
    opened: Opened
    events: list[Event]

    @property
    def title(self) -> str:
        named = history.last(self.events, Named)
        return named.title if named else self.tasks[0].text

    @property
    def typed_in(self) -> bool:
        return any(isinstance(event, Opened) and event.interactive for event in self.events)

    @property
    def tasks(self) -> list[Task]:
        return [event for event in self.events if isinstance(event, Task)]


def workspace_at(cwd: Path) -> Path:
    """If the folder was renamed, its sessions and checkpoints follow it here."""
    if not cwd.is_dir():
        raise UsageError(f"--cwd {cwd} is not a folder.")
    workspace = cwd.resolve()
    renames.follow(workspace)
    return workspace


def new_id() -> str:
    return f"{time.strftime('%y%m%d')}-{secrets.token_hex(3)}"


def log_path(workspace: Path, session_id: str) -> Path:
    return folders.workspace_state(workspace) / "sessions" / f"{session_id}.jsonl"


def sessions(workspace: Path) -> list[StoredSession]:
    """Newest first. One that cannot be read is left out here, and explained when asked for by id."""
    found = []
    for path in log_path(workspace, "*").parent.glob("*.jsonl"):
        with suppress(Stop, FileNotFoundError):
            found.append(_read(path, workspace))
    return sorted((each for each in found if each.tasks), key=lambda each: -each.events[-1].time)


def unreadable(workspace: Path, listed: Collection[str]) -> dict[Path, str]:
    """The logs that have checkpoints but are not among the `listed` sessions, each with the reason."""
    found = {}
    for path in log_path(workspace, "*").parent.glob("*.jsonl"):
        if path.stem not in listed and has_checkpoints(folders.store_folder(workspace), path.stem):
            try:
                if not (events := read_events(path)) or history.last(events, Gap):
                    found[path] = f"{path} is damaged, and none of its tasks can be read."
            except TooNew as error:
                found[path] = str(error)
            except FileNotFoundError:
                continue
    return found


def find(session_id: str, *, moved_to: Path | None = None) -> StoredSession:
    """If the session's folder is gone, `moved_to` takes over its sessions and checkpoints."""
    path = locate(session_id)
    stored = _read(path)
    if moved_to and not stored.workspace.is_dir():
        if any(log_path(moved_to, "*").parent.glob("*.jsonl")):
            raise UsageError(
                f"{moved_to} has sessions of its own, so it cannot take over those of {stored.workspace}. "
                "Move the folder back, or delete them with `apodex purge`."
            )
        renames.adopt(path.parents[1], stored.workspace, moved_to)
        return _read(locate(session_id))
    return stored


def folder_gone(stored: StoredSession) -> UsageError:
    return UsageError(
        f"The folder of session {stored.id}, {stored.workspace}, is gone. "
        "If it has moved, give its new path with --cwd."
    )


def locate(session_id: str) -> Path:
    """By the id or a part that only it has, whichever folder the session belongs to."""
    paths = [
        path
        for path in folders.state_folder().glob("workspaces/*/sessions/*.jsonl")
        if session_id in path.stem
    ]
    if len(paths) != 1:
        count = "More than one session matches" if paths else "No session matches"
        raise UsageError(f"{count} {session_id!r}. `apodex sessions` lists them.")
    return paths[0]


def newest(workspace: Path, *, interactive: bool) -> StoredSession:
    """A script's runs do not displace the session that the user was typing in."""
    found = sessions(workspace)
    if not found:
        raise UsageError(f"There is no session to continue in {workspace}.")
    return next((each for each in found if interactive and each.typed_in), found[0])


def _read(path: Path, workspace: Path | None = None) -> StoredSession:
    events = [event for event in read_events(path) if history.concerns(event, MAIN)]
    started, opened = history.last(events, Started), history.last(events, Opened)
    record = renames.read_record(path.parents[1])
    workspace = workspace or (record.path if record else Path(started.workspace) if started else None)
    if not workspace or not (opened or history.last(events, Task)):
        damaged = history.last(events, Gap)
        fault = "has a damaged log" if damaged else "ended before it began"
        raise UsageError(f"Session {path.stem} {fault}. There is nothing in it to open.")
    if folders.workspace_state(workspace) != path.parents[1]:
        raise UsageError(
            f"Another folder has taken the place of {workspace}. Run this in the one that moved."
        )
    if not opened:
        outputs = str(folders.default_outputs(workspace, path.stem))
        opened = Opened(interactive=False, model=None, endpoint=None, inputs=(), outputs=outputs, checks=())
    former = [*(record.former if record else ()), *([Path(started.workspace)] if started else ())]
    relocate = partial(renames.relocated, former, workspace)
    moved = {"outputs": relocate(opened.outputs), "inputs": tuple(map(relocate, opened.inputs))}
    return StoredSession(path.stem, workspace, opened.model_copy(update=moved), events)
