"""/check: what done means in this session."""

from apodex_cli import settings
from apodex_cli.agent.checks.discovery import projects_test_command
from apodex_cli.status import UsageError
from apodex_cli.terminal.prompt.desk import Desk

_USAGE = "/check takes: add COMMAND, require PATH, tests, run, clear, or nothing."


async def check(desk: Desk, argument: str) -> None:
    controller = desk.controller
    commands, required = controller.settings.check, controller.settings.require
    match argument.split(maxsplit=1):
        case []:
            pass
        case ["add", command]:
            await controller.define_done((*commands, command), required)
        case ["require", path]:
            await controller.define_done(commands, (*required, controller.deliverable(path)))
        case ["clear"]:
            await controller.define_done((), ())
        case ["tests"]:
            if not (found := await projects_test_command((await controller.ready()).bench)):
                raise UsageError("No test command was found here. Give it with /check add COMMAND.")
            await controller.define_done((*commands, found), required)
            return await _run(desk)
        case ["run"]:
            return await _run(desk)
        case _:
            raise UsageError(_USAGE)
    return _show(desk)


def _show(desk: Desk) -> None:
    chosen = desk.controller.settings
    projects = () if chosen.check else settings.project_checks(desk.controller.session.workspace)
    rows = [
        *(("must pass", command) for command in chosen.check),
        *(("from .apodex/config.toml", command) for command in projects),
        *(("must be written", path) for path in chosen.require),
    ]
    if rows:
        desk.table(rows)
    else:
        desk.view.say(f"Nothing is checked. {_USAGE}")


async def _run(desk: Desk) -> None:
    if not (results := await desk.controller.check_now()):
        return _show(desk)
    passed = sum(result.passed for result in results)
    return desk.view.say(f"{passed} of {len(results)} hold.", "green" if passed == len(results) else "red")
