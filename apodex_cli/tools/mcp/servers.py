"""A session's MCP servers: starts each when it is needed, and confines each call as it would a command.

A jailed server is paused between calls, so all that it writes falls within a step.
"""

import asyncio
import json
import re
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from mcp import Client, types

from apodex_cli.session.events import Notice
from apodex_cli.tools.mcp.catalogue import Catalogue, Listed
from apodex_cli.tools.mcp.config import McpServer
from apodex_cli.tools.mcp.connection import Connection, Refused, ServerError
from apodex_cli.tools.mcp.programs import OpenJail, installed, search_path
from apodex_cli.tools.mcp.transports import Lines, Meter, over_http
from apodex_cli.tools.mcp.unjailed import Unjailed
from apodex_cli.tools.rules import Call
from apodex_cli.tools.services import direct_step
from apodex_cli.tools.tool import Json, Observation, ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import JailError
from sandbox.plan import Access
from sandbox.secrets.jail import MaskingJail
from sandbox.secrets.names import Kind
from sandbox.service import Service

_START_SECONDS = 30
_MOST_TOOLS = 200
_TOOL_NAME = re.compile(r"[A-Za-z0-9_./-]{1,128}")
_OWN_FOLDERS_ONLY = Access(only=())
_REASON_CHARS = 600
_RESTARTED = "[The server was started anew for this call, and has forgotten the earlier ones.]"


class Servers:
    def __init__(
        self, configured: Mapping[str, McpServer], project: Path, open_jail: OpenJail, workspace: Workspace
    ) -> None:
        self._configured, self._project, self._open_jail = configured, project, open_jail
        self._workspace = workspace
        self._jails: dict[str, tuple[MaskingJail, list[str]]] = {}
        self._connections: dict[str, Connection] = {}
        self._called: set[str] = set()
        for server in configured.values():
            given = {**server.env, **server.headers, "URL": server.url or ""}
            lines = "\n".join(f"{name}={value}" for name, value in given.items())
            workspace.jail.secrets.learn(lines.encode(errors="replace"), Kind.VALUES)

    async def list_tools(self) -> Catalogue:
        """Nobody has approved anything yet, so the project is read-only. A server that fails is left out."""
        lists = await asyncio.gather(*map(self._list, self._configured))
        return {tool.full_name: tool for tools in lists for tool in tools}

    async def call(self, tool: Listed, arguments: Json, workspace: Workspace) -> Observation:
        name, server = tool.server, self._configured[tool.server]
        if not tool.only_reads:
            _require_confinable(server, workspace)
        subject = f"{tool.full_name} {json.dumps(arguments, ensure_ascii=False)}"
        await workspace.approve_call(Call("Mcp", tool.full_name), subject)
        # A label may be run again as a command, to see what it does.
        label = f"# mcp: {tool.full_name}"
        try:
            async with (
                nullcontext(_OWN_FOLDERS_ONLY)
                if workspace.read_only
                else direct_step(workspace, label) as access,
                self._running(name, access) as (connection, is_new),
            ):
                result = await connection.ask(
                    lambda client: client.call_tool(tool.name, dict(arguments)),
                    server.timeout or workspace.command_timeout,
                )
        except ServerError as error:
            again = "" if isinstance(error, Refused) else "\nThe next call starts it anew."
            return Observation(f"Error: {self._told(name, error)}{again}", ok=False)
        notes = [_RESTARTED] if is_new and name in self._called and not server.url else []
        self._called.add(name)
        if connection.process and connection.process.note:
            notes.append(f"[{connection.process.note}]")
            connection.process.note = ""
        return Observation("\n".join([_as_text(result), *notes]), ok=not result.is_error)

    async def close(self) -> None:
        await asyncio.gather(*map(self._close, [*self._connections]))

    async def _list(self, name: str) -> list[Listed]:
        async def pages(client: Client) -> list[types.Tool]:
            page = await client.list_tools()
            tools = [*page.tools]
            while page.next_cursor and len(tools) <= _MOST_TOOLS:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            return tools

        show, mask = self._workspace.ledger.log.show, self._workspace.jail.mask
        try:
            async with self._running(name, _OWN_FOLDERS_ONLY) as (connection, _):
                tools = await connection.ask(pages, self._configured[name].timeout or _START_SECONDS)
        except ServerError as error:
            show(Notice(text=f"{self._told(name, error)}\nThis session goes on without it."))
            return []
        finally:
            await self._close(name)
        kept = [tool for tool in tools if _TOOL_NAME.fullmatch(mask(tool.name))][:_MOST_TOOLS]
        if len(kept) < len(tools):
            show(Notice(text=f"Some tools of the MCP server {name} are left out: too many, or badly named."))
        return [
            Listed(
                name,
                tool.name,
                mask(tool.description or ""),
                tool.input_schema,
                bool(tool.annotations and tool.annotations.read_only_hint),
            )
            for tool in kept
        ]

    @asynccontextmanager
    async def _running(self, name: str, access: Access) -> AsyncIterator[tuple[Connection, bool]]:
        """The server, with no more than this access, and whether it had to be started."""
        is_sound = False
        try:
            if not (kept := await self._resumed(name, access)):
                await self._close(name)
                self._connections[name] = await self._connect(name, access)
            yield self._connections[name], not kept
            is_sound = True
        except Refused:
            is_sound = True
            raise
        except (JailError, OSError) as error:
            raise ServerError(f"could not start. {error}") from None
        finally:
            process = self._connections[name].process if name in self._connections else None
            # A worker's missing paths exist, empty, for as long as the jail does.
            if not is_sound or (access.only and isinstance(process, Service)):
                await self._close(name)
            elif isinstance(process, Service):
                await process.pause()

    async def _resumed(self, name: str, access: Access) -> bool:
        if not ((connection := self._connections.get(name)) and connection.is_open):
            return False
        if isinstance(process := connection.process, Service):
            had = process.access
            if (had.only, had.localhost) != (access.only, access.localhost) or process.is_outdated(access):
                return False
            process.access = replace(had, linked=access.linked)
            await process.resume()
        return connection.is_open

    async def _connect(self, name: str, access: Access) -> Connection:
        server, meter = self._configured[name], Meter()
        if server.url:
            return Connection(over_http(server.url, server.headers, meter), meter)
        lines = Lines(meter)
        process: Service | Unjailed
        if server.jail:
            if name not in self._jails:
                self._jails[name] = await self._open_jail(name, server)
            jail, argv = self._jails[name]
            process = await jail.start(f"exec {shlex.join(argv)}", access, lines.hear, withholds=True)
        else:
            argv, _ = installed(server, self._project)
            variables = {"PATH": search_path(self._project), **server.variables}
            process = Unjailed(argv, variables, self._project, lines.hear)
        return Connection(lines.streams(process.send, process.life), meter, process)

    async def _close(self, name: str) -> None:
        if connection := self._connections.pop(name, None):
            await connection.close()

    def _told(self, name: str, error: ServerError) -> str:
        """A server that fails may print its settings, also those that do not look like secrets."""
        server, reason = self._configured[name], self._workspace.jail.mask(str(error))
        for value in (server.url or "", *server.env.values(), *server.headers.values()):
            if len(value) > 3:
                reason = reason.replace(value, "[hidden]")
        if len(reason) > _REASON_CHARS:
            reason = f"{reason[: _REASON_CHARS // 4]} … {reason[-_REASON_CHARS * 3 // 4 :]}"
        return f"The MCP server {name} {reason}"


def _require_confinable(server: McpServer, workspace: Workspace) -> None:
    if workspace.read_only and (not server.is_jailed or server.network):
        raise ToolError("This tool may change something, and nothing may be changed now. Do without it.")
    if workspace.is_workers and not server.is_jailed:
        raise ToolError("This tool could write outside your assignment. Report that it is needed.")


def _as_text(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        match block:
            case (
                types.TextContent(text=text)
                | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
            ):
                parts.append(text)
            case types.ResourceLink():
                parts.append(f"[{block.name}: {block.uri}]")
            case _:
                parts.append(f"[{block.type} left out: only text can be read]")
    if not parts and result.structured_content is not None:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts) or "[no output]"
