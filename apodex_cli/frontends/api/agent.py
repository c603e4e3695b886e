"""A session that a Python program drives."""

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from apodex_cli.app.controller import Controller, Front
from apodex_cli.app.launch import Invocation
from apodex_cli.app.outcome import Outcome
from apodex_cli.session.events import Called, Changed, Checked, Notice, Observed
from apodex_cli.session.failures import as_stop
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Status, Stop, UsageError
from apodex_cli.session.undo import Scope, select
from apodex_cli.tools.registry import ALWAYS_OFFERED
from apodex_cli.tools.tool import Tool
from apodex_cli.tools.workspace import Declined, Proposal
from inference.conversation import Speech, Thought

Event = Speech | Thought | Called | Observed | Changed | Checked | Notice
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Approval:
    kind: str
    subject: str
    """The file's path, the command, or the web host."""
    diff: str = ""


@dataclass(frozen=True)
class Reverted:
    restored: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    """What the user's own edits overlap, or no checkpoint holds."""


class Agent:
    """Entering opens the jail and the model. One task runs at a time, and each follows the last."""

    def __init__(
        self,
        folder: Location = ".",
        *,
        approve: Callable[[Approval], bool | Awaitable[bool]] | None = None,
        tools: Iterable[Tool] = (),
        inputs: Iterable[Location] = (),
        resume: str | None = None,
        **settings: object,
    ) -> None:
        invocation = Invocation(
            False, Path(folder), tuple(map(Path, inputs)), resume=resume, flags=settings, tools=tuple(tools)
        )
        names = [each.name for each in (*ALWAYS_OFFERED, *invocation.tools)]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"There is already a tool {taken}. Give yours another name.")
        self._controller = Controller(invocation, Front(self._hear, self._ask, lambda progress: None))
        self._approve = approve
        self._events = asyncio.Queue[Event | None]()
        self._diff = ""
        self._running: asyncio.Task[Outcome] | None = None
        self._open: AsyncExitStack | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as opened:
            with _as_stop():
                await opened.enter_async_context(self._controller)
                await self._controller.ready()
            opened.push_async_callback(self._interrupt)
            self._open = opened.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        opened, self._open = self._open, None
        if opened:
            await opened.aclose()

    @property
    def session_id(self) -> str:
        return self._controller.session.id

    async def run(self, task: str) -> Outcome:
        async with aclosing(self.stream(task)) as events:
            (outcome,) = [event async for event in events if isinstance(event, Outcome)]
        return outcome

    async def stream(self, task: str) -> AsyncGenerator[Event | Outcome]:
        """The outcome comes last. Closing the stream interrupts the task."""
        if not task.strip():
            raise UsageError("There is no task.")
        self._require_idle()
        if self._running:
            # The first task also hears what was said on opening.
            self._events = asyncio.Queue()
        events, running = self._events, asyncio.create_task(self._controller.run(task.strip()))
        self._running = running
        running.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
        finally:
            running.cancel()
            await asyncio.wait([running])
        with _as_stop():
            outcome = running.result()
        yield outcome

    async def revert(self, *, undo: bool = False) -> Reverted:
        """Takes back the last task that changed files, or with `undo` the last revert."""
        self._require_idle()
        session = self._controller.session
        with _as_stop():
            await session.ledger.recover()
            session.forget_lost_steps()
            chosen = select(session.log.events, session.ledger.checkpoints, Scope("undo" if undo else "task"))
            if not chosen or not chosen.steps:
                return Reverted()
            plan = await session.ledger.plan_revert(chosen.steps, chosen.kept)
            await session.ledger.revert("revert", chosen.label, chosen.steps, plan)
        return Reverted(
            tuple(short_name(each.path) for each in plan.entries if not each.is_left),
            tuple(short_name(each.path) for each in plan.entries if each.is_left),
        )

    def _require_idle(self) -> None:
        if not self._open:
            raise UsageError("The agent is not open. Use it in `async with`.")
        if self._running and not self._running.done():
            raise UsageError("A task is still running. Wait for it, or close its stream.")

    async def _interrupt(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    def _hear(self, event: object) -> None:
        if isinstance(event, Changed):
            self._diff = event.diff
        if isinstance(event, Event):
            self._events.put_nowait(event)

    async def _ask(self, proposal: Proposal) -> None:
        if not self._approve:
            raise Stop(Status.DENIED, f"`{proposal.subject}` needs approval. Pass `approve`, or `yes=True`.")
        answer = self._approve(
            Approval(proposal.kind, proposal.subject, self._diff * (proposal.kind == "edit"))
        )
        if not (await answer if inspect.isawaitable(answer) else answer):
            raise Declined("no")


@contextmanager
def _as_stop() -> Iterator[None]:
    try:
        yield
    except Stop:
        raise
    except Exception as failure:
        raise as_stop(failure) from failure
