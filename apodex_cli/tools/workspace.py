"""The one way to mutate: approve; then, under the lock, snapshot, run in the jail, snapshot, record."""

import asyncio
import copy
import hashlib
import io
import re
import shlex
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from apodex_cli.code.index import CodeIndex
from apodex_cli.documents.library import Library
from apodex_cli.documents.pictures import Pictures
from apodex_cli.session import history
from apodex_cli.session.events import Changed, Notice, Printed, Running, Stepped, Task
from apodex_cli.session.ledger import Ledger
from apodex_cli.session.log import Log
from apodex_cli.tables.database import Database
from apodex_cli.tools.background import Background
from apodex_cli.tools.rules import Call, Rules, Saving
from apodex_cli.tools.seen import Seen
from checkpoints.store import Snapshot
from sandbox.errors import FileError, StaleFile
from sandbox.grants import Grant, widened
from sandbox.jail import CommandResult
from sandbox.plan import Access
from sandbox.readonly import only_reads
from sandbox.secrets.jail import MaskingJail
from sandbox.staging import Gate, Unstaged, Writes

_LONGEST_OUTPUT = 4 << 20
_READING = Access(read_only=True)
_PLANNING = "Nothing can be written until the user approves your plan. Reply with the plan."
_ASKING = "Nothing can be written, since the user only asked a question. Reply with the answer."
_PLACEHOLDER_WRITTEN = (
    "The command wrote {} to a file in the place of a secret. That copy lacks the value: keep the original."
)


@dataclass(frozen=True)
class Proposal:
    kind: Literal["edit", "command", "go_on", "checks", "tests", "network", "write", "host"]
    subject: str
    """By kind: the path of the file whose diff has just been shown; the command; the check that
    still fails after an answer; the project's own checks, one a line; the diff of the changed
    tests that a pass depends on; the command that failed without the network; the read-only path
    that a command failed to write; the web host that is about to be contacted."""
    saving: Saving | None = None
    """For a command, an MCP call or a host: the way to keep the answer as a rule for this project."""


class Declined(Exception):
    """The user said no, and the message is their reason for the model."""


Approve = Callable[[Proposal], Awaitable[None]]
"""Returns to allow. Raises Declined to refuse and let the model go on, or Stop to end the task."""


class Workspace:
    def __init__(
        self,
        jail: MaskingJail,
        library: Library,
        pictures: Pictures,
        tables: Database,
        code: CodeIndex,
        ledger: Ledger,
        approve: Approve,
        command_timeout: float,
        max_command_timeout: float,
        granted: Sequence[PurePosixPath],
        stages: bool = True,
        rules: Rules | None = None,
    ) -> None:
        self.rules = rules or Rules()
        self.background = Background(jail, ledger)
        self.stages = stages
        self.jail = jail
        self.library = library
        self.pictures = pictures
        self.tables = tables
        self.code = code
        self.ledger = ledger
        self.command_timeout = command_timeout
        self.max_command_timeout = max_command_timeout
        """The longest that a call may ask for."""
        self.seen = Seen()
        self.read_only = False
        """Set until a plan is approved, and for a mere question."""
        self.tool_lock = asyncio.Lock()
        """Held while a call or a check is shown and run, so that a question is about what is above it."""
        self.approve = approve
        self._granted = granted
        self._only: tuple[str, ...] | None = None
        self._approve_edit: Callable[[str, str], Awaitable[None]] | None = None

    def for_worker(self, log: Log, paths: tuple[str, ...]) -> "Workspace":
        """The same jail and checkpoints, with only these paths writable."""
        twin = copy.copy(self)
        twin.ledger, twin.seen, twin._only = self.ledger.kept_by(log), Seen(), paths
        return twin

    @property
    def is_workers(self) -> bool:
        return self._only is not None

    def may_write(self, path: str) -> bool:
        return self._only is None or any(map(PurePosixPath(path).is_relative_to, self._only))

    def as_named(self, text: str) -> str:
        """Programs print the project's real path. This spells it /workspace, as the tools and the log do."""
        return re.sub(rf"(?<![\w.-]){re.escape(self.jail.workspace_path)}(?![^/])", "/workspace", text)

    async def existing(self, paths: Sequence[str]) -> set[str]:
        command = f'for path in {shlex.join(paths)}; do [ -e "$path" ] && printf "%s\\0" "$path"; done'
        return set(await self.records(command))

    async def spill(self, text: str) -> str | None:
        """Saves text that is too long for the context in the jail's /tmp. Returns its path, if it could."""
        data = text.encode(errors="replace")
        path = f"/tmp/output-{hashlib.sha256(data).hexdigest()[:8]}.txt"
        try:
            await self.jail.write(path, data, expected=None, access=Access(only=()))
        except FileError as error:
            return path if isinstance(error, StaleFile) else None
        return path

    async def look(self, command: str, on_output: Callable[[str], None] | None = None) -> CommandResult:
        """Needs no approval and no checkpoint, because nothing is writable."""
        return await self.jail.run(
            command, timeout=self.command_timeout, access=_READING, on_output=on_output
        )

    async def records(self, command: str, end: str = "\0") -> list[str]:
        """All that a look prints, however long, in the pieces that `end` closes. A stump is dropped."""
        parts: list[str] = []
        await self.look(command, parts.append)
        return "".join(parts).split(end)[:-1]

    async def command(self, command: str, timeout: float | None = None) -> CommandResult:
        """The model's own command. The result has its whole output, unless that runs to megabytes."""
        timeout, printed = timeout or self.command_timeout, io.StringIO()

        def on_output(text: str) -> None:
            self._show_output(text)
            if printed.tell() <= _LONGEST_OUTPUT:
                printed.write(text)

        if self.read_only or only_reads(command):
            self.ledger.log.show(Running(command))
            result = await self.jail.run(command, timeout=timeout, access=_READING, on_output=on_output)
        else:
            await self.approve_call(Call("Bash", command), command)
            result = await self._run_granting("command", command, timeout, on_output, printed)
        # The jail withholds output that may show a hidden file, and then reports no bytes as omitted.
        if result.omitted_bytes and printed.tell() <= _LONGEST_OUTPUT:
            return replace(result, output=printed.getvalue(), omitted_bytes=0)
        return result

    async def approve_call(self, call: Call, subject: str) -> None:
        """Asks, unless a rule allows it."""
        if not self.rules.allow(call):
            await self.approve(Proposal("command", subject, self.rules.saving(call)))

    async def users_command(self, command: str) -> CommandResult:
        return await self._run_granting("user", command, self.command_timeout, self._show_output)

    async def check(self, command: str, silence: float | None = None) -> CommandResult:
        """The user approved a check by naming it."""
        async with self.tool_lock:
            return await self._run("check", command, self.command_timeout, self._show_output, silence)

    @contextmanager
    def approving_as_one(self, diff: str) -> Iterator[None]:
        """The first of the edits in the body shows this diff of them all, and its answer holds for each."""
        answer: list[Declined | None] = []

        async def approve_edit(path: str, own_diff: str) -> None:
            if not answer:
                try:
                    await self._show_and_approve(path, diff)
                    answer.append(None)
                except Declined as refusal:
                    answer.append(refusal)
            if answer[0]:
                raise answer[0]

        self._approve_edit = approve_edit
        try:
            yield
        finally:
            self._approve_edit = None

    async def _show_and_approve(self, path: str, diff: str) -> None:
        self.ledger.log.show(Changed(diff))
        await self.approve(Proposal("edit", path))

    def require_writable(self) -> None:
        if self.read_only:
            task = history.last(self.ledger.log.events, Task)
            raise FileError(_PLANNING if task and task.planning else _ASKING)

    async def write(
        self, path: str, data: bytes, *, expected: bytes | None, diff: str, verbatim: bool = False
    ) -> None:
        """`verbatim` is for bytes that no model typed, in which nothing stands for a secret."""
        self.require_writable()
        await (self._approve_edit or self._show_and_approve)(path, diff)
        async with self.ledger.step("edit", path) as step:
            access = self.access(self.ledger.begin(step, (path,)), step.own)
            jail = self.jail.unmasked if verbatim else self.jail
            await jail.write(path, data, expected=expected, access=access)

    async def _run_granting(
        self,
        kind: Literal["command", "user"],
        command: str,
        timeout: float,
        on_output: Callable[[str], None],
        printed: io.StringIO | None = None,
    ) -> CommandResult:
        """Runs the command again for each thing that the jail denied it and the user then grants."""
        grants: list[Grant] = []
        while True:
            result = await self._run(kind, command, timeout, on_output, grants=grants, printed=printed)
            if not (grant := result.grant) or grant in grants:
                return result
            try:
                await self.approve(Proposal("write" if grant.path else "network", grant.path or command))
            except Declined as refusal:
                said = f" The user did not allow it: {refusal}" if str(refusal) else ""
                return replace(result, note=f"{result.note}{said}")
            grants.append(grant)

    async def _run(
        self,
        kind: Literal["command", "user", "check"],
        command: str,
        timeout: float,
        on_output: Callable[[str], None],
        silence: float | None = None,
        grants: Sequence[Grant] = (),
        printed: io.StringIO | None = None,
    ) -> CommandResult:
        """Staged if that can be, and otherwise directly. `printed` is emptied for each run."""
        log = self.ledger.log

        def access(before: Snapshot) -> Access:
            return widened(self.access(before, step.own), grants)

        async def run(before: Snapshot, gate: Gate | None = None) -> CommandResult:
            if printed:
                printed.seek(0)
                printed.truncate()
            return await self.jail.run(
                command,
                timeout=timeout,
                silence=silence,
                access=access(before),
                on_output=on_output,
                gate=gate,
            )

        def admit(writes: Writes) -> Access:
            step.foreign = writes.foreign
            return access(self.ledger.begin(step, writes.paths))

        log.show(Running(command))
        async with self.ledger.step(kind, command) as step:
            result = None
            # A server would not see what a staged command writes, nor share a database with it.
            stages = self.stages and not self.background.running
            if stages and self.jail.claim_stage() and not (known := self.ledger.look(())).is_shared:
                try:
                    result = await run(known, Gate(admit, is_repeatable=kind == "check"))
                except Unstaged as reason:
                    log.show(Notice(text=str(reason)))
            result = result or await run(self.ledger.begin(step, None))
        if warning := self.show_changes():
            result = replace(result, note=f"{result.note or ''} {warning}".strip())
        return result

    def show_changes(self) -> str | None:
        """Those of the step that has just ended. Returns a warning for the model, if there is one."""
        log = self.ledger.log
        if (ended := history.last(log.events, Stepped)) and ended.changed:
            diff, secrets = self.ledger.diff([ended]), self.jail.secrets
            written = secrets.placeholders_added(diff)
            secrets.refresh()
            log.show(Changed(secrets.mask_diff(diff)))
            if written:
                log.show(Notice(text=(warning := _PLACEHOLDER_WRITTEN.format(written[0]))))
                return warning
        return None

    def _show_output(self, text: str) -> None:
        self.ledger.log.show(Printed(text))

    def access(self, before: Snapshot, own: Collection[str]) -> Access:
        """What has no checkpoint is read-only, unless it is the agent's or was granted. No .git is either."""
        opened = [*self._granted, *map(PurePosixPath, own)]
        frozen = [
            path
            for path in map(PurePosixPath, before.frozen)
            if path.name == ".git" or not any(map(path.is_relative_to, opened))
        ]
        thawed = (*before.thawed, *map(str, self._granted))
        return Access(
            frozen=tuple(map(str, frozen)),
            thawed=thawed,
            only=self._only,
            linked=(*before.linked, *before.caches, *own),
            localhost=self.background.localhost,
        )
