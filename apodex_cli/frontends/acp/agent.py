"""The protocol's methods: opens, finds and closes sessions, and passes the rest on to them."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamEvent
from pydantic import ValidationError

from apodex_cli.app import settings
from apodex_cli.app.launch import Invocation
from apodex_cli.frontends.acp import commands
from apodex_cli.frontends.acp.attachments import Block
from apodex_cli.frontends.acp.printout import routing_prints
from apodex_cli.frontends.acp.session import EditorSession
from apodex_cli.frontends.acp.shared_model import SharedModel
from apodex_cli.frontends.acp.wire import Wire
from apodex_cli.frontends.safe import one_line, printable
from apodex_cli.session import folders, index, renames
from apodex_cli.session.failures import as_stop
from apodex_cli.session.status import UsageError
from apodex_cli.tools.mcp.config import McpServer

McpServers = (
    Sequence[schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio] | None
)

_TITLE_WIDTH = 80


async def serve(invocation: Invocation, reading: int, writing: int, signals: Sequence[int] = ()) -> None:
    """Until the input ends, or one of the signals comes."""
    agent = EditorAgent(invocation)
    wire = Wire(reading, writing, agent.cancel_all)
    for number in signals:
        signal.signal(number, lambda number, frame: wire.end())
    with routing_prints():
        try:
            await acp.run_agent(cast(acp.Agent, agent), wire, observers=[agent.on_message])
        finally:
            await agent.close()


class EditorAgent:
    """The SDK answers for the methods that are missing here."""

    _client: acp.Client

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._model = SharedModel()
        self._sessions: dict[str, EditorSession] = {}

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def on_message(self, event: StreamEvent) -> None:
        """The editor knows a new session once the answer with its id has gone out."""
        result = event.message.get("result")
        if isinstance(result, dict) and (session := self._sessions.get(str(result.get("sessionId")))):
            session.outbox.start()

    async def initialize(self, **given: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="apodex", version=version("apodex-cli")),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True, image=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(self, cwd: str, mcp_servers: McpServers, **given: Any) -> schema.NewSessionResponse:
        session = await self._open(cwd, mcp_servers, None)
        return schema.NewSessionResponse(session_id=session.outbox.session_id, modes=session.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: McpServers, **given: Any
    ) -> schema.LoadSessionResponse:
        session = await self._stored(cwd, mcp_servers, session_id)
        session.replay()
        await session.outbox.flush()
        return schema.LoadSessionResponse(modes=session.modes)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: McpServers, **given: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._stored(cwd, mcp_servers, session_id)
        session.outbox.start()
        return schema.ResumeSessionResponse(modes=session.modes)

    async def list_sessions(self, cwd: str | None, **given: Any) -> schema.ListSessionsResponse:
        with _as_request_error():
            if cwd:
                workspaces = [index.workspace_at(_folder(cwd))]
            else:
                records = map(renames.read_record, folders.state_folder().glob("workspaces/*"))
                workspaces = [record.path for record in records if record]
            stored = [each for workspace in workspaces for each in index.sessions(workspace)]
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=each.id,
                    cwd=cwd or printable(str(each.workspace)),
                    title=one_line(each.title, _TITLE_WIDTH),
                    updated_at=datetime.fromtimestamp(each.events[-1].time, UTC).isoformat(),
                )
                for each in sorted(stored, key=lambda each: -each.events[-1].time)
            ]
        )

    async def close_session(self, session_id: str, **given: Any) -> None:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.__aexit__()

    async def set_session_mode(self, session_id: str, mode_id: str, **given: Any) -> None:
        session = self._session(session_id)
        with _as_request_error():
            session.set_mode(mode_id)

    async def prompt(self, session_id: str, prompt: list[Block], **given: Any) -> schema.PromptResponse:
        return await self._session(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **given: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def cancel_all(self) -> None:
        for session in self._sessions.values():
            session.cancel()

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._model.close)
            for session in self._sessions.values():
                stack.push_async_exit(session)

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError.session_not_found(session_id)
        return self._sessions[session_id]

    async def _stored(self, cwd: str, mcp_servers: McpServers, session_id: str) -> EditorSession:
        if session := self._sessions.get(session_id):
            return session
        try:
            index.locate(session_id)
        except UsageError:
            raise RequestError.session_not_found(session_id) from None
        return await self._open(cwd, mcp_servers, session_id)

    async def _open(self, cwd: str, mcp_servers: McpServers, resume: str | None) -> EditorSession:
        with _as_request_error():
            folder, flags = _folder(cwd), dict(self._invocation.flags)
            chosen = settings.load(folder, flags, {})
            # A stored session would otherwise bring its own model back.
            flags |= {"model": chosen.model, "endpoint": chosen.endpoint}
            named = {server.name: _fields(server) for server in mcp_servers or ()}
            faults = {name: fault for name, fields in named.items() if (fault := _fault(fields))}
            if usable := {name: fields for name, fields in named.items() if name not in faults}:
                flags["mcp_servers"] = usable
            invocation = replace(self._invocation, cwd=folder, resume=resume, flags=flags)
            session = await EditorSession(self._client, invocation, self._model).__aenter__()
        self._sessions[session.outbox.session_id] = session
        session.outbox.post(commands.available())
        for name, fault in faults.items():
            session.outbox.say(f"The MCP server {name} is left out: {fault}.")
        return session


def _fields(server: object) -> dict[str, Any] | None:
    match server:
        case schema.McpServerStdio(command=command, args=arguments, env=variables):
            return {
                "command": command,
                "args": arguments,
                "env": {each.name: each.value for each in variables},
            }
        case schema.HttpMcpServer(url=url, headers=headers):
            return {"url": url, "headers": {each.name: each.value for each in headers}}
    return None


def _fault(fields: dict[str, Any] | None) -> str | None:
    """An editor gives all of its agents the same servers, so an unfit one must not cost the thread."""
    if not fields:
        return "apodex speaks only stdio and HTTP"
    try:
        McpServer.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        return ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
    return None


def _folder(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise UsageError(f"{cwd} is not the absolute path of a folder.")
    return Path(cwd)


@contextmanager
def _as_request_error() -> Iterator[None]:
    """An editor shows an error's message, and may not show its data."""
    try:
        yield
    except Exception as failure:
        stop = as_stop(failure)
        kind = (
            RequestError.invalid_params() if isinstance(stop, UsageError) else RequestError.internal_error()
        )
        raise RequestError(kind.code, printable(str(stop))) from None
