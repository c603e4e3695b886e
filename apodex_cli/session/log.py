"""A session's append-only file of events."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from apodex_cli.session import history, pictures
from apodex_cli.session.events import (
    FORMAT_VERSION,
    MAIN,
    PICTURES_VERSION,
    Elsewhere,
    Event,
    Live,
    Logged,
    Started,
    Stepping,
)
from apodex_cli.session.gaps import bridge_gaps
from apodex_cli.session.locks import try_lock
from apodex_cli.session.status import Status, Stop
from inference.conversation import Delta

Listener = Callable[[Event | Live], None]
E = TypeVar("E", bound=Event)

_LOGGED: TypeAdapter[Logged] = TypeAdapter(Logged)


class InUse(Stop):
    """Another process holds the log."""


class TooNew(Stop):
    """The log has a later format."""


def read_events(path: Path) -> list[Event]:
    """The events that can be read, with a `Gap` wherever some cannot."""
    events: list[Event] = []
    unread = 0
    # Before the log, which another process may be adding to.
    last_step = _read_mark(path)
    # A power cut leaves NULs in the place of whole lines, their newlines too.
    for piece in re.findall(rb"\0+|[^\0\n]+", _without_stump(path.read_bytes())):
        try:
            record = json.loads(piece)
            if record["type"] == "session" and record["version"] > FORMAT_VERSION:
                raise TooNew(Status.ERROR, f"{path} was written by a newer apodex. Upgrade to open it.")
            if not record.keys() >= Event.model_fields.keys() - {"agent"}:
                raise KeyError
            events.append(_LOGGED.validate_python(record))
            unread = 0
        except (ValueError, KeyError, TypeError):
            unread += len(piece.strip())
    return bridge_gaps(events, unread, last_step, path.stat().st_mtime)


def mark_path(log: Path) -> Path:
    """The file with the id of the log's last `step_start`. A log that lacks that event was cut short."""
    return log.with_suffix(".mark")


def _read_mark(log: Path) -> int:
    with suppress(FileNotFoundError, ValueError):
        return int(mark_path(log).read_bytes())
    return -1


def _without_stump(content: bytes) -> bytes:
    """A last line without its newline was cut off by a crash, and never happened. NULs are damage."""
    end = content.rfind(b"\n") + 1
    return content if b"\0" in content[end:] else content[:end]


def hold(path: Path) -> int:
    """A descriptor that keeps other processes from writing or deleting the log until it is closed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
    if not try_lock(descriptor):
        os.close(descriptor)
        raise InUse(Status.ERROR, f"Session {path.stem} is open in another apodex. Use or close that one.")
    return descriptor


class LogFile:
    """One process at a time writes a log, and everything that it shows passes through here."""

    def __init__(self, path: Path, listener: Listener, *, writes: bool = True) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.show = listener
        self._fd = hold(path) if writes else os.open(path, os.O_RDONLY)
        try:
            self.events = read_events(path)
        except BaseException:
            self.close()
            raise
        kept = _without_stump(path.read_bytes())
        self._size = len(kept)
        self._separator = b"" if kept[-1:] in b"\n" else b"\n"
        self._views: dict[str, list[Event]] = {}

    @property
    def agents(self) -> set[str]:
        return {*self._views, *(event.agent for event in self.events)}

    def view(self, agent: str) -> list[Event]:
        """It grows with the file."""
        if agent not in self._views:
            self._views[agent] = [event for event in self.events if history.concerns(event, agent)]
        return self._views[agent]

    def write(self, event: E) -> E:
        if history.pictures([event]):
            self._require_version(PICTURES_VERSION)
        parent = event.parent
        if parent is None and self.events:
            parent = history.head(self.view(event.agent) or self.view(MAIN))
        number = self.events[-1].id + 1 if self.events else 0
        event = event.model_copy(update={"id": number, "parent": parent, "time": time.time()})
        line = self._separator + json.dumps(event.model_dump()).encode() + b"\n"
        # Drops the stump of a line that a crash or a full disk left.
        os.ftruncate(self._fd, self._size)
        with open(self._fd, "ab", closefd=False) as file:
            file.write(line)
        if isinstance(event, Stepping):
            os.fsync(self._fd)
            with suppress(OSError):
                mark_path(self.path).write_text(f"{event.id}\n")
        self._size += len(line)
        self._separator = b""
        self.events.append(event)
        for agent, view in self._views.items():
            if history.concerns(event, agent):
                view.append(event)
        return event

    def _require_version(self, version: int) -> None:
        """So that an older apodex refuses the log, where it would otherwise read on without what is new."""
        if (started := history.last(self.events, Started)) and started.version < version:
            self.write(Started(session_id=started.session_id, workspace=started.workspace, version=version))

    def replace(self, events: Sequence[Event]) -> None:
        """Changes what this process takes the log to hold, and not the file."""
        self.events[:] = events
        for agent, view in self._views.items():
            view[:] = [event for event in events if history.concerns(event, agent)]

    def close(self) -> None:
        os.close(self._fd)


class Log:
    """The log as one agent reads and writes it."""

    def __init__(self, file: LogFile, agent: str = MAIN) -> None:
        self.file = file
        self.agent = agent
        self.path = file.path
        self.events = file.view(agent)

    @property
    def head(self) -> int:
        return history.head(self.events)

    def newcomer(self, role: str) -> "Log":
        """For an agent that is named by its role and the first number that is free."""
        taken = self.file.agents
        return Log(self.file, next(name for number in count(1) if (name := f"{role}-{number}") not in taken))

    def show(self, event: Event | Live) -> None:
        if self.agent != MAIN and isinstance(event, Delta):
            event = Elsewhere(self.agent, event)
        self.file.show(event)

    def append(self, event: E) -> E:
        """An event that names its agent, as the end of another's step does, keeps that name."""
        event = self.file.write(
            event.model_copy(update={"agent": self.agent}) if event.agent == MAIN else event
        )
        self.show(event)
        return event

    def adopt(self, events: Iterable[Event]) -> None:
        """Copies events from another log, without showing them as if they were happening."""
        for event in events:
            pictures.adopt(self.path, history.pictures([event]))
            self.file.write(event.model_copy(update={"parent": None}))
