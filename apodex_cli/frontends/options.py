"""The options that several commands share."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option


class Mode(StrEnum):
    REACT = "react"
    AGENT_TEAM = "agent_team"


Cwd = Annotated[
    Path, Option("--cwd", metavar="DIR", help="The folder that is /workspace.", show_default=False)
]
ModeOption = Annotated[Mode | None, Option(help="Work as one agent, which is the default, or as a team.")]
Workers = Annotated[int | None, Option(metavar="N", help="How many of a team work at once.")]
MaxTurns = Annotated[int | None, Option(metavar="N", help="Replies a task may take.")]
MaxTokens = Annotated[int | None, Option(metavar="N", help="Tokens one reply may take.")]
BudgetTokens = Annotated[int | None, Option(metavar="N", help="Tokens a task may compute.")]


def given_settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Of a command's parameters, those that are named after a setting and were not left out."""
    from apodex_cli.app.settings import Settings

    return {
        name: value
        for name, value in parameters.items()
        if name in Settings.model_fields and value not in (None, (), [])
    }
