"""Opens a session's jail from its settings."""

import os
from pathlib import Path, PurePosixPath

from apodex_cli import folders
from apodex_cli.documents.analysis import with_analysis
from apodex_cli.documents.index import Index
from apodex_cli.documents.library import Library
from apodex_cli.documents.reader import Reader
from apodex_cli.launch import Invocation
from apodex_cli.session.events import Notice
from apodex_cli.session.session import Session
from apodex_cli.settings import Settings
from apodex_cli.status import UsageError
from apodex_cli.tools.workbench import Approve, Workbench
from quant.memory import measure_memory
from sandbox.jail import Jail
from sandbox.plan import Layout, Limits


async def open_workbench(
    session: Session, chosen: Settings, approve: Approve, invocation: Invocation
) -> Workbench:
    granted = [_granted(session, path) for path in chosen.writable]
    session.make_outputs()
    layout = Layout(
        workspace=session.workspace,
        outputs=session.outputs,
        scratch=session.scratch,
        inputs=tuple(map(Path, session.opened.inputs)),
        mounts=tuple(path.expanduser().absolute() for path in chosen.mount),
        env={name: os.environ[name] for name in chosen.env if name in os.environ},
        allow_net=chosen.allow_net,
        hidden=(folders.state_folder(), *invocation.hidden),
        workdir=invocation.workdir,
        limits=Limits(free_memory=lambda: measure_memory().available),
    )
    jail = await Jail.open(layout if chosen.image else with_analysis(layout), chosen.jail, chosen.image)
    library = Library(jail, Reader(layout, chosen.jail), Index(session.scratch / "documents-1.db"))
    return Workbench(jail, library, session.ledger, approve, chosen.command_timeout, granted)


def _granted(session: Session, path: Path) -> PurePosixPath:
    host = (session.workspace / path).resolve()
    if session.workspace not in host.parents or ".git" in host.relative_to(session.workspace).parts:
        raise UsageError(f"--writable {path} must lie inside the workspace, and not in a .git.")
    session.log.show(Notice(text=f"{path} is writable. What has no checkpoint there cannot be brought back."))
    return PurePosixPath("/workspace", host.relative_to(session.workspace))
