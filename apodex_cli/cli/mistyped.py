"""Tells a mistyped subcommand from a task."""

import difflib
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

_ONE_SHOT = re.compile(r"--print|-[a-z]*p[a-z]*")
_SIMILAR = 0.7


def suggestion(arguments: Sequence[str], commands: Sequence[str]) -> str | None:
    """The message for a command line whose first word is nearly a command."""
    words = list(takewhile(lambda argument: not argument.startswith("-"), arguments))
    flags = arguments[len(words) :]
    if not words or any(map(_ONE_SHOT.fullmatch, flags)):
        return None
    typed = words[0].lower()
    near = [command for command in commands if _one_slip(typed, command)]
    # A task is one argument, so a looser guess takes no task away from a line of several words.
    if not near and words[1:]:
        near = difflib.get_close_matches(typed, commands, 1, _SIMILAR)
    if not near:
        return None
    command = shlex.join(["apodex", near[0], *arguments[1:]])
    task = shlex.join(["apodex", *flags, "--", " ".join(words)])
    return f"There is no command {words[0]}. Did you mean `{command}`?\nTo run it as a task: {task}"


def _one_slip(typed: str, command: str) -> bool:
    """At most one letter is missing, extra or wrong, or two neighbours are swapped."""
    while typed and command and typed[0] == command[0]:
        typed, command = typed[1:], command[1:]
    while typed and command and typed[-1] == command[-1]:
        typed, command = typed[:-1], command[:-1]
    return max(len(typed), len(command)) <= 1 or (len(typed) == 2 and typed == command[::-1])
