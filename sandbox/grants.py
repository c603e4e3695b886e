"""What the user could open for one command, after the jail made it fail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sandbox import causes
from sandbox.plan import WORKSPACE, Access


@dataclass(frozen=True)
class Grant:
    path: str | None = None
    """The read-only path to make writable. None stands for the network."""


def widened(access: Access, grants: Sequence[Grant]) -> Access:
    """No grant covers a .git."""
    paths = [grant.path for grant in grants if grant.path]
    frozen = [
        path
        for path in access.frozen
        if _is_git(path) or not any(map(PurePosixPath(path).is_relative_to, paths))
    ]
    network = access.network or Grant() in grants
    return replace(access, frozen=tuple(frozen), thawed=(*access.thawed, *paths), network=network)


def missing_grant(note: str | None, output: str, access: Access) -> Grant | None:
    """A command chooses what it prints, so this is only what to ask for. It never leaves the workspace."""
    if note and causes.NO_NETWORK in note:
        return Grant()
    if note and causes.READ_ONLY in note:
        refused = causes.refusals(output)
        for path in sorted(access.frozen, key=len, reverse=True):
            name = path.removeprefix(f"{WORKSPACE}/")
            if (
                name != path
                and not _is_git(path)
                and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", refused)
            ):
                return Grant(path)
    return None


def _is_git(path: str) -> bool:
    return ".git" in PurePosixPath(path.lower()).parts
