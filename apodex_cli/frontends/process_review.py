"""Reviews how a stored session's task was worked on, and runs it again on request."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.request import request_text
from apodex_cli.app import piped, settings
from apodex_cli.app.launch import Invocation, kept_pipe, model_of, settings_of
from apodex_cli.app.model import open_model
from apodex_cli.frontends.progress import progress_bars
from apodex_cli.frontends.safe import one_line, open_console, plain
from apodex_cli.frontends.script.cancel_scope import CancelScope
from apodex_cli.frontends.script.oneshot import run_script
from apodex_cli.frontends.transcript import Transcript
from apodex_cli.session import history, index
from apodex_cli.session.events import Appraised
from apodex_cli.session.failures import as_stop
from apodex_cli.session.folders import default_outputs
from apodex_cli.session.index import StoredSession
from apodex_cli.session.log import Log, LogFile
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.registry import ToolRegistry
from apodex_cli.verify.process_review import MOST_POINTS, appraise, steps

_STEP_WIDTH = 100


async def review_session(
    cwd: Path,
    session_id: str | None,
    reviewer: Mapping[str, str],
    loading: Mapping[str, int],
    *,
    repair: bool,
    yes: bool,
    as_json: bool,
) -> int:
    """`reviewer` holds the settings that name another model than the session's, `loading` those for any."""
    stored = (
        index.find(session_id) if session_id else index.newest(index.workspace_at(cwd), interactive=False)
    )
    if all(task.is_command for task in stored.tasks):
        raise Stop(Status.ERROR, "This session has no task to review.")
    own = model_of(stored.opened)
    transcript = Transcript(open_console(stderr=True))
    with closing(LogFile(index.log_path(stored.workspace, stored.id), transcript)) as file:
        chosen = settings.load(stored.workspace, {**(reviewer or own), **loading}, {})
        try:
            with CancelScope().applying():
                found = await _appraise(Log(file), chosen)
        except asyncio.CancelledError as interrupt:
            raise as_stop(interrupt) from None
        finally:
            transcript.settle()
    if as_json:
        print(
            json.dumps(
                {"type": "appraisal", "session_id": stored.id, **found.model_dump(include={"scores", "note"})}
            ),
            flush=True,
        )
    else:
        _show(found, steps(history.since(file.events, found.task)), stderr=repair)
    if not repair:
        return 0
    flags = {**own, **loading}
    invocation = _again(stored, flags | {"yes": True} if yes else flags, found.note)
    (task,) = (task for task in stored.tasks if task.id == found.task)
    return await run_script(
        lambda: invocation, request_text(stored.events, task), None, pipes=False, as_json=as_json
    )


async def _appraise(log: Log, chosen: settings.Settings) -> Appraised:
    with progress_bars(open_console(stderr=True)) as on_progress:
        model, _ = await open_model(chosen, on_progress)
    try:
        return await appraise(log.file.events, log, AgentConfig(model, ToolRegistry(), chosen, chosen.seed))
    finally:
        await model.close()


def _again(stored: StoredSession, flags: Mapping[str, object], note: str) -> Invocation:
    """A new session, with all that resuming would bring back but the conversation."""
    opened, outputs = stored.opened, Path(stored.opened.outputs)
    kept = kept_pipe(stored.workspace, stored.id)
    return Invocation(
        interactive=False,
        cwd=stored.workspace,
        inputs=tuple(
            Path(path) for path in opened.inputs if Path(path).name != piped.NAME or not kept.exists()
        ),
        piped=kept.read_bytes() if kept.exists() else None,
        outputs=None if outputs == default_outputs(stored.workspace, stored.id) else outputs,
        flags={**flags, **settings_of(opened)},
        advice=note,
    )


def _show(found: Appraised, described: Mapping[int, str], *, stderr: bool) -> None:
    console = open_console(stderr=stderr)
    for score in found.scores:
        console.print(
            plain(f"{score.heading.capitalize()} {score.points}/{MOST_POINTS}", "bold"),
            plain(one_line(score.reason, 400)),
        )
        for number in score.steps:
            console.print(plain(f"  [{number}] {one_line(described[number], _STEP_WIDTH)}", "dim"))
    console.print(plain("Repair note:", "bold"), plain(found.note))
