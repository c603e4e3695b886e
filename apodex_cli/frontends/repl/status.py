"""The lines around the input: what is going on above it, and the state of the session below."""

import time
from collections.abc import Sequence
from pathlib import PurePath

from rich.cells import cell_len
from rich.text import Text

from apodex_cli.app.controller import Controller
from apodex_cli.frontends.repl.meter import Meter, duration
from apodex_cli.frontends.safe import one_line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_QUEUED = 3


def activity_line(activity: str, since: float | None, width: int) -> Text:
    """`since` is when the job began, if there is one that Esc would stop."""
    now = time.monotonic()
    line = Text.assemble((_SPINNER[int(now * 4) % len(_SPINNER)], "cyan"), " ", activity)
    hint = f" ({duration(now - since)} · Esc stops)" if since else ""
    if line.cell_len + len(hint) < width:
        line.append(hint, "dim")
    return _cut(line, width)


def queued_lines(steering: Sequence[str], width: int) -> list[Text]:
    lines = [f"queued: {one_line(text[: 2 * width], width)}" for text in steering[-_MOST_QUEUED:]]
    if earlier := len(steering[:-_MOST_QUEUED]):
        lines.insert(0, f"queued: {earlier} earlier")
    return [_cut(Text(line, "yellow"), width) for line in lines]


def status_line(controller: Controller, meter: Meter, always: Sequence[str], width: int) -> Text:
    """When it is too long, the model's name gives way: the modes must stay in sight."""
    modes = (
        ["team"] * (controller.settings.mode == "agent_team")
        + ["plan"] * controller.planning
        + (["auto"] if controller.auto else [f"auto {each}s" for each in always])
    )
    if model := controller.model:
        name = PurePath(controller.session.opened.model or model.name).name
        figures = [f"{meter.used / model.window:.0%} of {round(model.window / 1024)}k"]
        figures += [f"{meter.speed:.1f} tok/s"] if meter.speed else []
    else:
        name, figures = "loading the model…", []
    while figures and len(" · ".join([*modes, *figures])) + 10 > width:
        figures.pop()
    room = width - cell_len(" · ".join([*modes, *figures, ""])) - 1
    parts = [Text(each, "dim") for each in (one_line(name, max(room, 2)), *figures)]
    return _cut(Text(" · ", "dim").join([*parts, *(Text(mode, "not dim yellow") for mode in modes)]), width)


def _cut(line: Text, width: int) -> Text:
    line.truncate(width - 1, overflow="ellipsis")
    return line
