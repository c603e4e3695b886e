"""Carries what a command wrote in an overlay's upper folder over to the host folder beneath it.

Nothing that somebody else changed while the command ran is replaced or removed, and no symlink is followed.
"""

import errno
import fcntl
import filecmp
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sandbox.files import DRAFT_PREFIX
from sandbox.planted import disarmed_name

_OVERLAY_XATTR = "user.overlay."


class _Staged(NamedTuple):
    upper: str
    host: str
    is_new: bool = False
    """Whether it is inside a folder that is made anew, so that nothing on the host is its predecessor."""
    is_opaque: bool = False
    """Whether a folder above it was removed and made again, and so shows nothing of the host's."""


class Landing:
    """It compares at once, and changes the host only in `carry_out`."""

    def __init__(
        self, layers: Mapping[Path, Path], started: int, is_planted: Callable[[str, str], bool]
    ) -> None:
        """`layers` gives each host path's upper one. `started` is in nanoseconds, as a file's time is."""
        self._started = started
        self._is_planted = is_planted
        self._in_the_way: list[str] = []
        self._folders: list[tuple[_Staged, os.stat_result]] = []
        self._files: list[_Staged] = []
        self._removals: list[str] = []
        self._closed: dict[str, int] = {}
        """The modes of the host's folders that have to be opened for a moment."""
        self._modes: dict[str, int] = {}
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        """What each file that is to change must still look like."""
        self._written: set[str] = set()
        self.holds_removals = False
        self.paths: list[str] = []
        """The host paths that will change. One that ends in a slash stands for all that is in it too."""
        self.conflicts: list[str] = []
        """Somebody else changed these meanwhile, so they stay as they are."""
        self.busy: list[str] = []
        """Another program has these open for writing, and would go on writing to a file that is gone."""
        self.disarmed: list[Path] = []
        pending = [_Staged(str(upper), str(host)) for host, upper in layers.items()]
        while pending:
            pending += self._compare(pending.pop())

    def carry_out(self, may_change: Callable[[str], bool]) -> None:
        """What is merely removed goes last, so that an error cannot lose a file that was being moved."""
        folders = [(staged, status) for staged, status in self._folders if may_change(staged.host)]
        try:
            for host, mode in self._closed.items():
                os.chmod(host, mode | stat.S_IRWXU)
            for host in filter(may_change, self._in_the_way):
                self._remove(host)
            for staged, _ in folders:
                if staged.is_new:
                    os.makedirs(staged.host, 0o700)
                    _strip(staged.upper)
                    shutil.copystat(staged.upper, staged.host)
            for staged in self._files:
                if may_change(staged.host) and self._is_as_expected(staged.host):
                    self._replace(staged)
            # Where a file could not land, it may have been moved from one of these.
            self.holds_removals = bool(self._removals) and not self._written.isdisjoint(self.conflicts)
            for host in () if self.holds_removals else filter(may_change, self._removals):
                self._remove(host)
        finally:
            modes = self._closed | {host: mode for host, mode in self._modes.items() if may_change(host)}
            for host in sorted(modes, reverse=True):
                with suppress(OSError):
                    if stat.S_ISDIR(mode := os.lstat(host).st_mode) and stat.S_IMODE(mode) != modes[host]:
                        os.chmod(host, modes[host])
        for staged, status in folders:
            with suppress(OSError):
                if staged.is_new or status.st_mtime_ns > os.lstat(staged.host).st_mtime_ns:
                    os.utime(staged.host, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)

    def overtaken(self) -> list[str]:
        """The files among `paths` that somebody else has written since they were compared, or have landed."""
        return [host for host, stamp in self._stamps.items() if _stamp(_status(host)) != stamp]

    def _is_as_expected(self, host: str) -> bool:
        if _stamp(_status(host)) == self._stamps.setdefault(host, None):
            return True
        self.conflicts.append(host)
        return False

    def _replace(self, staged: _Staged) -> None:
        """A rename can take milliseconds, so the old file keeps a name in case it is saved to meanwhile."""
        expected, spare = self._stamps[staged.host], _draft_beside(staged.host)
        if expected:
            with suppress(OSError):
                os.link(staged.host, spare, follow_symlinks=False)
        try:
            _put(staged)
            if (
                expected
                and os.path.lexists(spare)
                and (_is_being_written(spare) or _stamp(_status(spare)) != expected)
            ):
                os.rename(spare, staged.host)
                self.conflicts.append(staged.host)
                self._stamps[staged.host] = None
            else:
                self._stamps[staged.host] = _stamp(_status(staged.host))
        finally:
            if expected:
                Path(spare).unlink(missing_ok=True)

    def _remove(self, host: str) -> None:
        try:
            if host not in self._stamps:
                os.rmdir(host)
            elif self._is_as_expected(host):
                os.unlink(host)
                self._stamps[host] = None
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise

    def _compare(self, staged: _Staged) -> list[_Staged]:
        """Returns what is inside it."""
        new = os.lstat(staged.upper)
        if self._is_planted(staged.upper, staged.host):
            self.disarmed.append(Path(staged.host))
            staged = staged._replace(host=str(disarmed_name(Path(staged.host))))
        old = None if staged.is_new else _status(staged.host)
        is_folder, was_folder = stat.S_ISDIR(new.st_mode), bool(old and stat.S_ISDIR(old.st_mode))
        name = staged.host + "/" * (is_folder != was_folder)
        if stat.S_ISCHR(new.st_mode):
            # A whiteout.
            if old and self._clear(staged.host, self._removals):
                self.paths.append(name)
            return []
        if old and is_folder != was_folder and not self._clear(staged.host, self._in_the_way, whole=True):
            return []
        if is_folder:
            return self._enter(staged, new, old if was_folder else None)
        if old and not was_folder and _is_same(staged, old, new):
            return []
        self._written.add(staged.host)
        if old and not was_folder and not self._may_replace(staged.host, old):
            return []
        self._files.append(staged)
        self.paths += [] if staged.is_new else [name]
        return []

    def _enter(self, staged: _Staged, new: os.stat_result, old: os.stat_result | None) -> list[_Staged]:
        os.chmod(staged.upper, new.st_mode | stat.S_IRWXU)
        names = os.listdir(staged.upper)
        marks = _xattrs(staged.upper)
        is_opaque = staged.is_opaque or marks.get(f"{_OVERLAY_XATTR}opaque") == b"y"
        if not old and f"{_OVERLAY_XATTR}origin" in marks:
            # It was copied up, so somebody else has removed it since.
            self.conflicts.append(staged.host)
            return []
        self._folders.append((staged._replace(is_new=not old), new))
        if not old:
            self._modes[staged.host] = stat.S_IMODE(new.st_mode)
            self.paths += [] if staged.is_new else [f"{staged.host}/"]
        else:
            self._open(staged.host, old)
            if old.st_mode != new.st_mode and self._may_replace(staged.host, old):
                self._modes[staged.host] = stat.S_IMODE(new.st_mode)
                self.paths.append(staged.host)
            for name in set(os.listdir(staged.host)).difference(names) if is_opaque else ():
                if self._clear(host := f"{staged.host}/{name}", self._removals):
                    self.paths.append(f"{host}/")
        return [
            _Staged(f"{staged.upper}/{name}", f"{staged.host}/{name}", not old, is_opaque) for name in names
        ]

    def _clear(self, top: str, removals: list[str], *, whole: bool = False) -> bool:
        """Plans the removal of all that nobody else has touched, and returns whether there is any.

        If it has to go `whole`, that is all or nothing.
        """
        found, pending, complete = [], [top], True
        while pending:
            if not (status := _status(host := pending.pop())):
                continue
            if not self._may_replace(host, status):
                complete = False
                continue
            found.append(host)
            if stat.S_ISDIR(status.st_mode):
                self._open(host, status)
                pending += [f"{host}/{name}" for name in os.listdir(host)]
        if whole and not complete:
            for host in found:
                self._stamps.pop(host, None)
            return False
        removals += reversed(found)
        return bool(found)

    def _may_replace(self, host: str, status: os.stat_result) -> bool:
        """A folder that has changed may have been moved here, so all that is in it stays."""
        if stat.S_ISREG(status.st_mode) and _is_being_written(host):
            self.busy.append(host)
        elif self._started < status.st_ctime_ns <= time.time_ns():
            self.conflicts.append(host)
        else:
            if stamp := _stamp(status):
                self._stamps[host] = stamp
            return True
        return False

    def _open(self, folder: str, status: os.stat_result) -> None:
        if ~status.st_mode & stat.S_IRWXU and status.st_uid == os.geteuid():
            self._closed[folder] = stat.S_IMODE(status.st_mode)


def _status(path: str) -> os.stat_result | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.lstat(path)
    return None


def _draft_beside(path: str) -> str:
    return f"{os.path.dirname(path)}/{DRAFT_PREFIX}{os.urandom(4).hex()}"


def _stamp(status: os.stat_result | None) -> tuple[int, ...] | None:
    """Of what is no folder. It has no change time, which also moves when another name of the file lands."""
    if not status or stat.S_ISDIR(status.st_mode):
        return None
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns


def _is_same(staged: _Staged, old: os.stat_result, new: os.stat_result) -> bool:
    """A file is copied up as soon as it is opened for writing."""
    alike = (old.st_mode, old.st_size, old.st_mtime_ns) == (new.st_mode, new.st_size, new.st_mtime_ns)
    if not (alike and stat.S_ISREG(new.st_mode) and new.st_nlink == 1):
        return False
    with suppress(PermissionError):
        own = {name: value for name, value in _xattrs(staged.upper).items() if _OVERLAY_XATTR not in name}
        filecmp.clear_cache()
        return own == _xattrs(staged.host) and filecmp.cmp(staged.upper, staged.host, shallow=False)
    return False


def _is_being_written(path: str) -> bool:
    """The kernel grants no read lease on such a file."""
    if sys.platform != "linux":
        return False
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            # A writer that comes just now breaks the lease with a signal, and the usual one would be fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False


def _xattrs(path: str) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    names = os.listxattr(path, follow_symlinks=False)
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}


def _strip(upper: str) -> None:
    """Takes off the overlay's own attributes, and leaves it readable."""
    if sys.platform == "linux" and not os.path.islink(upper):
        os.chmod(upper, os.lstat(upper).st_mode | stat.S_IRUSR | stat.S_IWUSR)
        for name in os.listxattr(upper):
            if name.startswith(_OVERLAY_XATTR):
                os.removexattr(upper, name)


def _put(staged: _Staged) -> None:
    mode = os.lstat(staged.upper).st_mode
    _strip(staged.upper)
    if not stat.S_ISLNK(mode):
        os.chmod(staged.upper, mode)
    try:
        os.rename(staged.upper, staged.host)
    except FileNotFoundError:
        # A worker's assigned file may be the first in its folder.
        os.makedirs(os.path.dirname(staged.host))
        _put(staged)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            _copy(staged, mode)


def _copy(staged: _Staged, mode: int) -> None:
    """To another disk, where it gets its name only when it is whole."""
    draft = Path(_draft_beside(staged.host))
    _strip(staged.upper)
    try:
        shutil.copy2(staged.upper, draft, follow_symlinks=False)
        if stat.S_ISREG(mode):
            draft.chmod(mode)
        draft.rename(staged.host)
    finally:
        draft.unlink(missing_ok=True)
