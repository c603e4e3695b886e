"""Walks the roots, following no link, and then reads the files that may have changed."""

import os
import stat
import time
from collections.abc import Callable, Collection, Mapping, Set
from functools import cached_property
from itertools import chain
from pathlib import Path

from checkpoints import bulk
from checkpoints.entries import EMPTY_BLOB, FROZEN, Kind, blob_id, parents
from checkpoints.errors import CheckpointError
from checkpoints.index import Row, Stamp, stamp
from checkpoints.markers import is_ignored, marked_kind
from checkpoints.roots import Roots

SIZE_LIMIT = 32 << 20
# A captured file stays captured as it grows. Past this, a revert sets it aside to restore what it was.
GROWN_SIZE_LIMIT = 256 << 20

_SECOND = 10**9
_SIZE = 2
_SHARED = stat.S_IWGRP | stat.S_IWOTH


class Scan:
    """Finds how the roots differ from the previous rows. The walk happens at once, and `read` finishes."""

    def __init__(
        self, roots: Roots, store: Path, previous: Mapping[str, Row], only: Collection[str] | None = None
    ) -> None:
        """With `only`, as in a step's paths, it looks at nothing else but the folders above them."""
        self._roots = roots
        self._store = str(store)
        self._hosts = {root: str(folder) for root, folder in roots.folders.items()}
        self._elsewhere = {str(roots.private), *self._hosts.values()}
        self._previous = previous
        self._started = time.time_ns()
        self._unchanged: list[str] = []
        self._unread: dict[str, Stamp] = {}
        self.updates: dict[str, Row] = {}
        self.frozen: dict[str, Kind] = {}
        self.caches: set[str] = set()
        self.linked: list[str] = []
        self.is_shared = False
        self.is_in_doubt = False
        """Whether a path of `only` may be another's name, by a link or on a disk that ignores case."""
        self._trees = {path[:-1] for path in only or () if path.endswith("/")}
        self._ways = None if only is None else _ways_to(only)
        if not (workspace := roots.folders["/workspace"]).is_dir():
            raise CheckpointError(f"The workspace {workspace} is gone. Put it back and try again.")
        for root, folder in self._hosts.items():
            if os.path.realpath(folder) != folder:
                self._skip(root, "unreadable")
            elif roots.canonical(root) == root:
                self._walk(root)
        self.thawed = self._leave_out_bulk()

    def unread_bytes(self) -> int:
        return sum(seen[_SIZE] for seen in self._unread.values())

    def read(self, save: Callable[[bytes], None]) -> None:
        for path, seen in self._unread.items():
            mode, host = seen[-1], self._host(path)
            try:
                content = os.readlink(os.fsencode(host)) if stat.S_ISLNK(mode) else read_file(host)
            except OSError as error:
                self._failed(path, error)
                continue
            blob, known = blob_id(content), self._previous.get(path)
            if not known or known[2] != blob:
                save(content)
            trusted = seen if self._has_settled(seen) else None
            self._note(
                path,
                ("link", 0, blob, trusted)
                if stat.S_ISLNK(mode)
                else ("file", stat.S_IMODE(mode), blob, trusted),
            )

    def gone(self) -> set[str]:
        if self._ways is not None:
            return self._sought(self._ways).difference(self._unchanged, self.updates)
        if len(self._unchanged) + sum(path in self._previous for path in self.updates) == len(self._previous):
            return set()
        return set(self._previous).difference(self._unchanged, self.updates)

    def _sought(self, ways: Mapping[str, Set[str]]) -> set[str]:
        """The previous rows that a partial scan would have found again."""
        named = {f"{folder}/{name}" for folder, names in ways.items() for name in names}
        named = {path for path in named if path in self._previous}
        unchanged = set(self._unchanged)
        folders = {path for path in named if self._previous[path][0] == "folder"}
        still = unchanged | {path for path, row in self.updates.items() if row[0] == "folder"}
        emptied = tuple(f"{path}/" for path in folders if path in self._trees or path not in still)
        return named.union(path for path in (self._previous if emptied else ()) if path.startswith(emptied))

    def _walk(self, root: str) -> None:
        # The inner loop runs for every file, and is most of what a whole scan costs.
        previous, unchanged = self._previous.get, self._unchanged.append
        user, group = os.geteuid(), os.getegid()
        pending = [(root, self._hosts[root], 0, self._ways)]
        while pending:
            path, folder, mode, ways = pending.pop()
            ways = None if path in self._trees else ways
            try:
                names, children = _list(folder, None if ways is None else ways.get(path, ()))
            except OSError as error:
                self._failed(path, error)
                continue
            if ways is not None:
                self.is_in_doubt |= not children.keys() <= set(names)
                self.is_in_doubt |= any(stat.S_ISLNK(status.st_mode) for status in children.values())
            if path != root:
                kind = marked_kind(folder, names, self._roots.folders[root])
                if kind and not self._held_files(path):
                    self._skip(path, kind)
                    continue
                self._note(path, ("folder", mode, EMPTY_BLOB, None))
            for name, status in children.items():
                child, seen = f"{path}/{name}", stamp(status)
                known = previous(child)
                if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                    self.linked.append(child)
                if status.st_gid != group and (status.st_uid == user or status.st_mode & _SHARED):
                    self.is_shared = True
                if known and known[3] == seen:
                    unchanged(child)
                elif (host := f"{folder}/{name}") in self._elsewhere:
                    continue
                elif name.lower() == ".git" or host == self._store:
                    self._skip(child, "repository")
                elif stat.S_ISDIR(status.st_mode):
                    pending.append((child, host, stat.S_IMODE(status.st_mode), ways))
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    self._unread[child] = seen
                else:
                    self._skip(child, "special")

    def _leave_out_bulk(self) -> tuple[str, ...]:
        data = {}
        for path, seen in self._unread.items():
            size, kind = seen[_SIZE], known[0] if (known := self._previous.get(path)) else None
            oversized = size > (GROWN_SIZE_LIMIT if kind == "file" else SIZE_LIMIT)
            if oversized or (kind != "file" and size >= bulk.SMALL_FILE and not bulk.is_source(path, size)):
                data[path] = bulk.DataFile(path, size, oversized, kind == "bulk")
        unchanged = (path for path in self._unchanged if self._previous[path][0] == "file")
        others = (path for path in chain(unchanged, self._unread) if path not in data)
        chosen = bulk.choose_bulk(list(data.values()), others, self._is_ignored)
        for path in chosen.files:
            del self._unread[path]
            self._note(path, ("oversized" if data[path].oversized else "bulk", 0, EMPTY_BLOB, None))
        self.frozen.update(dict.fromkeys(chosen.frozen, "bulk"))
        return chosen.thawed

    def _is_ignored(self, folder: str) -> bool:
        return is_ignored(Path(self._host(folder)), self._roots.folders["/" + folder.split("/")[1]])

    def _host(self, path: str) -> str:
        end = path.index("/", 1)
        return self._hosts[path[:end]] + path[end:]

    def _has_settled(self, seen: Stamp) -> bool:
        """Whether another write would change the file's times. Within one tick of the clock it would not."""
        changed, modified, *_ = seen
        tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
        return max(changed, modified) < self._started - tick

    def _held_files(self, path: str) -> bool:
        """A marker can be planted, so it counts for nothing in a folder whose contents were captured."""
        known = self._previous.get(path)
        return known is not None and known[0] == "folder" and path in self._occupied

    @cached_property
    def _occupied(self) -> set[str]:
        return {path.rpartition("/")[0] for path in self._previous}

    def _failed(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self._skip(path, "unreadable")

    def _skip(self, path: str, kind: Kind) -> None:
        self._note(path, (kind, 0, EMPTY_BLOB, None))
        if kind in FROZEN:
            self.frozen[path] = kind
        elif kind == "build" and not path.endswith("/__pycache__"):
            self.caches.add(path)

    def _note(self, path: str, row: Row) -> None:
        if self._previous.get(path) == row:
            self._unchanged.append(path)
        else:
            self.updates[path] = row


def read_file(path: str, folder: int | None = None) -> bytes:
    # The flags matter when a link or a pipe has just taken the file's place.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb", 0) as stream:
        return stream.readall()


def _ways_to(paths: Collection[str]) -> dict[str, set[str]]:
    """For each folder above the paths, the names in it that lead to them."""
    ways: dict[str, set[str]] = {}
    for path in (each.removesuffix("/") for each in paths):
        for step in (path, *parents(path))[:-1]:
            folder, _, name = step.rpartition("/")
            ways.setdefault(folder, set()).add(name)
    return ways


def _list(folder: str, wanted: Collection[str] | None) -> tuple[list[str], dict[str, os.stat_result]]:
    """All names, and the status of those that are wanted."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    children = {}
    try:
        names = os.listdir(descriptor)
        for name in names if wanted is None else wanted:
            try:
                children[name] = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
    finally:
        os.close(descriptor)
    return names, children
