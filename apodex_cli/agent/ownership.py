"""Tells whether a command made all the changes that were recorded while it ran.

If it wrote directly, the user's editor may have saved a file meanwhile. So the command runs again, in a
throwaway copy of the files as they were, and only what comes out the same is its own.
"""

import hashlib
import shlex
from collections.abc import Sequence

from apodex_cli.session.events import Stepped
from apodex_cli.tools.workspace import Workspace
from sandbox.trial import Trial

_SECONDS = 10
_MOST_PATHS = 200


async def are_own(workspace: Workspace, steps: Sequence[Stepped], *, may_replay: bool) -> bool:
    """`steps` are the agent's latest, in order."""
    for index, step in enumerate(steps):
        changes = workspace.ledger.changes([step]) if step.kind == "command" else ()
        doubtful = [change.path for change in changes if not change.certain]
        if doubtful and not (may_replay and await _comes_out_the_same(workspace, steps[index:], doubtful)):
            return False
    return True


async def _comes_out_the_same(workspace: Workspace, steps: Sequence[Stepped], paths: Sequence[str]) -> bool:
    if len(paths) > _MOST_PATHS:
        return False
    now = await workspace.ledger.snapshot()
    versions = workspace.ledger.versions(now)
    since, later = (versions.without(part) for part in (steps, steps[1:]))
    after = {each.path: each.new for each in since} | {each.path: each.old for each in later}
    if not after.keys() >= set(paths):
        return False
    comparison = " && ".join(_holds(path, after[path]) for path in paths)
    result = await workspace.jail.run(
        f"bash --norc -c {shlex.quote(steps[0].label)} </dev/null >/dev/null 2>&1\n{comparison}",
        timeout=_SECONDS,
        trial=Trial({each.path: each.old for each in since}, now.frozen),
    )
    return result.exit_code == 0


def _holds(path: str, content: bytes | None) -> str:
    if content is None:
        return f"[ ! -f {shlex.quote(path)} ]"
    return f"sha256sum <{shlex.quote(path)} | grep -q {hashlib.sha256(content).hexdigest()}"
