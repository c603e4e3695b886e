"""The commands that change the session, or how it works."""

from dataclasses import replace
from pathlib import Path

from apodex_cli.session import history, index
from apodex_cli.session.events import Mode, Replied, Task
from apodex_cli.status import UsageError
from apodex_cli.terminal.prompt import reports
from apodex_cli.terminal.prompt.desk import Desk

_SWITCH = {"on": True, "off": False}
_MODES: dict[Mode, str] = {
    "react": "one agent, which acts and looks at the result in turn",
    "agent_team": "a coordinator, and up to {} workers at once",
}


async def plan(desk: Desk, argument: str) -> None:
    controller = desk.controller
    controller.planning = _SWITCH.get(argument, bool(argument) or not controller.planning)
    if argument and argument not in _SWITCH:
        await desk.task(argument)
    elif controller.planning:
        desk.view.say("Planning is on: everything is read-only until you approve a plan.")
    else:
        desk.view.say("Planning is off.")


async def auto(desk: Desk, argument: str) -> None:
    if argument and argument not in _SWITCH:
        raise UsageError("/auto takes on, off, or nothing.")
    controller = desk.controller
    controller.auto = _SWITCH.get(argument, not (controller.auto or desk.approvals.always))
    desk.approvals.always.clear()
    desk.view.say(
        "Changes are approved without asking. /revert still undoes them."
        if controller.auto
        else "Every change asks first."
    )


async def attach(desk: Desk, argument: str) -> None:
    if argument:
        # A file that is dragged onto a terminal arrives in quotes.
        quoted = argument[0] == argument[-1] and argument[0] in "'\""
        inside = await desk.controller.attach(Path(argument[1:-1] if quoted else argument))
        desk.view.say(f"Attached, read-only, as {inside}.")
    elif inputs := desk.controller.session.opened.inputs:
        desk.table((f"/inputs/{Path(path).name}", path) for path in inputs)
    else:
        desk.view.say("Nothing is attached. /attach PATH adds a file or a folder.")


async def compact(desk: Desk, argument: str) -> None:
    if not history.last(history.context(desk.controller.session.log.events), Replied):
        raise UsageError("There is nothing to compact yet.")
    await (await desk.controller.ready()).compact()


async def clear(desk: Desk, argument: str) -> None:
    if not history.last(history.branch(desk.controller.session.log.events), Task):
        raise UsageError("The conversation is empty already.")
    desk.controller.clear()
    desk.view.say("The conversation is empty. `/revert undo` brings it back.")


async def new(desk: Desk, argument: str) -> None:
    await desk.controller.new()
    desk.approvals.forget()
    desk.view.say("This is a new session. /sessions lists the others.")


async def fork(desk: Desk, argument: str) -> None:
    parent = desk.controller.session
    if not history.last(history.branch(parent.log.events), Task):
        raise UsageError("There is no conversation to fork yet.")
    await desk.controller.fork()
    desk.approvals.forget()
    desk.view.say(f"Forked as {desk.controller.session.id}. The checkpoints so far stay with {parent.id}.")


async def sessions(desk: Desk, argument: str) -> None:
    if not argument:
        return reports.list_sessions(desk)
    controller, wanted = desk.controller, index.locate(argument).stem
    if wanted == controller.session.id:
        raise UsageError("That is this session.")
    here = controller.session.workspace
    await controller.switch(replace(desk.invocation, cwd=here, inputs=(), outputs=None, resume=wanted))
    desk.approvals.forget()
    desk.view.recap(controller.session)
    await controller.ready()
    return None


async def rename(desk: Desk, argument: str) -> None:
    if not argument:
        raise UsageError("Give the title, as in: /rename Mend the parser")
    desk.controller.rename(argument)
    desk.view.say(f"This session is now called {argument}.")


async def model(desk: Desk, argument: str) -> None:
    if not argument:
        return reports.list_models(desk)
    await desk.controller.use_model(argument)
    desk.view.meter.speed = None
    return desk.view.say(f"The model is now {desk.controller.session.opened.model}.")


async def mode(desk: Desk, argument: str) -> None:
    controller = desk.controller
    if argument and argument not in _MODES:
        raise UsageError(f"There is no mode {argument}. Choose {' or '.join(_MODES)}.")
    if chosen := next((name for name in _MODES if name == argument != controller.settings.mode), None):
        await controller.use_mode(chosen)
    settings = controller.settings
    meaning = _MODES[settings.mode].format(settings.workers)
    desk.view.say(f"The mode is {settings.mode}: {meaning}. Review is {'on' if settings.reviews else 'off'}.")


async def leave(desk: Desk, argument: str) -> None:
    desk.leave()
