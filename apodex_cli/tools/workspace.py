"""The one way to mutate: approve; then, under the lock, snapshot, run in the jail, snapshot, record."""

import asyncio
import copy
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from apodex_cli.documents.library import Library
from apodex_cli.session import history
from apodex_cli.session.events import Changed, Printed, Running, Stepped
from apodex_cli.session.ledger import Ledger
from apodex_cli.session.log import Log
from apodex_cli.tools.seen import Seen
from checkpoints.store import Snapshot
from sandbox.errors import FileError
from sandbox.jail import CommandResult, Jail
from sandbox.plan import Access
from sandbox.readonly import only_reads


@dataclass(frozen=True)
class Proposal:
    kind: Literal["edit", "command", "go_on", "checks"]
    subject: str
    """By kind: the path of the file whose diff has just been shown; the command; the check that
    still fails after an answer; the project's own checks, one a line."""


class Declined(Exception):
    """The user said no, and the message is their reason for the model."""


Approve = Callable[[Proposal], Awaitable[None]]
"""Returns to allow. Raises Declined to refuse and let the model go on, or Stop to end the task."""


class Workspace:
    def __init__(
        self,
        jail: Jail,
        library: Library,
        ledger: Ledger,
        approve: Approve,
        command_timeout: float,
        granted: Sequence[PurePosixPath],
    ) -> None:
        self.jail = jail
        self.library = library
        self.ledger = ledger
        self.command_timeout = command_timeout
        self.seen = Seen()
        self.read_only = False
        """Set until a plan is approved."""
        self.tool_lock = asyncio.Lock()
        """Held while a call or a check is shown and run, so that a question is about what is above it."""
        self._approve = approve
        self._granted = granted
        self._only: tuple[str, ...] | None = None

    def for_worker(self, log: Log, paths: tuple[str, ...]) -> "Workspace":
        """The same jail and checkpoints, with only these paths writable."""
        twin = copy.copy(self)
        twin.ledger, twin.seen, twin._only = self.ledger.kept_by(log), Seen(), paths
        return twin

    def may_write(self, path: str) -> bool:
        return self._only is None or any(map(PurePosixPath(path).is_relative_to, self._only))

    async def existing(self, paths: Sequence[str]) -> set[str]:
        command = f'for path in {shlex.join(paths)}; do [ -e "$path" ] && printf "%s\\0" "$path"; done'
        return set(await self.records(command))

    async def ask_to_go_on(self, failing_check: str) -> None:
        await self._approve(Proposal("go_on", failing_check))

    async def look(self, command: str, on_output: Callable[[str], None] | None = None) -> CommandResult:
        """Needs no approval and no checkpoint, because nothing is writable."""
        return await self.jail.run(
            command, timeout=self.command_timeout, access=Access(read_only=True), on_output=on_output
        )

    async def records(self, command: str, end: str = "\0") -> list[str]:
        """All that a look prints, however long, in the pieces that `end` closes. A stump is dropped."""
        parts: list[str] = []
        await self.look(command, parts.append)
        return "".join(parts).split(end)[:-1]

    async def command(self, command: str) -> CommandResult:
        if self.read_only or only_reads(command):
            self.ledger.log.show(Running(command))
            return await self.look(command, self._show_output)
        await self._approve(Proposal("command", command))
        return await self._run("command", command)

    async def users_command(self, command: str) -> CommandResult:
        return await self._run("user", command)

    async def check(self, command: str, silence: float | None = None) -> CommandResult:
        """The user approved a check by naming it."""
        async with self.tool_lock:
            return await self._run("check", command, silence)

    async def write(self, path: str, data: bytes, *, expected: bytes | None, diff: str) -> None:
        if self.read_only:
            raise FileError("Nothing can be written until the user approves your plan. Reply with the plan.")
        self.ledger.log.show(Changed(diff))
        await self._approve(Proposal("edit", path))
        async with self.ledger.step("edit", path, (path,)) as before:
            access = self._access(before)
            await self.jail.write(path, data, expected=expected, access=access)

    async def _run(
        self, kind: Literal["command", "user", "check"], command: str, silence: float | None = None
    ) -> CommandResult:
        log = self.ledger.log
        log.show(Running(command))
        async with self.ledger.step(kind, command, None) as before:
            access = self._access(before)
            result = await self.jail.run(
                command,
                timeout=self.command_timeout,
                silence=silence,
                access=access,
                on_output=self._show_output,
            )
        if (ended := history.last(log.events, Stepped)) and ended.changed:
            log.show(Changed(self.ledger.diff([ended])))
        return result

    def _show_output(self, text: str) -> None:
        self.ledger.log.show(Printed(text))

    def _access(self, before: Snapshot) -> Access:
        """What has no checkpoint is read-only, unless the user granted it. No grant covers a .git."""
        frozen = [
            path
            for path in map(PurePosixPath, before.frozen)
            if path.name == ".git" or not any(map(path.is_relative_to, self._granted))
        ]
        thawed = (*before.thawed, *map(str, self._granted))
        return Access(frozen=tuple(map(str, frozen)), thawed=thawed, only=self._only)
