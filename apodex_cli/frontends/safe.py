"""Keeps text from files, commands and models from acting on the terminal."""

import re
import unicodedata

from rich.console import Console
from rich.text import Text

from apodex_cli.session.jail_paths import short_name

_UNUSUAL = re.compile(r"[^\t\n -~]")
_PADDING = re.compile(r"[\s\u2800\u3164]{60,}|(?:[^\S\n]*\n){5,}")
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Persian, Indic scripts and emoji are misspelt without their joiners.
_JOINERS = "\u200c\u200d"


def printable(text: str) -> str:
    """Control characters, direction overrides and invisible characters are spelt out."""
    return _UNUSUAL.sub(_spell, text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def one_line(text: str, width: int) -> str:
    return shortened(" ".join(printable(text).split()), width)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def shown_path(path: str) -> str:
    return short_name(path).replace("\n", "\\n")


def without_padding(text: str) -> str:
    """Long runs of blanks could push the part that matters off the screen, so they are counted instead."""
    return _PADDING.sub(lambda run: f" ⟨{len(run[0])} blanks⟩" + ("\n" if "\n" in run[0] else " "), text)


def open_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES and character not in _JOINERS
    return ascii(character)[1:-1] if hidden else character
