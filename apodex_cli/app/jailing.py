"""Opens a session's jail from its settings."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from apodex_cli.app.launch import Invocation
from apodex_cli.app.settings import Settings
from apodex_cli.code.index import CodeIndex
from apodex_cli.documents.analysis import with_analysis
from apodex_cli.documents.index import Index
from apodex_cli.documents.library import Library
from apodex_cli.documents.pictures import Pictures
from apodex_cli.documents.python_jail import PythonJail
from apodex_cli.documents.reader import Reader
from apodex_cli.session import folders
from apodex_cli.session.events import Notice
from apodex_cli.session.session import Session
from apodex_cli.session.status import UsageError
from apodex_cli.tables.database import Database
from apodex_cli.tools.mcp.config import McpServer
from apodex_cli.tools.mcp.programs import OpenJail, installed
from apodex_cli.tools.rules import Rules, SavedRules
from apodex_cli.tools.tool import Tool
from apodex_cli.tools.workspace import Approve, Workspace
from quant.memory import measure_memory
from sandbox.jail import Jail
from sandbox.plan import Layout, Limits
from sandbox.secrets.catalogue import Secrets
from sandbox.secrets.jail import MaskingJail


async def open_workspace(
    session: Session, chosen: Settings, approve: Approve, invocation: Invocation
) -> Workspace:
    granted = [_granted(session, path) for path in chosen.writable]
    session.make_outputs()
    layout = _layout(session, chosen, invocation)
    rules = Rules(chosen.allow, chosen.deny, SavedRules(folders.rules_file(), session.workspace))
    secrets = Secrets(layout, chosen.not_secret, conversation=repr(session.log.events))
    jail = MaskingJail(await open_jail(layout, chosen), secrets)
    library = open_library(jail, layout, chosen)
    code = CodeIndex(jail, session.workspace, folders.workspace_state(session.workspace) / folders.CODE_INDEX)
    return Workspace(
        jail,
        library,
        Pictures(jail, library, PythonJail(layout, chosen.jail)),
        # What it has read must lie in no /tmp that the model can reach.
        Database(PythonJail(replace(layout, scratch=layout.scratch / "tables"), chosen.jail)),
        code,
        session.ledger,
        approve,
        chosen.command_timeout,
        chosen.max_command_timeout,
        granted,
        chosen.staging,
        rules,
    )


def open_web(session: Session, chosen: Settings, invocation: Invocation) -> list[Tool]:
    from apodex_cli.tools.web.guard import Guard
    from apodex_cli.tools.web.pages import PageReader
    from apodex_cli.tools.web.tools import web_tools

    reader = PageReader(_layout(session, chosen, invocation), chosen.jail)
    return web_tools(Guard(chosen.web_block, chosen.web_private), reader, chosen.searxng_url)


def server_jails(session: Session, chosen: Settings, invocation: Invocation, secrets: Secrets) -> OpenJail:
    """Each MCP server has a /tmp and a home of its own, where the model cannot plant or read a file."""

    async def open_one(name: str, server: McpServer) -> tuple[MaskingJail, list[str]]:
        shared = _layout(session, chosen, invocation)
        argv, needed = ([*server.argv], []) if chosen.image else installed(server, session.workspace)
        layout = replace(
            shared,
            scratch=shared.scratch / "mcp" / name,
            mounts=(*shared.mounts, *needed, *(path.expanduser().absolute() for path in server.mount)),
            env=server.variables,
            allow_net=shared.allow_net or server.network,
            project_programs=False,
        )
        return MaskingJail(await Jail.open(layout, chosen.jail, chosen.image), secrets), argv

    return open_one


def _layout(session: Session, chosen: Settings, invocation: Invocation) -> Layout:
    inputs = tuple(map(Path, session.opened.inputs))
    return furnished(Layout(session.workspace, session.outputs, session.scratch, inputs), chosen, invocation)


def furnished(layout: Layout, chosen: Settings, invocation: Invocation) -> Layout:
    """The folders of `layout`, with what the settings add to them and hide."""
    return replace(
        layout,
        mounts=tuple(path.expanduser().absolute() for path in chosen.mount),
        env={**invocation.variables, **{name: os.environ[name] for name in chosen.env if name in os.environ}},
        allow_net=chosen.allow_net,
        hidden=(folders.state_folder(), *invocation.hidden),
        limits=Limits(free_memory=lambda: measure_memory().available),
        workdir=invocation.workdir,
    )


async def open_jail(layout: Layout, chosen: Settings) -> Jail:
    return await Jail.open(layout if chosen.image else with_analysis(layout), chosen.jail, chosen.image)


def open_library(jail: Jail, layout: Layout, chosen: Settings) -> Library:
    return Library(jail, Reader(layout, chosen.jail), Index(layout.scratch / "documents-2.db"))


def _granted(session: Session, path: Path) -> PurePosixPath:
    host = (session.workspace / path).resolve()
    if session.workspace not in host.parents or ".git" in host.relative_to(session.workspace).parts:
        raise UsageError(f"--writable {path} must lie inside the workspace, and not in a .git.")
    session.log.show(Notice(text=f"{path} is writable. What has no checkpoint there cannot be brought back."))
    return PurePosixPath("/workspace", host.relative_to(session.workspace))
