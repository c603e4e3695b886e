"""The commands that only show something."""

import json
import time

from apodex_cli import folders
from apodex_cli.session import history, index
from apodex_cli.session.events import Compacted
from apodex_cli.terminal import verdicts
from apodex_cli.terminal.prompt.desk import Desk
from apodex_cli.terminal.safe import one_line
from quant.store import ModelStore
from quant.units import gb

_LOGGED = 15
_SESSIONS = 20


async def context(desk: Desk, argument: str) -> None:
    events, model, used = desk.controller.session.log.events, desk.controller.model, desk.view.meter.used
    usage = history.usage(desk.controller.session.log.file.events)
    compactions = sum(isinstance(event, Compacted) for event in history.branch(events))
    window = (
        f"{used} of {model.window} tokens ({used / model.window:.0%})" if model else "no model is loaded yet"
    )
    desk.table(
        [
            ("window", window),
            ("turns", f"{len(history.context(events))}, after {compactions} compaction(s)"),
            ("read", f"{usage.prompt_tokens} tokens in this session, {usage.cached_tokens} of them cached"),
            ("written", f"{usage.completion_tokens} tokens"),
        ]
    )


async def review(desk: Desk, argument: str) -> None:
    if not (lines := verdicts.in_full(desk.controller.session.log.events)):
        return desk.view.say("Nothing has been reviewed. `--review` or `/mode agent_team` turns that on.")
    return desk.view.console.print(*lines, sep="\n")


async def config(desk: Desk, argument: str) -> None:
    controller = desk.controller
    session = controller.session
    values = controller.settings.model_dump(mode="json") | {
        "model": session.opened.model,
        "yes": controller.auto,
    }
    desk.table(
        [
            ("workspace", str(session.workspace)),
            ("outputs", str(session.outputs)),
            *(
                (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
                for name, value in values.items()
                if value not in (None, [])
            ),
        ]
    )
    desk.view.say(f"To change them, edit {folders.config_file()} and start again.", "dim")


async def log(desk: Desk, argument: str) -> None:
    book = desk.controller.session.log
    if not book.events:
        return desk.view.say("Nothing has been logged yet.")
    for event in book.events[-_LOGGED:]:
        record = event.model_dump()
        gist = next(
            filter(None, map(record.get, ("text", "label", "command", "name", "status", "title"))), ""
        )
        line = f"{time.strftime('%H:%M:%S', time.localtime(event.time))} {record['type']}: {gist}"
        desk.view.say(one_line(line, desk.view.console.width - 1), "dim")
    return desk.view.say(str(book.path))


def list_sessions(desk: Desk) -> None:
    current = desk.controller.session
    stored = index.sessions(current.workspace)
    if not stored:
        return desk.view.say("There are no sessions in this folder yet.")
    desk.table(
        (
            each.id + " *" * (each.id == current.id),
            time.strftime("%b %d %H:%M  ", time.localtime(each.events[-1].time)) + one_line(each.title, 60),
        )
        for each in stored[:_SESSIONS]
    )
    older = " `apodex sessions` lists the older ones." if stored[_SESSIONS:] else ""
    return desk.view.say(f"/sessions ID switches. Any unique part of an id will do.{older}", "dim")


def list_models(desk: Desk) -> None:
    opened = desk.controller.session.opened
    if opened.endpoint:
        return desk.view.say(
            f"{opened.model} at {opened.endpoint}. /model ID switches to another that it serves."
        )
    rows = [(model.name, gb(model.size_bytes)) for model in ModelStore(folders.models_folder()).list()]
    if opened.model and opened.model not in dict(rows):
        rows.append((opened.model, ""))
    if rows:
        desk.table((name + " *" * (name == opened.model), size) for name, size in rows)
    return desk.view.say("/model NAME switches. `apodex models` fetches others.", "dim")
