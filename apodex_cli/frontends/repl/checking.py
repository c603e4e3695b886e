"""/check: what done means in this session."""

from apodex_cli.app import settings
from apodex_cli.frontends.repl.context import ReplContext
from apodex_cli.session.status import UsageError
from apodex_cli.verify.discovery import projects_test_command

_USAGE = "/check takes: add COMMAND, require PATH, tests, run, clear, or nothing."


async def check(repl: ReplContext, argument: str) -> None:
    controller = repl.controller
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
            if not (found := await projects_test_command((await controller.ready()).workspace)):
                raise UsageError("No test command was found here. Give it with /check add COMMAND.")
            await controller.define_done((*commands, found), required)
            return await _run(repl)
        case ["run"]:
            return await _run(repl)
        case _:
            raise UsageError(_USAGE)
    return _show(repl)


def _show(repl: ReplContext) -> None:
    chosen = repl.controller.settings
    projects = () if chosen.check else settings.project_checks(repl.controller.session.workspace)
    rows = [
        *(("must pass", command) for command in chosen.check),
        *(("from .apodex/config.toml", command) for command in projects),
        *(("must be written", path) for path in chosen.require),
    ]
    if rows:
        repl.table(rows)
    else:
        repl.view.say(f"Nothing is checked. {_USAGE}")


async def _run(repl: ReplContext) -> None:
    if not (results := await repl.controller.check_now()):
        return _show(repl)
    passed = sum(result.passed for result in results)
    return repl.view.say(f"{passed} of {len(results)} hold.", "green" if passed == len(results) else "red")
