"""Sees an evaluation through: its progress on stderr, and then its figures on stdout."""

import asyncio
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack

from apodex_cli.app.settings import Settings
from apodex_cli.evals.orders import Order
from apodex_cli.evals.records import Result, RunFolder
from apodex_cli.evals.report import compare, report
from apodex_cli.evals.run import run
from apodex_cli.evals.suite import Source
from apodex_cli.evals.validation import validate
from apodex_cli.frontends.figures import (
    NAME_WIDTH,
    NOTE_WIDTH,
    outcome,
    show_comparison,
    show_report,
    trial_name,
)
from apodex_cli.frontends.progress import progress_bars
from apodex_cli.frontends.safe import one_line, open_console, plain
from apodex_cli.frontends.script.cancel_scope import CancelScope
from apodex_cli.session.status import EXIT_CODES, Status, Stop
from quant.progress import Progress


class _Progress:
    """A line for each trial, which reads as well in a log file as on a terminal."""

    def __init__(self, folder: RunFolder, bars: ExitStack) -> None:
        self._console = open_console(stderr=True)
        self._folder, self._bars = folder, bars
        self._show = bars.enter_context(progress_bars(self._console))
        self._due = self._done = self._passed = 0
        self._started = 0.0

    def loading(self, update: Progress) -> None:
        self._show(update)

    def beginning(self, due: int, total: int) -> None:
        self._bars.close()
        self._due, self._started = due, time.monotonic()
        self._console.print(plain(f"Running {due} of {total} trials, into {self._folder.path}", "dim"))

    def finished(self, result: Result) -> None:
        self._done += 1
        self._passed += result.passed
        minutes = (time.monotonic() - self._started) / self._done * (self._due - self._done) / 60
        left = f", about {minutes:.0f} min left" if minutes >= 1 else ""
        line = f"[{self._done}/{self._due}] {trial_name(result)}: {outcome(result)}, {result.seconds:.0f} s"
        line += f" ({self._passed} passed{left}) {one_line(result.error or '', NOTE_WIDTH)}"
        self._console.print(plain(line.rstrip(), "green" if result.passed else "red" if result.error else ""))


async def run_and_report(folder: RunFolder, order: Order, *, as_json: bool) -> int:
    await _run(folder, order)
    figures = report(folder)
    show_report(figures, as_json=as_json)
    return EXIT_CODES[Status.ERROR] if figures.errors else 0


async def run_and_compare(runs: Sequence[tuple[RunFolder, Order]], *, as_json: bool) -> int:
    for folder, order in runs:
        await _run(folder, order)
    show_comparison(compare(*(folder for folder, _ in runs)), as_json=as_json)
    return EXIT_CODES[Status.ERROR] if any(report(folder).errors for folder, _ in runs) else 0


async def _run(folder: RunFolder, order: Order) -> None:
    try:
        with CancelScope().applying(), ExitStack() as bars:
            await run(folder, order, _Progress(folder, bars))
    except asyncio.CancelledError:
        resume = f" To carry on: apodex eval resume {shlex.quote(str(folder.path))}" if folder.begun else ""
        raise Stop(Status.INTERRUPTED, f"Interrupted.{resume}") from None


async def show_validation(source: Source, patterns: Sequence[str], chosen: Settings) -> int:
    flaws = []
    try:
        with CancelScope().applying():
            async for name, flaw in validate(source, patterns, chosen):
                flaws.append(flaw)
                print(f"{one_line(name, NAME_WIDTH)}: {one_line(flaw or 'sound', NOTE_WIDTH)}", flush=True)
    except asyncio.CancelledError:
        raise Stop(Status.INTERRUPTED, "Interrupted.") from None
    print(f"{flaws.count(None)} of {len(flaws)} tasks are sound.")
    return EXIT_CODES[Status.UNVERIFIED] if any(flaws) else 0
