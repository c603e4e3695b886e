"""`apodex review`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from apodex_cli.frontends.options import Cwd


def review(
    session_id: Annotated[
        str | None, Argument(metavar="ID", help="A session. The default is this folder's newest.")
    ] = None,
    cwd: Cwd = Path(),
    repair: Annotated[
        bool, Option("--repair", help="Then run the task again, with the repair note.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve the changes of --repair.")] = False,
    model: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The model that reviews. The default is the session's.")
    ] = None,
    endpoint: Annotated[str | None, Option(metavar="URL", help="The server that reviews.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the review as one JSON object.")] = False,
) -> None:
    """Score how a session's last task was worked on, and write a note for a second try."""
    import asyncio

    from apodex_cli.frontends.process_review import review_session

    reviewer = {name: value for name, value in (("model", model), ("endpoint", endpoint)) if value}
    raise typer.Exit(
        asyncio.run(review_session(cwd, session_id, reviewer, repair=repair, yes=yes, as_json=as_json))
    )
