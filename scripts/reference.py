"""Prints docs/commands.md: the --help of every command."""

from collections.abc import Iterator
from typing import Any

import typer

from apodex_cli.cli.main import agent, subcommands

_WIDTH = 110
_OPENING = """\
# Commands

<!-- Written by scripts/reference.py. To change it, change the help texts and run that again. -->

This is the `--help` of every command. A first argument that is exactly a subcommand's name selects it,
and any other is the task. [Settings](settings.md) has the settings and their defaults, and
[Scripting](scripting.md#exit-codes) the exit codes.
"""


def _sections(command: Any, name: str) -> Iterator[str]:
    context = typer.Context(command, info_name=name, terminal_width=_WIDTH, max_content_width=_WIDTH)
    heading = "#" * max(2, len(name.split()))
    yield f"{heading} {name}\n\n```text\n{command.get_help(context)}\n```\n"
    yield from _sections_below(command, name)


def _sections_below(group: Any, name: str) -> Iterator[str]:
    for word, command in getattr(group, "commands", {}).items():
        yield from _sections(command, f"{name} {word}")


if __name__ == "__main__":
    task, others = typer.main.get_command(agent), typer.main.get_command(subcommands)
    print(_OPENING, *_sections(task, "apodex"), *_sections_below(others, "apodex"), sep="\n", end="")
