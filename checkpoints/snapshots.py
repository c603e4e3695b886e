"""Turns a scan into a commit on the session's ref."""

import os
import posixpath
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from checkpoints.entries import TreeEntry, TreeItem, parents, to_tree
from checkpoints.errors import CheckpointError
from checkpoints.importer import importing
from checkpoints.index import Index, IndexFile, Row
from checkpoints.markers import DEPENDENCY_CACHES
from checkpoints.repository import EMPTY_TREE, Repository, session_ref
from checkpoints.roots import Roots
from checkpoints.scan import Scan

RESERVE = 256 << 20
"""Room for the snapshot that closes a step, and for a revert."""
_INDEX_BYTES_PER_PATH = 400
_UNSAVED_STAMPS = 50
_MOST_PARTIAL = 200


@dataclass(frozen=True)
class Snapshot:
    id: str
    frozen: tuple[str, ...]
    """Not captured, so the jail must keep them read-only."""
    thawed: tuple[str, ...]
    """Caches and source inside frozen folders, which may stay writable."""
    caches: tuple[str, ...]
    """Folders that are writable, although they are not captured."""
    linked: tuple[str, ...]
    """The files with more than one name, as of the last whole scan."""
    is_shared: bool
    """Whether that scan met something that the user may write, and that belongs to another group."""


class Recorder:
    def __init__(self, repository: Repository, store: Path, session: str, roots: Roots) -> None:
        self._repository = repository
        self._store = store
        self._roots = roots
        self._file = IndexFile(store / "index")
        self._ref = session_ref(session)
        self._latest: Snapshot | None = None

    def record(self, message: str) -> Index:
        return self._record(message, reserve=False)[0]

    def snapshot(self, message: str, *, reserve: bool, only: Collection[str] | None = None) -> Snapshot:
        return self._record(message, reserve=reserve, only=only)[1]

    def _partial_scan(self, saved: Index | None, only: Collection[str]) -> Scan | None:
        """None where more could come of it than new rows: what to freeze is chosen from the whole."""
        latest = self._latest
        if not (saved and latest and saved.commit.id == latest.id) or len(only) > _MOST_PARTIAL:
            return None
        named = {path: self._roots.canonical(posixpath.normpath(path)) for path in only}
        frozen = set(latest.frozen)
        around = {parent for path in frozen for parent in parents(path)}
        if any(path in around or not frozen.isdisjoint((path, *parents(path))) for path in named.values()):
            return None
        wanted = [name + "/" * path.endswith("/") for path, name in named.items()]
        scan = Scan(self._roots, self._store, saved.rows, wanted)
        return None if scan.is_in_doubt or scan.frozen or not scan.caches <= set(latest.caches) else scan

    def _described(self, commit: str, scan: Scan) -> Snapshot:
        inside = (
            f"{path}/{cache}"
            for path, kind in scan.frozen.items()
            if kind == "dependencies"
            for cache in DEPENDENCY_CACHES
        )
        thawed = [
            path for path in inside if os.path.isdir(host := self._roots.host(path)) and not host.is_symlink()
        ]
        return Snapshot(
            commit,
            self._with_aliases(scan.frozen),
            self._with_aliases([*thawed, *scan.thawed]),
            tuple(sorted([*thawed, *scan.caches])),
            tuple(scan.linked),
            scan.is_shared,
        )

    def _record(
        self, message: str, *, reserve: bool, only: Collection[str] | None = None
    ) -> tuple[Index, Snapshot]:
        saved = self._file.load()
        last = saved or self._rebuild()
        previous = last.rows if last else {}
        partial = None if only is None else self._partial_scan(saved, only)
        scan = partial or Scan(self._roots, self._store, previous)
        if reserve:
            self._require_room(scan.unread_bytes() + RESERVE + _INDEX_BYTES_PER_PATH * len(previous))
        with importing(self._repository.git) as importer:
            scan.read(importer.blob)
            gone = scan.gone()
            changed = [
                path
                for path, row in scan.updates.items()
                if path not in previous or previous[path][:3] != row[:3]
            ]
            if last and last.ref == self._ref and not gone and not changed:
                head = commit = last.commit
            else:
                parent = self._repository.head(self._ref)
                commit = importer.commit(
                    self._ref,
                    message,
                    parent=parent,
                    base=last.commit if last else None,
                    remove=(_item(path, previous).name for path in (*gone, *changed) if path in previous),
                    add=(_item(path, scan.updates) for path in changed),
                )
                # The index may be another session's, so only now is it known whether anything changed.
                head = parent if parent and parent.tree == commit.tree else commit
        if head != commit:
            self._repository.git.run("update-ref", self._ref, head.id)
        rows = previous | scan.updates if gone or scan.updates else previous
        for path in gone:
            del rows[path]
        index = Index(self._ref, head, rows)
        # Reading a few files again costs another process less than saving their new stamps costs this one.
        if (
            saved
            and saved.ref == self._ref
            and (partial or saved.commit == head)
            and len(scan.updates) < _UNSAVED_STAMPS
        ):
            self._file.remember(index)
        else:
            self._file.save(index)
        known = self._latest if partial else None
        self._latest = replace(known, id=head.id) if known else self._described(head.id, scan)
        return index, self._latest

    def _require_room(self, needed: int) -> None:
        if (free := shutil.disk_usage(self._store).free) < needed:
            raise CheckpointError(
                f"Nothing was changed, because it could not be undone: checkpoints need {needed >> 20} MiB "
                f"on the disk that holds {self._store}, which has {free >> 20} MiB free. "
                "Free some space and try again."
            )

    def _with_aliases(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(alias for path in paths for alias in self._roots.aliases(path)))

    def _rebuild(self) -> Index | None:
        if (head := self._repository.head(self._ref)) is None:
            return None
        edits = self._repository.difference(EMPTY_TREE, head.id)
        return Index(self._ref, head, {path: (*new, None) for path, (_, new) in edits.items() if new})


def _item(path: str, rows: Mapping[str, Row]) -> TreeItem:
    return to_tree(path, TreeEntry(*rows[path][:3]))
