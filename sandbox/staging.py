"""Runs a command over overlays, so that what it writes is known exactly and reaches the host when it ends.

An overlay cannot rename a folder that was there before, and shares no lock with the user's programs. A
command that meets such a limit has changed nothing yet, so it can be run again directly.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from sandbox import causes
from sandbox.errors import JailError, preparing
from sandbox.hostpaths import holds_newer, within
from sandbox.landing import Landing
from sandbox.plan import OUTPUTS, WORKSPACE, Access, Bind, Layout, Plan
from sandbox.planner import Planner
from sandbox.throwaway import remove_tree

# Landing goes by their leases, and by change times that are fine and come from this machine's clock.
_LOCAL_DISKS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "bcachefs", "zfs", "tmpfs", "overlay"}
# EXDEV, and the EOVERFLOW of a file whose owner or group the jail does not know.
_OVERLAY_LIMIT = re.compile(
    rb"cross-device link|\bEXDEV\b|[Vv]alue too large for defined data type|\bEOVERFLOW\b"
)
_LONGEST_SIGN = 40
_MOST_NAMED = 5


@dataclass(frozen=True)
class Writes:
    """What a command is about to change, in jail paths."""

    paths: Sequence[str]
    """One that ends in a slash stands for all that is in it too."""
    foreign: Callable[[], list[str]]
    """Afterwards: those of them, or in them, that the command's writes did not reach or no longer decide."""


@dataclass(frozen=True)
class Gate:
    admit: Callable[[Writes], Access]
    """Is told before anything lands, and says what may change now."""
    is_repeatable: bool = False
    """Whether the command may run twice whatever it does, as a check may."""


class Unstaged(Exception):
    """The command changed nothing in the project, and has to be run directly. The message is for the user."""


class Staging:
    """Knows for a session whether commands can be staged."""

    def __init__(self, planner: Planner, *, has_overlays: bool) -> None:
        layout = planner.layout
        self._planner = planner
        self.works = has_overlays and all(map(_suits, (layout.workspace, layout.outputs)))
        # Two overlays of one folder would not see each other's writes.
        self.works &= not _shows_twice(layout)
        self._next_is_direct = False

    def claim(self) -> bool:
        """Whether to stage this command. One runs directly after a limit that allowed no second run."""
        direct, self._next_is_direct = self._next_is_direct, False
        return self.works and not direct

    @contextmanager
    def call(self, gate: Gate) -> Iterator["Stage"]:
        """The writes land at the end, also after a cancellation. Raises Unstaged if they cannot."""
        stage = Stage(self._planner, self._planner.layout.scratch / "stage")
        try:
            try:
                yield stage
            except JailError as error:
                if "overlay" not in str(error):
                    raise
                self.works = False
                raise Unstaged("This project takes no overlay, so commands write directly.") from None
            except BaseException:
                stage.land(gate, interrupted=True)
                raise
            stage.land(gate, interrupted=False)
            self._next_is_direct = stage.met_limit
        finally:
            remove_tree(stage.folder)


class Stage:
    """One command's overlays."""

    def __init__(self, planner: Planner, folder: Path) -> None:
        self._planner = planner
        self.folder = folder
        self._has_network = False
        self.met_limit = False
        self.failed = False
        """Whether a write of the command is missing, which it could not know."""
        self.notes: list[str] = []
        self._layers: dict[Path, Path] = {}
        self._copies: dict[Path, int] = {}
        """The change time of each file's copy."""
        self._refused: list[str] = []
        self._is_planted: Callable[[str, str], bool] = lambda upper, host: False
        self._started = 0
        self._tail = b""

    def over(
        self, plan: Plan, is_planted: Callable[[str, str], bool] | None = None, also: Sequence[Path] = ()
    ) -> Plan:
        """The plan, with an upper layer for each writable mount of the user's files, and `also` of these."""
        roots, uppers = (self._planner.workspace_mount, OUTPUTS, *also), {}
        remove_tree(self.folder)
        self.folder.mkdir()
        for mount in plan.mounts:
            if isinstance(mount, Bind) and mount.writable and within(mount.target, roots):
                uppers[mount.target] = self._layer(mount.source)
        # The file system's own clock runs a little behind the one that Python reads.
        (self.folder / "started").touch()
        self._started = (self.folder / "started").stat().st_ctime_ns
        self._is_planted, self._has_network = is_planted or self._is_planted, plan.allow_net
        return replace(plan, uppers=uppers)

    def hear(self, output: bytes) -> None:
        self.met_limit |= bool(_OVERLAY_LIMIT.search(self._tail + output))
        self._tail = (self._tail + output)[-_LONGEST_SIGN:]

    def land(self, gate: Gate, *, interrupted: bool) -> None:
        def repeat_if_harmless(reason: str) -> None:
            self.met_limit = True
            if not interrupted and (gate.is_repeatable or not self._had_other_effects()):
                raise Unstaged(f"{reason} None of the command's writes were kept, and it runs again.")

        if self.met_limit:
            repeat_if_harmless("An overlay may have been in the way.")
        # A placeholder that was left untouched has gone again.
        layers = {
            host: upper
            for host, upper in self._layers.items()
            if (
                upper.stat().st_ctime_ns != self._copies[upper]
                if upper in self._copies
                else host.exists() or any(upper.iterdir())
            )
        }
        try:
            landing = Landing(layers, self._started, self._is_planted)
        except OSError as error:
            repeat_if_harmless(f"{error.strerror}.")
            self._fail(f"None of its writes were kept: {error.strerror}. {causes.RUN_AGAIN}")
            return
        if landing.busy:
            repeat_if_harmless(f"Another program is writing {self._listed(landing.busy)}.")

        def foreign() -> list[str]:
            return [self._in_jail(host) for host in (*landing.overtaken(), *self._refused)]

        self._carry_out(landing, gate.admit(Writes([*map(self._in_jail, landing.paths)], foreign)))

    def _had_other_effects(self) -> bool:
        """The jail's /tmp and home folder are written directly."""
        private = (self._planner.layout.scratch / name for name in ("tmp", "home"))
        return self._has_network or any(holds_newer(folder, self._started) for folder in private)

    def _carry_out(self, landing: Landing, access: Access) -> None:
        """The user may have made something meanwhile that has no checkpoint, and was not yet read-only."""
        frozen = {str(self._planner.on_host(path)) for path in access.frozen}
        known = frozen.union(map(str, (*map(self._planner.on_host, access.thawed), *self._layers)))

        def may_change(host: str) -> bool:
            while host and host not in known:
                host = host.rpartition("/")[0]
            if host in frozen:
                self._refused.append(host)
            return host not in frozen

        try:
            landing.carry_out(may_change)
        except OSError as error:
            self._fail(f"Not all of its writes were kept: {error.strerror}.")
        if self._refused:
            self._fail(f"{self._listed(self._refused)} {causes.FROZEN}")
        if landing.conflicts:
            self.notes.append(
                f"Somebody else changed {self._listed(landing.conflicts)} while the command ran. "
                "That version stays, without the command's change."
            )
        if landing.holds_removals:
            self.notes.append("So nothing that it removed or moved away has gone.")
        if landing.busy:
            self._fail(f"Another program is writing {self._listed(landing.busy)}, so that was left as it is.")
        if disarmed := causes.put_right(landing.disarmed):
            self.notes.append(disarmed)
        if self.met_limit:
            self.notes.append(causes.RUN_AGAIN)

    def _fail(self, note: str) -> None:
        self.failed = True
        self.notes.append(note)

    def _layer(self, source: Path) -> Path:
        """A file cannot be overlaid, so the command gets a copy of it."""
        upper = self.folder / str(len(self._layers)) / "upper"
        upper.with_name("work").mkdir(parents=True)
        if source.is_dir():
            upper.mkdir()
            shutil.copystat(source, upper)
        else:
            shutil.copy2(source, upper)
            self._copies[upper] = upper.stat().st_ctime_ns
        self._layers[source] = upper
        return upper

    def _in_jail(self, host: str) -> str:
        layout = self._planner.layout
        roots = {f"{layout.outputs}/": OUTPUTS, f"{layout.workspace}/": WORKSPACE}
        root = next(root for root in roots if f"{host}/".startswith(root))
        return f"{roots[root]}{host[len(root) - 1 :]}"

    def _listed(self, hosts: Sequence[str]) -> str:
        names = sorted({self._in_jail(host).removeprefix(f"{WORKSPACE}/") for host in hosts})
        return ", ".join(names[:_MOST_NAMED]) + " and more" * (len(names) > _MOST_NAMED)


def _suits(folder: Path) -> bool:
    with preparing():
        if folder.stat().st_gid != os.getegid():
            return False
        holders = [
            each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)
        ]
    # Of two mounts at one place, the later one shows.
    disk = max(reversed(holders), key=lambda each: len(each.mountpoint), default=None)
    return disk is not None and disk.fstype in _LOCAL_DISKS


def _shows_twice(layout: Layout) -> bool:
    if layout.outputs.is_relative_to(layout.workspace / ".apodex"):
        return False
    return layout.outputs.is_relative_to(layout.workspace) or layout.workspace.is_relative_to(layout.outputs)
