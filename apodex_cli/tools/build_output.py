"""Tells the build output among a task's changes from its work."""

import shlex
from collections.abc import Sequence

from apodex_cli.session.events import Stepped
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.workspace import Workspace


async def ignored_output(workspace: Workspace, steps: Sequence[Stepped]) -> frozenset[str]:
    """The changed paths that git ignores, but for those that a file tool wrote.

    None counts as ignored once the steps have changed the project's own rules, which could hide anything.
    """
    edited = {path for step in steps if step.kind == "edit" for path in step.paths or ()}
    changed = [each.path for each in workspace.ledger.changes(steps) if each.path.startswith("/workspace/")]
    if edited.issuperset(changed):
        return frozenset()
    # With the prefix, git cannot take a name that starts with a colon for pathspec magic.
    names = shlex.join(
        f"./{short_name(path)}" for path in changed if path == path.encode(errors="replace").decode()
    )
    found = await workspace.records(f"printf '%s\\0' . {names} | git check-ignore -z --stdin 2>/dev/null")
    if "." in found:
        # The whole workspace lies in an ignored folder of another project.
        return frozenset()
    ignored = frozenset(f"/workspace/{name.removeprefix('./')}" for name in found) - edited
    new_rules = any(path.endswith("/.gitignore") and path not in ignored for path in changed)
    return frozenset() if new_rules else ignored
