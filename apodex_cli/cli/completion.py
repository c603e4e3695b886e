"""`apodex completion`. Typer's own cannot serve a command whose first word is a task or a subcommand."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

ASKED = "_APODEX_COMPLETE"
"""Set by the scripts below, which pass the words up to the cursor and get `candidate<tab>help` lines."""


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


_SCRIPTS = {
    Shell.BASH: rf"""_apodex() {{
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        COMPREPLY+=("${{line%%$'\t'*}}")
    done < <({ASKED}=1 apodex "${{COMP_WORDS[@]:1:COMP_CWORD}}")
}}
complete -o default -F _apodex apodex""",
    Shell.ZSH: rf"""_apodex() {{
    local -a found
    found=(${{(f)"$({ASKED}=1 apodex "${{(@)words[2,CURRENT]}}")"}})
    found=("${{(@)found/$'\t'/:}}")
    _describe apodex found || _files
}}
compdef _apodex apodex""",
    Shell.FISH: rf"""function __apodex_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    env {ASKED}=1 apodex $words[2..] "$current"
end
complete -c apodex -f -n 'count (__apodex_complete) >/dev/null' -a '(__apodex_complete)'""",
}


def completion(shell: Annotated[Shell, typer.Argument(help="The shell that will read it.")]) -> None:
    """Print a script that completes flags and subcommands in a shell."""
    print(_SCRIPTS[shell])


def print_candidates(agent: typer.Typer, subcommands: typer.Typer, words: Sequence[str]) -> None:
    """Where there are none, the shell offers files."""
    *before, current = words or [""]
    root: Any = typer.main.get_command(subcommands)
    command = root
    while before and before[0] in getattr(command, "commands", {}):
        command = command.commands[before.pop(0)]
    named = {} if before else getattr(command, "commands", {})
    if command is root:
        command = typer.main.get_command(agent)
    options = {
        flag: each
        for each in command.params
        if each.param_type_name == "option"
        for flag in (*each.opts, *each.secondary_opts)
    }
    if before and (taking := options.get(before[-1])) and not taking.is_flag:
        found = _choices(taking)
    elif current.startswith("-"):
        found = {flag: each.help for flag, each in options.items() if not each.hidden} | {"--help": ""}
    else:
        found = {name: each.get_short_help_str(70) for name, each in named.items()}
        for each in command.params:
            if each.param_type_name == "argument":
                found |= _choices(each)
    for candidate, about in found.items():
        if candidate.startswith(current):
            print(f"{candidate}\t{' '.join((about or '').split())}")


def _choices(parameter: Any) -> dict[str, str]:
    annotation = parameter.type_descriptor.annotation
    chosen = isinstance(annotation, type) and issubclass(annotation, StrEnum)
    return dict.fromkeys(map(str, annotation), "") if chosen else {}
