"""Mounts a stand-in over each secret file, for a command that must not have the values.

One that only reads gets a copy with placeholders. One that can write gets an unreadable file, or `cp` would
make a worthless backup. The settings of git and package managers are the exception: without them git fails,
and npm turns to the public registry.
"""

import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sandbox.backend import Backend, Exit
from sandbox.covers import CoverWatch
from sandbox.errors import JailError, preparing
from sandbox.plan import Bind, Plan
from sandbox.secrets.catalogue import Secrets
from sandbox.secrets.names import Kind
from sandbox.throwaway import throwaway

# bwrap reads the whole mount table again for each mount.
_QUICK = 40
_MOST = 500
_TOOL_SETTINGS = re.compile(
    r"(?i).*/(\.git/(.+/)?config(\.worktree)?|\.gitconfig|\.gitmodules|\.npmrc|\.yarnrc(\.yml)?|pip\.(conf|ini)"
    r"|\.bundle/config|nuget\.config|\.m2/settings\.xml|gradle\.properties)"
)
_DENIED = re.compile(r"(?i)permission denied|EACCES|read-only file system|EROFS|resource busy|EBUSY")
_LOGIN_FAILED = re.compile(r"(?i)\bE?40[13]\b|unauthori[sz]ed|authentication|\[secret-\d+\]")


@dataclass
class StandIns:
    """A backend that covers secret files."""

    backend: Backend
    secrets: Secrets
    scratch: Path
    offline: Collection[Path]
    """The files to stand in for while the network is closed."""
    online: Collection[Path]
    read_only: bool
    kept_from_network: Sequence[Path] = ()

    def denied(self, output: str) -> list[str]:
        """The names of the secret files that a command failed to read, change or move."""
        lines = "\n".join(filter(_DENIED.search, output.splitlines())) if self.kept_from_network else ""
        return sorted({path.name for path in self.kept_from_network} & set(re.findall(r"[\w.@+-]+", lines)))

    def likely_cause(self, exit_code: int, output: str) -> str | None:
        names = self.denied(output)
        if not names and exit_code and _LOGIN_FAILED.search(output):
            names = sorted({path.name for path in self.kept_from_network})
        if not names:
            return None
        return (
            "While the network is open, the jail keeps commands from using, copying or moving secret files "
            f"({', '.join(names[:5])}). The user can show one with @path."
        )

    async def execute(self, plan: Plan, argv: Sequence[str], **options: Any) -> Exit:
        files = self.secrets.files
        paths = sorted(files, key=lambda path: (files[path].kind is Kind.KEY, len(path.parts)))
        paths = [path for path in paths if path in (self.online if plan.allow_net else self.offline)]
        if not plan.allow_net:
            paths = paths[:_QUICK]
        elif len(paths) > _MOST:
            raise JailError(
                f"There are too many secret files to hide from the network, such as {paths[-1]}. "
                "Name those that hold no secret in the `not_secret` setting."
            )
        else:
            self.kept_from_network = paths
        if not paths:
            return await self.backend.execute(plan, argv, **options)
        with throwaway(self.scratch, "stand-ins-") as folder:
            copies = {path: folder / str(number) for number, path in enumerate(paths)}
            with preparing():
                for path, copy in copies.items():
                    if self.read_only or _TOOL_SETTINGS.fullmatch(str(path)):
                        copy.write_bytes(self.secrets.view(path, files[path].data))
                        shutil.copystat(path, copy)
                    else:
                        # tar and others never open a file of no size, and so would not fail.
                        copy.write_text("withheld\n")
                        copy.chmod(0)
            return await CoverWatch(paths).during(
                self.backend.execute(_covered(plan, copies), argv, **options)
            )


def _covered(plan: Plan, copies: dict[Path, Path]) -> Plan:
    """Wherever a file shows. One that another mount hides stays hidden."""
    mounts = {mount.target: mount for mount in plan.mounts}
    views: dict[Path, list[Bind]] = {}
    for mount in plan.mounts:
        if isinstance(mount, Bind):
            views.setdefault(mount.source, []).append(mount)
    for path, copy in copies.items():
        for view in (view for source in (path, *path.parents) for view in views.get(source, ())):
            target = view.target / path.relative_to(view.source)
            if next(mounts[place] for place in (target, *target.parents) if place in mounts) is view:
                mounts[target] = Bind(target, copy)
    return replace(plan, mounts=tuple(sorted(mounts.values(), key=lambda mount: mount.target.parts)))
