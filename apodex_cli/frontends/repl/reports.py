"""The commands that only show something."""

import json
import time

from apodex_cli.frontends import verdicts
from apodex_cli.frontends.repl.context import ReplContext
from apodex_cli.frontends.safe import one_line
from apodex_cli.session import folders, history, index
from apodex_cli.session.events import Compacted
from quant.store import ModelStore
from quant.units import gb

_LOGGED = 15
_SESSIONS = 20


async def context(repl: ReplContext, argument: str) -> None:
    events, model, used = repl.controller.session.log.events, repl.controller.model, repl.view.meter.used
    usage = history.usage(repl.controller.session.log.file.events)
    compactions = sum(isinstance(event, Compacted) for event in history.branch(events))
    window = (
        f"{used} of {model.window} tokens ({used / model.window:.0%})" if model else "no model is loaded yet"
    )
    repl.table(
        [
            ("window", window),
            ("turns", f"{len(history.context(events))}, after {compactions} compaction(s)"),
            ("read", f"{usage.prompt_tokens} tokens in this session, {usage.cached_tokens} of them cached"),
            ("written", f"{usage.completion_tokens} tokens"),
        ]
    )


async def review(repl: ReplContext, argument: str) -> None:
    if not (lines := verdicts.in_full(repl.controller.session.log.events)):
        return repl.view.say("Nothing has been reviewed. `--review` or `/mode agent_team` turns that on.")
    return repl.view.console.print(*lines, sep="\n")


async def config(repl: ReplContext, argument: str) -> None:
    controller = repl.controller
    session = controller.session
    values = controller.settings.model_dump(mode="json") | {
        "model": session.opened.model,
        "yes": controller.auto,
    }
    repl.table(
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
    repl.view.say(f"To change them, edit {folders.config_file()} and start again.", "dim")


async def log(repl: ReplContext, argument: str) -> None:
    book = repl.controller.session.log
    if not book.events:
        return repl.view.say("Nothing has been logged yet.")
    for event in book.events[-_LOGGED:]:
        record = event.model_dump()
        gist = next(
            filter(None, map(record.get, ("text", "label", "command", "name", "status", "title"))), ""
        )
        line = f"{time.strftime('%H:%M:%S', time.localtime(event.time))} {record['type']}: {gist}"
        repl.view.say(one_line(line, repl.view.console.width - 1), "dim")
    return repl.view.say(str(book.path))


def list_sessions(repl: ReplContext) -> None:
    current = repl.controller.session
    stored = index.sessions(current.workspace)
    if not stored:
        return repl.view.say("There are no sessions in this folder yet.")
    repl.table(
        (
            each.id + " *" * (each.id == current.id),
            time.strftime("%b %d %H:%M  ", time.localtime(each.events[-1].time)) + one_line(each.title, 60),
        )
        for each in stored[:_SESSIONS]
    )
    older = " `apodex sessions` lists the older ones." if stored[_SESSIONS:] else ""
    return repl.view.say(f"/sessions ID switches. Any unique part of an id will do.{older}", "dim")


def list_models(repl: ReplContext) -> None:
    opened = repl.controller.session.opened
    if opened.endpoint:
        return repl.view.say(
            f"{opened.model} at {opened.endpoint}. /model ID switches to another that it serves."
        )
    rows = [(model.name, gb(model.size_bytes)) for model in ModelStore(folders.models_folder()).list()]
    if opened.model and opened.model not in dict(rows):
        rows.append((opened.model, ""))
    if rows:
        repl.table((name + " *" * (name == opened.model), size) for name, size in rows)
    return repl.view.say("/model NAME switches. `apodex models` fetches others.", "dim")
