"""Everything that a front end can ask for. The prompt, one-shot runs and batches all drive this."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Self

from apodex_cli.agent.prompting import prompt
from apodex_cli.app import launch, trust
from apodex_cli.app.jailing import open_web, open_workspace, server_jails
from apodex_cli.app.launch import Invocation
from apodex_cli.app.model import open_model
from apodex_cli.app.outcome import Outcome
from apodex_cli.app.runner import Runner
from apodex_cli.app.server import as_served
from apodex_cli.app.settings import Settings
from apodex_cli.session import history, retention
from apodex_cli.session.events import Checked, Choice, Declined, Mode, Named, Notice, Rewound, Task
from apodex_cli.session.log import Listener
from apodex_cli.session.session import Session
from apodex_cli.session.status import UsageError
from apodex_cli.tools.background import Background
from apodex_cli.tools.mcp.catalogue import Catalogue
from apodex_cli.tools.mcp.tool import mcp_tool
from apodex_cli.tools.registry import built_in_tools
from apodex_cli.tools.tool import Tool
from apodex_cli.tools.view_image import VIEW_IMAGE
from apodex_cli.tools.workspace import Approve, Proposal, Workspace
from apodex_cli.tools.workspace import Declined as Refused
from inference.conversation import Model
from quant.progress import OnProgress

# These open the jail, so only a person at the prompt gives them.
_GRANTS = ("network", "write")


@dataclass(frozen=True)
class Front:
    listener: Listener
    approve: Approve
    on_progress: OnProgress


class Controller:
    """Entering opens the session and returns at once. The jail and the model open behind it."""

    session: Session
    settings: Settings
    model: Model | None

    def __init__(self, invocation: Invocation, front: Front, lent: tuple[Model, str] | None = None) -> None:
        """`lent` is what `open_model` returned to the caller, who closes it."""
        self.invocation = invocation
        self.model, self._reference = lent or (None, "")
        self._lent = self.model
        self.auto = False
        """Whether changes are approved without asking."""
        self.planning = invocation.plan
        """While set, every folder is read-only and a task ends with a plan."""
        self.steering: list[str] = []
        """Instructions for the running task. Each is taken from here at the next turn boundary."""
        self._front = front
        self._open = ExitStack()
        self._opening: asyncio.Task[Runner] | None = None
        self._services = AsyncExitStack()
        """What runs in the runner's jails between calls."""
        self._background: Background | None = None
        self._mcp_tools: Catalogue | None = None
        """Listed once a session, since another list would void the computed context."""

    async def __aenter__(self) -> Self:
        await self.switch(self.invocation)
        self.auto = self.settings.yes
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._open:
            await self._close_runner()
            await self._close_model()

    async def ready(self) -> Runner:
        """Raises whatever kept the jail or the model from opening."""
        if not self._opening:
            self._opening = asyncio.create_task(self._open_runner())
        return await asyncio.shield(self._opening)

    async def run(self, task: str, *, timed: bool = True, choice: Choice | None = None) -> Outcome:
        """Once the task has begun, cancelling ends it as interrupted and does not raise.

        Unless it is `timed`, the caller holds it to the time limit.
        """
        runner = await self.ready()
        choice = choice or ("ask" if self.invocation.ask else None)
        checks = () if self.planning or choice == "ask" else await self._commands()
        return await runner.run(
            task, checks, self.steering, planning=self.planning, timed=timed, choice=choice
        )

    async def define_done(self, commands: Sequence[str], required: Sequence[str]) -> None:
        """They are kept with the session."""
        commands, required = tuple(dict.fromkeys(commands)), tuple(dict.fromkeys(required))
        await self.ready()
        settings = self.settings.model_copy(update={"check": commands, "require": required})
        if required != self.settings.require:
            await self._reopen(settings, self.session.opened.inputs)
        self.settings = settings
        self.session.opened = self.session.opened.model_copy(
            update={"checks": commands, "required": required}
        )
        self.session.begin()

    def deliverable(self, path: str) -> str:
        """A required file as the jail names it."""
        return launch.required_in_jail(path, self.session.workspace, self.session.outputs)

    async def check_now(self) -> Sequence[Checked]:
        return await (await self.ready()).check(await self._commands())

    def decline_plan(self) -> None:
        self.session.log.append(Declined())

    async def carry_out_plan(self) -> Outcome:
        self.planning = False
        return await self.run(prompt("plan_approved"))

    async def switch(self, invocation: Invocation) -> None:
        """Moves to a new or a stored session. The model stays loaded unless that one needs another."""
        session, settings = launch.open_session(invocation, self._front.listener)
        with ExitStack() as opened:
            opened.enter_context(session)
            await self._close_runner()
            if self.model and self.model is not self._lent and not self._serves(settings):
                await self._close_model()
            self._open.close()
            self._open = opened.pop_all()
        self.invocation, self.session, self.settings = invocation, session, settings
        self._mcp_tools = None
        # /auto was said of the session that ends here; --yes lasts until it is taken back.
        self.auto = self.auto and settings.yes
        # At the prompt a plan waits for a yes. A script approves one by going on without --plan.
        asked = [event for event in session.log.events if isinstance(event, Task) and not event.is_command]
        self.planning = invocation.plan or (invocation.interactive and bool(asked) and asked[-1].planning)
        self._opening = asyncio.create_task(self._open_runner())

    async def new(self) -> None:
        """An empty session with this one's folder, inputs, model and checks."""
        flags = {
            **self.invocation.flags,
            "model": self.settings.model,
            "endpoint": self.settings.endpoint,
            "check": self.settings.check,
            "require": self.settings.require,
            "mode": self.settings.mode,
        }
        inputs = tuple(map(Path, self.session.opened.inputs))
        await self.switch(
            replace(
                self.invocation,
                cwd=self.session.workspace,
                inputs=inputs,
                resume=None,
                resume_newest=False,
                flags=flags,
            )
        )

    async def fork(self) -> None:
        """A new session that starts with this conversation. The steps so far stay with the old one."""
        conversation = history.conversation(self.session.log.events)
        planning = self.planning
        await self.new()
        self.planning = planning
        self.session.begin()
        self.session.log.adopt(conversation)

    def rename(self, title: str) -> None:
        self.session.begin()
        self.session.log.append(Named(title=title))

    def clear(self) -> None:
        """Empties the conversation and keeps the session with its checkpoints. It counts as a revert."""
        if first := next((event for event in self.session.log.events if isinstance(event, Task)), None):
            self.session.log.append(Rewound(parent=first.parent, reason="/clear", by_user=True))

    async def attach(self, path: Path) -> str:
        """Adds an input, and returns its path in the jail."""
        path = (self.session.workspace / path.expanduser()).absolute()
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        await self._reopen(self.settings, tuple(dict.fromkeys((*self.session.opened.inputs, str(path)))))
        return f"/inputs/{path.name}"

    async def use_model(self, name: str) -> None:
        await self._reopen(self.settings.model_copy(update={"model": name}), self.session.opened.inputs)

    async def use_mode(self, mode: Mode) -> None:
        await self._reopen(self.settings.model_copy(update={"mode": mode}), self.session.opened.inputs)

    async def _commands(self) -> Sequence[str]:
        workspace = self.session.workspace
        return self.settings.check or await trust.project_checks(workspace, self._front.approve, self.auto)

    async def _reopen(self, settings: Settings, inputs: tuple[str, ...]) -> None:
        """What fails to open leaves things as they were."""
        earlier = self.settings, self.session.opened.inputs
        await self._change(settings, inputs)
        try:
            await self.ready()
        except BaseException:
            await self._change(*earlier)
            raise
        if self.session.log.events:
            self.session.begin()

    async def _change(self, settings: Settings, inputs: tuple[str, ...]) -> None:
        if self._background and self._background.running:
            self.session.log.show(Notice(text="This ends the commands that run in the background."))
        await self._close_runner()
        if not self._serves(settings):
            await self._close_model()
        self.settings = settings
        self.session.opened = self.session.opened.model_copy(update={"inputs": inputs, "mode": settings.mode})

    def _serves(self, settings: Settings) -> bool:
        now = self.settings
        same = settings.endpoint == now.endpoint and settings.model in (now.model, self._reference)
        return same and bool(settings.endpoint or settings.sequences == now.sequences)

    async def _open_runner(self) -> Runner:
        session, settings = self.session, self.settings
        # A local model loads beside the jail. No server is contacted for a session that cannot open.
        loading = None if settings.endpoint else asyncio.create_task(self._opened_model())
        try:
            workspace = await open_workspace(session, settings, self._approve, self.invocation)
            self._background = workspace.background
            self._services.push_async_callback(workspace.background.close)
            await session.ledger.recover()
            limits = retention.Retention(
                settings.keep_days, settings.keep_sessions, int(settings.keep_gb * 1e9)
            )
            await retention.sweep(session.workspace, limits)
            tools = await built_in_tools(workspace)
            if settings.web:
                # A download may be a picture.
                web = [*open_web(session, settings, self.invocation), VIEW_IMAGE]
                tools.update((tool.name, tool) for tool in web)
            tools.update((tool.name, tool) for tool in self.invocation.tools)
            if settings.mcp_servers:
                tools.update((tool.name, tool) for tool in await self._open_mcp(workspace))
            model = await (loading or self._opened_model())
        finally:
            if loading:
                loading.cancel()
                await asyncio.gather(loading, return_exceptions=True)
        if settings.guides(model.parameters):
            tools.simplify()
        session.opened = session.opened.model_copy(update={"model": self._reference})
        return Runner(session, workspace, model, tools, settings, self.invocation.advice)

    async def _open_mcp(self, workspace: Workspace) -> list[Tool]:
        # The SDK takes a second to import, during which the prompt must take keys.
        await asyncio.to_thread(import_module, "mcp")
        from apodex_cli.tools.mcp.servers import Servers

        jails = server_jails(self.session, self.settings, self.invocation, workspace.jail.secrets)
        servers = Servers(self.settings.mcp_servers, self.session.workspace, jails, workspace)
        self._services.push_async_callback(servers.close)
        if self._mcp_tools is None:
            self._mcp_tools = await servers.list_tools()
        return [mcp_tool(self._mcp_tools, servers.call)] if self._mcp_tools else []

    async def _opened_model(self) -> Model:
        if not self.model:
            self.model, self._reference = await open_model(
                self.settings, self._front.on_progress, self.settings.sequences
            )
            if (served := as_served(self.model, self.settings)) and served.caveat:
                self.session.log.show(Notice(text=served.caveat))
        return self.model

    async def _close_runner(self) -> None:
        opening, self._opening = self._opening, None
        if opening:
            opening.cancel()
            (runner,) = await asyncio.gather(opening, return_exceptions=True)
            if isinstance(runner, Runner):
                runner.close()
        await self._services.aclose()

    async def _close_model(self) -> None:
        model, self.model = self.model, None
        if model and model is not self._lent:
            await model.close()

    async def _approve(self, proposal: Proposal) -> None:
        if proposal.kind in _GRANTS and not self.invocation.interactive:
            raise Refused
        if not self.auto or proposal.kind in ("go_on", "tests", *_GRANTS):
            await self._front.approve(proposal)
