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
ContextWindow = Annotated[
    int | None, Option(metavar="N", help="The context window, in tokens. The default is what fits in memory.")
]
Threads = Annotated[
    int | None, Option(metavar="N", help="Threads for a local model. The default is the physical cores.")
]
Model = Annotated[
    str | None, Option(metavar="NAME|PATH", help="A stored model, a GGUF file or a safetensors folder.")
]
Endpoint = Annotated[
    str | None,
    Option(metavar="URL", help="Use an OpenAI-compatible server; --model is then its model id."),
]
Thinking = Annotated[
    bool | None, Option(help="Let the model think before it replies. The default suits the model.")
]
Review = Annotated[
    bool | None, Option(help="Check the answer's claims against evidence. A team does by default.")
]
Plan = Annotated[bool, Option("--plan", help="Plan first, with every folder read-only.")]
Approved = Annotated[
    bool | None, Option("--yes", "-y", help="Approve changes. The jail and checkpoints still apply.")
]
Check = Annotated[
    list[str] | None, Option(metavar="CMD", help="A command that must exit 0 for the task to be done.")
]
Bwrap = Annotated[bool, Option("--bwrap", help="Jail with bubblewrap. The default is whichever works.")]
Docker = Annotated[bool, Option("--docker", help="Jail with Docker or Podman.")]
Writable = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Let commands change dependencies or a large file. It cannot be undone."),
]
AllowNet = Annotated[bool | None, Option("--allow-net", help="Let commands in the jail use the network.")]
Web = Annotated[
    bool | None, Option(help="Let the model search, read and download from the web. The jail stays offline.")
]
WebBlock = Annotated[
    list[str] | None,
    Option(metavar="SITE", help="A host, or host/path, that --web neither lists nor reaches."),
]
WebPrivate = Annotated[
    list[str] | None, Option(metavar="HOST", help="A private or local host[:port] that --web may reach.")
]
Mount = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A host path to show in the jail, read-only.")
]
Env = Annotated[
    list[str] | None, Option(metavar="NAME", help="An environment variable to pass into the jail.")
]
CommandTimeout = Annotated[float | None, Option(metavar="SECONDS", help="Time one command may take.")]


def chosen_jail(*, bwrap: bool, docker: bool) -> str | None:
    from apodex_cli.session.status import UsageError

    if bwrap and docker:
        raise UsageError("Choose --bwrap or --docker.")
    return "bwrap" if bwrap else "docker" if docker else None


def given_settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Of a command's parameters, those that are named after a setting and were not left out."""
    from apodex_cli.app.settings import Settings

    return {
        name: value
        for name, value in parameters.items()
        if name in Settings.model_fields and value not in (None, (), [])
    }
