"""The foot of the terminal: what is in progress, the input, a question, and the status line."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Protocol

from prompt_toolkit.application import Application
from prompt_toolkit.completion import Completer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import ColorDepth, DummyOutput
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from rich.console import Console
from rich.text import Text

from apodex_cli.frontends.repl.input import Actions, InputLine
from apodex_cli.frontends.repl.keys import key_bindings
from apodex_cli.frontends.repl.scrollback import Scrollback, print_above, print_plainly
from apodex_cli.frontends.safe import plain, printable

_FRAME_SECONDS = 0.05
# Drawing takes a core from the model, so the spinner is slow.
_SPIN_SECONDS = 0.25
_LIVE_ROWS = 12
_STYLE = Style.from_dict(
    {
        "mark": "bold ansicyan",
        "question": "bold ansiyellow",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:ansicyan bold noreverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:ansicyan",
    }
)


class Host(Actions, Protocol):
    @property
    def activity(self) -> str:
        """Empty while nothing runs."""

    def above(self, width: int) -> Sequence[Text]: ...

    def below(self, width: int) -> Text: ...


class Screen:
    def __init__(self, host: Host, console: Console, history: Path, completer: Completer) -> None:
        self._host = host
        self._console = console
        self._scrollback = Scrollback(sys.stdout, self.refresh)
        self.entry = InputLine(host, history, completer, self._changed)
        self._draft = Window(
            BufferControl(self.entry.draft),
            height=lambda: Dimension(max=max(console.height // 2, 1)),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=_prefix("class:mark", "› "),
        )
        self._answer = Window(
            BufferControl(self.entry.answer),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=_prefix("class:question", "? "),
        )
        answering = Condition(lambda: self.entry.answering)
        rows = [
            Window(FormattedTextControl(self._above), dont_extend_height=True),
            ConditionalContainer(self._draft, ~answering),
            ConditionalContainer(self._answer, answering),
            CompletionsMenu(max_height=6),
            Window(FormattedTextControl(lambda: self._ansi([host.below(console.width)])), height=1),
            # Takes up the slack when the rows above shrink.
            Window(),
        ]
        self._output = output = Vt100_Output.from_pty(
            sys.stdout, os.environ.get("TERM"), ColorDepth.from_env()
        )
        output.enable_cpr = False
        self._app: Application[None] = Application(
            Layout(HSplit(rows), self._draft),
            style=_STYLE,
            key_bindings=key_bindings(self.entry, host),
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=lambda app: self._measure(),
            output=DummyOutput() if console.is_dumb_terminal else output,
        )
        self._app.ttimeoutlen = 0.05
        self._measure()
        if console.is_dumb_terminal:
            print_plainly(self._app, self._scrollback, self._last_line)
        else:
            print_above(self._app, self._scrollback)

    async def run(self, start: Callable[[], None]) -> None:
        """Raises EOFError or OSError if the terminal goes away."""

        def begin() -> None:
            self._app.create_background_task(self._animate())
            start()

        try:
            with redirect_stdout(self._scrollback), redirect_stderr(self._scrollback):
                await self._app.run_async(begin, set_exception_handler=False, handle_sigint=False)
        finally:
            with suppress(OSError):
                print(self._scrollback.take(), end="", flush=True)

    def close(self) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit()

    def refresh(self) -> None:
        self._app.invalidate()

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(_SPIN_SECONDS)
            if self._host.activity and not self.entry.question:
                self.refresh()

    def _measure(self) -> None:
        """Left to itself, rich believes $COLUMNS, which does not follow a resize."""
        size = self._output.get_size()
        self._console.size = size.columns, size.rows

    def _changed(self) -> None:
        """At once: no key may count as an answer before the question can be seen."""
        self._app.layout.focus(self._answer if self.entry.answering else self._draft)
        self._app._redraw()

    def _above(self) -> ANSI:
        lines = list(self._host.above(self._console.width))
        if self.entry.question:
            asked, _, choices = self.entry.question.partition("? ")
            hint = choices if self.entry.answering else "Enter queues what you are typing. Tab sets it aside."
            lines += [plain(f"{asked}?", "bold yellow"), plain(hint, "dim")]
        return self._ansi(lines or [Text()])

    def _ansi(self, lines: Sequence[Text]) -> ANSI:
        console = self._console
        rows = [row for line in lines for row in line.wrap(console, console.width - 1)]
        with console.capture() as captured:
            console.print(*rows[-max(min(_LIVE_ROWS, console.height // 2), 1) :], sep="\n", end="")
        return ANSI(captured.get())

    def _last_line(self) -> str:
        entry = self.entry
        if entry.answering:
            line = f"? {entry.answer.text}"
        elif self._host.activity and not entry.draft.text:
            line = f"({self._host.activity}) › "
        else:
            line = f"› {entry.draft.text}"
        return printable(line).replace("\n", "↵")[1 - self._console.width :]


def _prefix(style: str, mark: str) -> Callable[[int, int], AnyFormattedText]:
    return lambda line, wraps: [(style, "  " if line or wraps else mark)]
