"""The commands that change the session, or how it works."""

from dataclasses import replace
from pathlib import Path

from apodex_cli.frontends.repl import reports
from apodex_cli.frontends.repl.context import ReplContext
from apodex_cli.session import history, index
from apodex_cli.session.events import Mode, Replied, Task
from apodex_cli.session.status import UsageError

_SWITCH = {"on": True, "off": False}
_MODES: dict[Mode, str] = {
    "react": "one agent, which acts and looks at the result in turn",
    "agent_team": "a coordinator, and up to {} workers at once",
}


async def plan(repl: ReplContext, argument: str) -> None:
    controller = repl.controller
    controller.planning = _SWITCH.get(argument, bool(argument) or not controller.planning)
    if argument and argument not in _SWITCH:
        await repl.task(argument)
    elif controller.planning:
        repl.view.say("Planning is on: everything is read-only until you approve a plan.")
    else:
        repl.view.say("Planning is off.")


async def auto(repl: ReplContext, argument: str) -> None:
    if argument and argument not in _SWITCH:
        raise UsageError("/auto takes on, off, or nothing.")
    controller = repl.controller
    controller.auto = _SWITCH.get(argument, not (controller.auto or repl.approvals.always))
    repl.approvals.always.clear()
    repl.view.say(
        "Changes are approved without asking. /revert still undoes them."
        if controller.auto
        else "Every change asks first."
    )


async def attach(repl: ReplContext, argument: str) -> None:
    if argument:
        # A file that is dragged onto a terminal arrives in quotes.
        quoted = argument[0] == argument[-1] and argument[0] in "'\""
        inside = await repl.controller.attach(Path(argument[1:-1] if quoted else argument))
        repl.view.say(f"Attached, read-only, as {inside}.")
    elif inputs := repl.controller.session.opened.inputs:
        repl.table((f"/inputs/{Path(path).name}", path) for path in inputs)
    else:
        repl.view.say("Nothing is attached. /attach PATH adds a file or a folder.")


async def compact(repl: ReplContext, argument: str) -> None:
    if not history.last(history.context(repl.controller.session.log.events), Replied):
        raise UsageError("There is nothing to compact yet.")
    await (await repl.controller.ready()).compact()


async def clear(repl: ReplContext, argument: str) -> None:
    if not history.last(history.branch(repl.controller.session.log.events), Task):
        raise UsageError("The conversation is empty already.")
    repl.controller.clear()
    repl.view.say("The conversation is empty. `/revert undo` brings it back.")


async def new(repl: ReplContext, argument: str) -> None:
    await repl.controller.new()
    repl.approvals.forget()
    repl.view.say("This is a new session. /sessions lists the others.")


async def fork(repl: ReplContext, argument: str) -> None:
    parent = repl.controller.session
    if not history.last(history.branch(parent.log.events), Task):
        raise UsageError("There is no conversation to fork yet.")
    await repl.controller.fork()
    repl.approvals.forget()
    repl.view.say(f"Forked as {repl.controller.session.id}. The checkpoints so far stay with {parent.id}.")


async def sessions(repl: ReplContext, argument: str) -> None:
    if not argument:
        return reports.list_sessions(repl)
    controller, wanted = repl.controller, index.locate(argument).stem
    if wanted == controller.session.id:
        raise UsageError("That is this session.")
    here = controller.session.workspace
    await controller.switch(replace(repl.invocation, cwd=here, inputs=(), outputs=None, resume=wanted))
    repl.approvals.forget()
    repl.view.recap(controller.session)
    await controller.ready()
    return None


async def rename(repl: ReplContext, argument: str) -> None:
    if not argument:
        raise UsageError("Give the title, as in: /rename Mend the parser")
    repl.controller.rename(argument)
    repl.view.say(f"This session is now called {argument}.")


async def model(repl: ReplContext, argument: str) -> None:
    if not argument:
        return reports.list_models(repl)
    await repl.controller.use_model(argument)
    repl.view.meter.speed = None
    return repl.view.say(f"The model is now {repl.controller.session.opened.model}.")


async def mode(repl: ReplContext, argument: str) -> None:
    controller = repl.controller
    if argument and argument not in _MODES:
        raise UsageError(f"There is no mode {argument}. Choose {' or '.join(_MODES)}.")
    if chosen := next((name for name in _MODES if name == argument != controller.settings.mode), None):
        await controller.use_mode(chosen)
    settings = controller.settings
    meaning = _MODES[settings.mode].format(settings.workers)
    repl.view.say(f"The mode is {settings.mode}: {meaning}. Review is {'on' if settings.reviews else 'off'}.")


async def leave(repl: ReplContext, argument: str) -> None:
    repl.leave()
