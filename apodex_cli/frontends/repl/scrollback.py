"""Puts what the program prints above the input, where it becomes the terminal's own scrollback."""

import io
from collections.abc import Callable
from typing import TextIO

from prompt_toolkit.application import Application
from prompt_toolkit.utils import get_cwidth

# Terminals that know these draw a frame at once, without flicker. The others ignore them.
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"


class Scrollback(io.TextIOBase):
    """Stands in for stdout and stderr. Writing never fails, even once the terminal is gone."""

    encoding = "utf-8"

    def __init__(self, terminal: TextIO, on_write: Callable[[], None]) -> None:
        self.terminal = terminal
        self._on_write = on_write
        self._written: list[str] = []

    def write(self, text: str) -> int:
        self._written.append(text)
        self._on_write()
        return len(text)

    def isatty(self) -> bool:
        return True

    def take(self) -> str:
        """The whole lines that have not been taken yet."""
        lines, end, rest = "".join(self._written).rpartition("\n")
        self._written = [rest]
        return lines + end


def print_above(app: Application[None], scrollback: Scrollback) -> None:
    """Unlike `patch_stdout`, this never leaves raw mode, so keys typed meanwhile are not echoed or lost."""

    def before(app: Application[None]) -> None:
        app.output.write_raw(_BEGIN_FRAME)
        if lines := scrollback.take():
            app.renderer.erase()
            app.output.write_raw(lines)

    def after(app: Application[None]) -> None:
        app.output.write_raw(_END_FRAME)
        app.output.flush()

    app.before_render += before
    app.after_render += after


def print_plainly(app: Application[None], scrollback: Scrollback, last_line: Callable[[], str]) -> None:
    """For a terminal that knows no escapes: one line of input, rubbed out with blanks."""
    shown = ""

    def draw(app: Application[None]) -> None:
        nonlocal shown
        lines, line = scrollback.take(), "" if app.is_done else last_line()
        if shown and (lines or not line.startswith(shown)):
            lines, shown = "\r" + " " * get_cwidth(shown) + "\r" + lines, ""
        scrollback.terminal.write(lines + line[len(shown) :])
        scrollback.terminal.flush()
        shown = line

    app.after_render += draw
