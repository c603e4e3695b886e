"""Puts files, links and folders in place, following no link.

Every write checks that the path still holds what was expected. That makes a second run harmless, and
leaves alone whatever the user has changed since.
"""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from checkpoints.entries import Edit, TreeEntry, blob_id, is_folder
from checkpoints.scan import GROWN_SIZE_LIMIT, read_file

# Opening with O_PATH needs no right to list the folder. macOS lacks it.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class Intent(NamedTuple):
    """In host paths, because a session with other roots may be the one to finish it."""

    writes: Mapping[str, Edit]
    set_aside: Mapping[str, str]
    draft: str
    mtimes: Mapping[str, int]
    """In nanoseconds from the moment of writing, so none is positive."""


class Writer:
    def __init__(self, intent: Intent, read: Callable[[str], bytes]) -> None:
        self._intent = intent
        self._read = read
        self.changed: set[str] = set()
        self.failures: list[tuple[str, OSError]] = []

    def run(self) -> None:
        downward = sorted(self._intent.writes.items())
        upward = downward[::-1]
        self._each(self._unlock, [(path, edit) for path, edit in downward if is_folder(edit.old)])
        self._each(self._move_aside, [item for item in downward if item[0] in self._intent.set_aside])
        self._each(self._remove, [(path, edit) for path, edit in upward if _must_remove(edit)])
        try:
            self._each(self._create, [(path, edit) for path, edit in downward if edit.new])
        finally:
            # A folder that kept a passing mode would look like the user's change to the next try.
            self._each(self._set_mode, [item for item in upward if is_folder(item[1].new or item[1].old)])
            dated = [item for item in downward if item[0] in self._intent.mtimes]
            self._each(partial(self._set_mtime, time.time_ns()), dated)

    def _each(self, act: Callable[[int, Path, Edit], bool], writes: list[tuple[str, Edit]]) -> None:
        for path, edit in writes:
            try:
                with _opened(Path(path).parent) as folder:
                    if act(folder, Path(path), edit):
                        self.changed.add(path)
            except BrokenPipeError:
                raise
            except OSError as error:
                # These say that the folder has changed, by an earlier run or at the user's hand.
                if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENOTEMPTY):
                    self.failures.append((path, error))

    def _unlock(self, folder: int, path: Path, edit: Edit) -> bool:
        if (found := _observe(folder, path.name)) and is_folder(found) and ~found.mode & stat.S_IRWXU:
            _chmod_folder(folder, path.name, found.mode | stat.S_IRWXU)
        return False

    def _move_aside(self, folder: int, path: Path, edit: Edit) -> bool:
        name = Path(self._intent.set_aside[str(path)]).name
        if _status(folder, name) is None:
            os.rename(path.name, name, src_dir_fd=folder, dst_dir_fd=folder)
        return False

    def _remove(self, folder: int, path: Path, edit: Edit) -> bool:
        if is_folder(edit.old):
            os.rmdir(path.name, dir_fd=folder)
        elif _observe(folder, path.name) == edit.old:
            os.unlink(path.name, dir_fd=folder)
        else:
            return False
        return True

    def _create(self, folder: int, path: Path, edit: Edit) -> bool:
        assert edit.new
        if is_folder(edit.new):
            if _status(folder, path.name):
                return False
            os.mkdir(path.name, 0o700, dir_fd=folder)
            _give_back(folder, path.name, os.fstat(folder))
            return True
        draft = self._intent.draft
        try:
            _discard(folder, draft)
            self._write_draft(folder, path.name, edit.new)
            if _observe(folder, path.name) != (None if _must_remove(edit) else edit.old):
                return False
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            return True
        finally:
            _discard(folder, draft)

    def _write_draft(self, folder: int, name: str, entry: TreeEntry) -> None:
        draft, content = self._intent.draft, self._read(entry.blob)
        owner = _status(folder, name) or os.fstat(folder)
        if entry.kind == "link":
            os.symlink(content, draft, dir_fd=folder)
            _give_back(folder, draft, owner)
            return
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as stream:
            stream.write(content)
            stream.flush()
            _give_back(folder, draft, owner)
            if stat.S_ISREG(owner.st_mode):
                _copy_xattrs(folder, name, stream.fileno())
            os.fchmod(stream.fileno(), entry.mode)

    def _set_mtime(self, now: int, folder: int, path: Path, edit: Edit) -> bool:
        if str(path) in self.changed or _observe(folder, path.name) == edit.new:
            mtime = self._intent.mtimes[str(path)]
            times = (now, now + mtime)
            # Some file systems let nobody set a time, and the contents are back all the same.
            with suppress(OSError):
                os.utime(path.name, ns=times, dir_fd=folder, follow_symlinks=False)
        return False

    def _set_mode(self, folder: int, path: Path, edit: Edit) -> bool:
        wanted, found = edit.new or edit.old, _observe(folder, path.name)
        if not wanted or not is_folder(wanted) or not is_folder(found):
            return False
        if found != wanted:
            _chmod_folder(folder, path.name, wanted.mode)
        return edit.new is not None


def _must_remove(edit: Edit) -> bool:
    """A rename replaces a file or a link, but neither replaces a folder nor puts one in a file's place."""
    return edit.old is not None and (edit.new is None or is_folder(edit.old) != is_folder(edit.new))


@contextmanager
def _opened(folder: Path, *, create: bool = False) -> Iterator[int]:
    """Opens a folder one name at a time, so that no link on the way is followed."""
    descriptor = os.open("/", _FOLDER)
    try:
        for name in folder.parts[1:]:
            if create and _status(descriptor, name) is None:
                os.mkdir(name, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def make_root(root: Path) -> None:
    with _opened(root, create=True):
        pass


def _status(folder: int, name: str) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.lstat(name, dir_fd=folder)
    return None


def _observe(folder: int, name: str) -> TreeEntry | None:
    if (status := _status(folder, name)) is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return TreeEntry("folder", stat.S_IMODE(status.st_mode))
    if stat.S_ISLNK(status.st_mode):
        return TreeEntry("link", 0, blob_id(os.readlink(os.fsencode(name), dir_fd=folder)))
    if stat.S_ISREG(status.st_mode) and status.st_size <= GROWN_SIZE_LIMIT:
        return TreeEntry("file", stat.S_IMODE(status.st_mode), blob_id(read_file(name, folder)))
    return TreeEntry("special")


def _chmod_folder(folder: int, name: str, mode: int) -> None:
    descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
    try:
        os.fchmod(descriptor, mode)
    finally:
        os.close(descriptor)


def _give_back(folder: int, name: str, owner: os.stat_result) -> None:
    """Keeps a revert by root from taking over a user's files. Others may lack the right, and need none."""
    with suppress(OSError):
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)


def _copy_xattrs(folder: int, name: str, target: int) -> None:
    """Extended attributes, ACLs among them. Capabilities were granted to other contents, and stay behind."""
    if sys.platform == "linux":
        source = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            with _unless_refused():
                for attribute in set(os.listxattr(source)) - {"security.capability"}:
                    with _unless_refused():
                        os.setxattr(target, attribute, os.getxattr(source, attribute))
        finally:
            os.close(source)


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EPERM, errno.EACCES, errno.ENODATA, errno.EINVAL):
            raise


def _discard(folder: int, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
