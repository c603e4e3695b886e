"""The interactive prompt: takes each line, and runs one job at a time behind the input."""

import asyncio
import difflib
import os
import signal
import sys
import time
from collections import ChainMap
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from functools import partial

from rich.text import Text

from apodex_cli.agent.briefing.skills import find_skills
from apodex_cli.app.controller import Controller, Front
from apodex_cli.app.launch import Invocation
from apodex_cli.app.runner import Runner
from apodex_cli.frontends import questions
from apodex_cli.frontends.repl import status
from apodex_cli.frontends.repl.approvals import Approvals
from apodex_cli.frontends.repl.commands import COMMANDS
from apodex_cli.frontends.repl.completion import Completions
from apodex_cli.frontends.repl.context import ReplContext, Stopped
from apodex_cli.frontends.repl.screen import Screen
from apodex_cli.frontends.repl.view import View
from apodex_cli.frontends.safe import one_line, open_console, plain
from apodex_cli.frontends.script.cancel_scope import SIGNALS
from apodex_cli.frontends.script.resume_command import model_flags
from apodex_cli.session import folders
from apodex_cli.session.events import Event, Live
from apodex_cli.session.failures import as_stop
from apodex_cli.session.status import EXIT_CODES, Status, Stop, UsageError
from apodex_cli.tools.listing import project_files
from quant.progress import Progress

_FOLDERS = ("/workspace", "/inputs", "/outputs", "/tmp")
_INTERRUPTED = EXIT_CODES[Status.INTERRUPTED]
_LISTING_SECONDS = 5
_SIMILAR = 0.7

Work = Callable[[], Awaitable[None]]


async def run_repl(invocation: Invocation, task: str | None) -> int:
    return await Repl(invocation).run((task or "").strip())


def _nearest(name: str, names: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), names, 1, _SIMILAR)), None)


class Repl:
    _screen: Screen

    def __init__(self, invocation: Invocation) -> None:
        self._view, approvals = View(open_console()), Approvals()
        self._controller = Controller(invocation, Front(self._on_event, approvals, self._on_progress))
        self._context = ReplContext(self._controller, self._view, approvals, invocation, self.leave)
        self._job: asyncio.Task[bool] | None = None
        self._since = 0.0
        self._asides: set[asyncio.Task[object]] = set()
        self._runner: Runner | None = None
        self._listing: tuple[float, Sequence[str]] = 0.0, ()
        self._skills: dict[str, str] = {}
        """Their descriptions, by command, as of the last job."""
        self._preparing = ""
        self._exit_code: int | None = None
        self._failure: Stop | None = None

    async def run(self, task: str) -> int:
        controller, loop = self._controller, asyncio.get_running_loop()
        async with controller:
            workspace = controller.session.workspace
            purposes = {name: command.purpose for name, command in COMMANDS.items()}
            self._screen = Screen(
                self,
                self._view.console,
                folders.workspace_state(workspace) / "history",
                Completions(ChainMap(purposes, self._skills), workspace, self._project_files),
            )
            questions.asker.set(lambda question, standing: self._ask(question))
            for number in SIGNALS:
                signal.signal(number, partial(self._on_signal, loop))
            try:
                await self._screen.run(partial(self._begin, task))
            except (EOFError, OSError):
                # The terminal is gone, and the job must still be able to print as it closes its step.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                self._end(_INTERRUPTED)
            for aside in self._asides:
                aside.cancel()
            await asyncio.gather(*self._asides, *filter(None, [self._job]), return_exceptions=True)
            if self._failure:
                raise self._failure
            if controller.session.log.events:
                words = ["apodex", "--resume", controller.session.id, *model_flags(controller.invocation)]
                self._view.say(f"To carry on: {' '.join(words)}", "dim")
        return self._exit_code or 0

    @property
    def activity(self) -> str:
        if self._job and self._job.cancelling():
            return "Stopping"
        if self._controller.model:
            return self._view.activity if self._job else ""
        return self._preparing or ("Waiting for the model" if self._job else "")

    def above(self, width: int) -> list[Text]:
        lines = [*self._view.in_progress(), Text()]
        if self.activity and not self._screen.entry.question:
            lines.append(status.activity_line(self.activity, self._since if self._job else None, width))
        return lines + status.queued_lines(self._controller.steering, width)

    def below(self, width: int) -> Text:
        return status.status_line(
            self._controller, self._view.meter, sorted(self._context.approvals.always), width
        )

    def submit(self, line: str) -> None:
        name, argument = (*line.split(maxsplit=1), "")[:2]
        # A path such as /inputs/a.csv starts a task, not a command.
        if name in self._skills or (name.startswith("/") and name[1:].isalpha() and name not in _FOLDERS):
            self._command(line, name, argument)
        elif line == "!":
            self._view.say("Give the command after the !, as in: !git status", "red")
        elif line.startswith("!"):
            self._start(line, partial(self._context.shell, line[1:].strip()))
        elif self._job:
            self._controller.steering.append(line)
        else:
            self._start(line, partial(self._context.task, line))

    def interrupt(self) -> bool:
        # A second cancellation would cut short the closing of a step.
        if self._job and not self._job.cancelling():
            self._job.cancel()
        return bool(self._job)

    def leave(self) -> None:
        self._end(0)

    def show_thinking(self) -> None:
        self._view.say("".join(self._view.thoughts).strip() or "There is no thinking to show.", "dim italic")

    def answer_now(self) -> None:
        async def end_thinking() -> None:
            (await self._controller.ready()).dialogue.answer_now()

        if self._view.thinking:
            self._aside(self._attempt(end_thinking))

    def _begin(self, task: str) -> None:
        session = self._controller.session
        title = Text.assemble(("apodex", "bold"), plain(f" in {session.workspace}"))
        self._view.console.print(title, plain("/help lists the commands and keys.", "dim"), sep="\n")
        if session.log.events:
            self._view.recap(session)
        self._aside(self._catch_up(first=True))
        if task:
            self.submit(task)

    def _command(self, line: str, name: str, argument: str) -> None:
        if not (command := COMMANDS.get(name)):
            # A skill may be new, but a slip of the hand need not wait for the model to load.
            is_slip = self._job or (not self._runner and _nearest(name, COMMANDS))
            if is_slip and name not in self._skills:
                self._view.say(self._unknown(name), "red")
            else:
                self._start(line, partial(self._call_skill, line, name))
        elif argument and not command.takes_argument:
            self._view.say(f"{name} takes nothing after it.", "red")
        elif command.must_wait(argument):
            self._start(line, partial(command.run, self._context, argument))
        else:
            self._view.echo(line)
            self._aside(self._attempt(partial(command.run, self._context, argument)))

    async def _call_skill(self, line: str, name: str) -> None:
        await self._find_skills(await self._controller.ready())
        if name not in self._skills:
            raise UsageError(self._unknown(name))
        await self._context.task(line)

    async def _find_skills(self, runner: Runner) -> None:
        skills = (await find_skills(runner.workspace)).by_name
        self._skills.clear()
        self._skills |= {f"/{name}": one_line(skill.description, 80) for name, skill in skills.items()}

    def _unknown(self, name: str) -> str:
        near = _nearest(name, [*COMMANDS, *self._skills])
        hint = f"Did you mean {near}?" if near else "/help and /skills list them."
        return f"There is no command {name}. {hint}"

    def _start(self, line: str, work: Work) -> None:
        if self._job:
            self._view.say(
                f"{one_line(line, 30)} must wait until this ends. Esc stops it; Up recalls.", "yellow"
            )
            return
        self._view.echo(line)
        self._view.activity, self._since = "Working", time.monotonic()
        self._job = asyncio.create_task(self._attempt(work))
        self._job.add_done_callback(self._finish)

    async def _attempt(self, work: Work) -> bool:
        try:
            await work()
        except Stopped:
            return False
        except (Exception, asyncio.CancelledError) as failure:
            if self._exit_code is None:
                self._view.say(str(as_stop(failure)), "red")
            return False
        return True

    def _finish(self, job: asyncio.Task[bool]) -> None:
        self._job, self._listing = None, (0.0, ())
        self._view.settle()
        if self._exit_code is not None:
            return self._screen.close()
        unsent = "\n".join(self._controller.steering)
        self._controller.steering.clear()
        if unsent and not job.cancelling() and job.result():
            self._start(unsent, partial(self._context.task, unsent))
        else:
            self._screen.entry.give_back(unsent)
            self._aside(self._catch_up(first=False))
        return self._screen.refresh()

    async def _catch_up(self, *, first: bool) -> None:
        """Waits for the jail and the model. A later failure is reported by the job that meets it."""
        self._runner = None
        try:
            self._runner = await self._controller.ready()
            dialogue = self._runner.dialogue
            self._view.meter.used = dialogue.window - dialogue.free_tokens
        except Exception as failure:
            if first and self._exit_code is None:
                self._failure = as_stop(failure)
                self._end(self._failure.exit_code)
        self._preparing = ""
        self._screen.refresh()
        if self._runner:
            with suppress(Exception):
                await self._find_skills(self._runner)

    async def _project_files(self) -> Sequence[str]:
        if self._runner and time.monotonic() - self._listing[0] > _LISTING_SECONDS:
            with suppress(Exception):
                self._listing = time.monotonic(), await project_files(self._runner.workspace)
        return self._listing[1]

    async def _ask(self, question: str) -> str:
        dumb = self._view.console.is_dumb_terminal
        if dumb:
            self._view.say(question)
        answer = await self._screen.entry.ask(question)
        self._view.say(f"? {answer}" if dumb else f"{question.partition('? ')[0]}? {answer}", "dim")
        return answer

    def _on_event(self, event: Event | Live) -> None:
        self._view(event)
        if self._job:
            self._screen.refresh()

    def _on_progress(self, update: Progress) -> None:
        share = f" {update.done / update.total:.0%}" if update.total else ""
        self._preparing = one_line(update.label, 200) + share

    def _on_signal(self, loop: asyncio.AbstractEventLoop, number: int, frame: object) -> None:
        if number != signal.SIGINT:
            self._exit_code = _INTERRUPTED
        if not loop.is_closed():
            loop.call_soon_threadsafe(self.interrupt if number == signal.SIGINT else self.leave)

    def _aside(self, work: Coroutine[None, None, object]) -> None:
        self._asides.add(task := asyncio.create_task(work))
        task.add_done_callback(self._asides.discard)

    def _end(self, exit_code: int) -> None:
        if self._exit_code is None:
            self._exit_code = exit_code
        self.interrupt()
        if not self._job:
            self._screen.close()
