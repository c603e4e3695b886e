"""A project's own checks come with its repository, so they run only once the user has approved them."""

import json
from pathlib import Path

from apodex_cli.app import settings
from apodex_cli.session import folders
from apodex_cli.tools.workspace import Approve, Declined, Proposal


async def project_checks(workspace: Path, approve: Approve, auto: bool) -> tuple[str, ...]:
    """With `auto` they run as any command would, but that is not remembered as an approval."""
    checks = settings.project_checks(workspace)
    record = folders.workspace_state(workspace) / "approved-checks.json"
    if checks and not auto and not (record.exists() and record.read_text() == json.dumps(checks)):
        try:
            await approve(Proposal("checks", "\n".join(checks)))
        except Declined:
            return ()
        record.write_text(json.dumps(checks))
    return checks
