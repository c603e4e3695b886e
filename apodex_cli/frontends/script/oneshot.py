"""Tasks without a prompt, one or a batch: results on stdout, progress on stderr."""

import asyncio
import io
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from functools import partial

from apodex_cli.app import piped
from apodex_cli.app.controller import Controller, Front
from apodex_cli.app.launch import Invocation
from apodex_cli.app.model import WAITING
from apodex_cli.app.outcome import Outcome
from apodex_cli.documents.text import decode
from apodex_cli.frontends.questions import nobody_to_ask
from apodex_cli.frontends.safe import open_console, plain, printable
from apodex_cli.frontends.script.cancel_scope import CancelScope
from apodex_cli.frontends.script.json_stream import JsonStream
from apodex_cli.frontends.script.outlet import Outlet
from apodex_cli.frontends.script.resume_command import carry_on
from apodex_cli.frontends.summary import summary
from apodex_cli.session.events import Notice
from apodex_cli.session.failures import as_stop
from apodex_cli.session.log import Listener
from apodex_cli.session.session import Session
from apodex_cli.session.status import Status, Stop, UsageError
from quant.progress import OnProgress, Progress

_LARGEST_TASK = 1_000_000
_BAD_TASK = "A task on stdin must be text of at most 1 MB. Give large data with --input."
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]|\r(?!\n)")


async def run_script(
    invoke: Callable[[], Invocation], task: str | None, batch: str | None, *, pipes: bool, as_json: bool
) -> int:
    """`invoke` is called here so that wrong usage, too, ends in a result."""
    script = _Script(as_json=as_json, in_batch=batch is not None)
    async with script.resources:
        try:
            with script.cancel_scope.applying():
                invocation = invoke()
                if pipes:
                    invocation = replace(invocation, piped=await _piped_data())
                if batch is None:
                    text = await _task_text(task)
                else:
                    from apodex_cli.frontends.script.batch import read_batch

                    lines = await read_batch(batch)
        except (Exception, asyncio.CancelledError) as failure:
            return script.finish(Outcome(as_stop(failure)), None)
        if batch is None:
            return await script.run(lambda: (invocation, text))
        codes: list[int] = []
        for line in lines:
            script.stream.label = line.label
            script.say(f"Task {len(codes) + 1} of {len(lines)}, line {line.number}")
            codes.append(await script.run(partial(line.task, invocation)))
            if script.cancel_scope.stop:
                break
        unstarted = f" {len(lines) - len(codes)} did not start." if len(codes) < len(lines) else ""
        script.say(f"{codes.count(0)} of {len(lines)} tasks are done.{unstarted}")
        if script.cancel_scope.stop:
            return script.cancel_scope.stop.exit_code
        return next(filter(None, codes), 0)


class _Script:
    def __init__(self, *, as_json: bool, in_batch: bool) -> None:
        self.resources = AsyncExitStack()
        self.cancel_scope = cancel_scope = CancelScope()
        self._stdout = Outlet(
            1, lambda: cancel_scope.signalled, lambda error: cancel_scope.pull(_unwritable(error))
        )
        sys.stderr = io.TextIOWrapper(
            Outlet(2, lambda: cancel_scope.signalled),
            sys.stderr.encoding,
            "backslashreplace",
            write_through=True,
        )
        self.stream = JsonStream(self._stdout.write)
        if in_batch:
            self.stream.label = {"line": None, "id": None}
        self._as_json = as_json
        self._writes_results = as_json or in_batch
        self._console = open_console(stderr=True)
        self._listener: Listener = self.stream.event
        self._print: Callable[..., None] = self._console.print
        if not as_json:
            from apodex_cli.frontends.transcript import Transcript

            transcript = Transcript(self._console)
            self._listener, self._print = transcript, transcript.print
        self._controller: Controller | None = None
        self._bars = self.resources.enter_context(ExitStack())
        self._show_progress: OnProgress | None = None
        self._started = time.monotonic()

    def say(self, text: str) -> None:
        self._print(plain(text, "dim"))

    async def run(self, prepare: Callable[[], tuple[Invocation, str]]) -> int:
        session = None
        try:
            invocation, task = prepare()
            _require_sense(invocation, task)
            controller = await self._open(invocation)
            session, timeout = controller.session, controller.settings.timeout
            # The runner's own clock would leave out the wait for the model.
            with self.cancel_scope.applying(timeout):
                with self._bars:
                    await controller.ready()
                outcome = await controller.run(piped.mentioned(task.strip(), invocation.piped), timed=False)
        except (Exception, asyncio.CancelledError) as failure:
            outcome = Outcome(as_stop(failure))
        return self.finish(outcome, session)

    def finish(self, outcome: Outcome, session: Session | None) -> int:
        begun = session if session and session.log.events else None
        try:
            closing = summary(outcome, begun)
        except Exception as failure:
            outcome = replace(outcome, stop=outcome.stop or as_stop(failure), answer="")
            closing = summary(outcome, None)
        self._print(closing)
        if outcome.stop and begun and self._controller:
            command = carry_on(begun.id, outcome.stop, self._controller.invocation, as_json=self._as_json)
            self.say(f"To carry on: {command}")
        now = time.monotonic()
        if self._writes_results:
            self.stream.result(outcome, session, now - self._started)
        elif outcome.answer and not (self._stdout.isatty() and sys.stderr.isatty()):
            self._write_answer(outcome.answer)
        self._started = now
        if self._stdout.failure and not outcome.stop:
            lost = _unwritable(self._stdout.failure)
            self._print(plain(f"{lost} The answer is in session {begun.id}." if begun else str(lost), "red"))
            return lost.exit_code
        return outcome.exit_code

    async def _open(self, invocation: Invocation) -> Controller:
        if self._controller:
            await self._controller.switch(invocation)
        else:
            controller = Controller(invocation, Front(self._listener, nobody_to_ask, self._on_progress))
            self._controller = await self.resources.enter_async_context(controller)
        return self._controller

    def _on_progress(self, update: Progress) -> None:
        if update == WAITING:
            self._listener(Notice(text=update.label))
            if self._listener == self.stream.event:
                self.say(update.label)
            return
        if not self._show_progress:
            from apodex_cli.frontends.progress import progress_bars

            self._show_progress = self._bars.enter_context(progress_bars(self._console))
            self._bars.callback(setattr, self, "_show_progress", None)
        self._show_progress(update)

    def _write_answer(self, answer: str) -> None:
        if self._controller and self._controller.settings.output_schema:
            answer = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", answer)
        elif self._stdout.isatty():
            answer = printable(answer)
        else:
            answer = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], answer)
        self._stdout.write(answer.removesuffix("\n").encode(errors="backslashreplace") + b"\n")


def _unwritable(error: OSError) -> Stop:
    return Stop(Status.ERROR, f"Cannot write to stdout: {error.strerror}.")


def _require_sense(invocation: Invocation, task: str) -> None:
    if not task.strip():
        raise UsageError('There is no task. Give one, as in: apodex -p "fix the failing test"')
    for name in ("check", "require", "output_schema"):
        if invocation.plan and name in invocation.flags:
            raise UsageError(
                f"--plan only prints a plan, which --{name.replace('_', '-')} cannot judge. Drop one."
            )


async def _task_text(task: str | None) -> str:
    if task != "-":
        return task or ""
    if not (decoded := decode(await piped.read_all(0, _LARGEST_TASK, _BAD_TASK))):
        raise UsageError(_BAD_TASK)
    return decoded.text


async def _piped_data() -> bytes:
    if os.isatty(0):
        raise UsageError('--input - needs a pipe, as in: git diff | apodex -p "review this" --input -')
    return await piped.read_all(
        0, piped.LARGEST, "--input - takes at most 100 MB. Give a file's path instead."
    )
