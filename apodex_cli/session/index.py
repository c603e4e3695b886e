"""Finds the sessions on disk."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from apodex_cli.session import folders, history
from apodex_cli.session.events import MAIN, Event, Named, Opened, Started, Task
from apodex_cli.session.log import read_events
from apodex_cli.session.status import Stop, UsageError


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
    if not cwd.is_dir():
        raise UsageError(f"--cwd {cwd} is not a folder.")
    return cwd.resolve()


def new_id() -> str:
    return f"{time.strftime('%y%m%d')}-{secrets.token_hex(3)}"


def log_path(workspace: Path, session_id: str) -> Path:
    return folders.workspace_state(workspace) / "sessions" / f"{session_id}.jsonl"


def sessions(workspace: Path) -> list[StoredSession]:
    """Newest first. One that cannot be read is left out here, and explained when asked for by id."""
    found = []
    for path in log_path(workspace, "*").parent.glob("*.jsonl"):
        with suppress(Stop, FileNotFoundError):
            found.append(_read(path))
    return sorted((each for each in found if each.tasks), key=lambda each: -each.events[-1].time)


def find(session_id: str) -> StoredSession:
    return _read(locate(session_id))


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


def _read(path: Path) -> StoredSession:
    events = [event for event in read_events(path) if history.concerns(event, MAIN)]
    started, opened = history.last(events, Started), history.last(events, Opened)
    if not started or not opened:
        raise UsageError(f"Session {path.stem} ended before it began. There is nothing in it.")
    return StoredSession(started.session_id, Path(started.workspace), opened, events)
