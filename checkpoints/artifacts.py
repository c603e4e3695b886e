"""What the agent made that is too large for a checkpoint: a large file, bulk data, or dependencies.

While nobody else has changed one, the agent may write it, and a revert moves it into the store.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from checkpoints.authorship import History
from checkpoints.entries import parents
from checkpoints.markers import DEPENDENCY_CACHES
from checkpoints.repository import session_ref
from checkpoints.roots import Roots
from checkpoints.steps import Step

Move = Literal["delete", "restore", "conflict"]
# Merely using a venv fills these.
_CACHES = ("__pycache__", *DEPENDENCY_CACHES)


def reverted_folder(store: Path, session: str) -> Path:
    return store / "reverted" / session_ref(session).rpartition("/")[2]


class Artifacts:
    def __init__(self, roots: Roots, reverted: Path) -> None:
        self._roots = roots
        self._reverted = reverted

    def fingerprint(self, path: str) -> str:
        digest, top = hashlib.sha256(), str(self._roots.host(path))
        for file in _files(top):
            with suppress(OSError):
                status = os.lstat(file)
                digest.update(repr((file.removeprefix(top), status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()[:16]

    def untouched(self, fingerprints: Mapping[str, str]) -> set[str]:
        """Those that still have these fingerprints."""
        there = (p for p in fingerprints if self._is_reachable(p) and os.path.lexists(self._roots.host(p)))
        return {path for path in there if fingerprints[path] == self.fingerprint(path)}

    def moves(
        self, steps: Sequence[Step], histories: Mapping[str, History], keep: Collection[str]
    ) -> dict[str, Move]:
        """What a revert of the steps does to artifacts."""
        moves: dict[str, Move] = {}
        for path in self.untouched({path: found for step in steps for path, found in step.artifacts.items()}):
            if path in histories and not histories[path].edits[0].old:
                moves[path] = "delete"
        for path in (path for step in steps for path in self._moved_by(step)):
            gone = path in histories and histories[path].edits[0].old and not histories[path].edits[-1].new
            if gone:
                is_free = self._is_reachable(path) and not os.path.lexists(self._roots.host(path))
                moves[path] = "restore" if is_free else "conflict"
        around_kept = {each for path in keep for each in parents(path)}
        return {
            path: move
            for path, move in moves.items()
            if path not in around_kept and set(keep).isdisjoint((path, *parents(path)))
        }

    def remove(self, path: str, before: str) -> None:
        """`before` is the checkpoint at which the revert began."""
        place = self._place(before, path)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.with_suffix(".path").write_bytes(os.fsencode(path))
        _move(self._roots.host(path), place)

    def restore(self, path: str, steps: Sequence[Step]) -> None:
        host = self._roots.host(path)
        step = next(step for step in reversed(steps) if path in self._moved_by(step))
        if self._is_reachable(path) and not os.path.lexists(host):
            host.parent.mkdir(parents=True, exist_ok=True)
            _move(self._place(step.before, path), host)

    def _moved_by(self, step: Step) -> list[str]:
        notes = (self._reverted / step.before).glob("*.path")
        return [os.fsdecode(note.read_bytes()) for note in notes if os.path.lexists(note.with_suffix(""))]

    def _place(self, before: str, path: str) -> Path:
        return self._reverted / before / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    def _is_reachable(self, path: str) -> bool:
        folder = self._roots.host(path).parent
        return os.path.realpath(folder) == str(folder)


def _files(top: str) -> Iterator[str]:
    if not os.path.isdir(top) or os.path.islink(top):
        yield top
        return
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in _CACHES)
        yield from (f"{folder}/{name}" for name in sorted(names))


def discard(path: Path) -> None:
    """Also what its owner has made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for folder, names, _ in os.walk(path):
        for inner in (Path(folder, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(path)


def _move(source: Path, target: Path) -> None:
    """Between two disks it is a copy, which gets its name only when it is whole."""
    discard(target)
    mode = source.stat().st_mode
    # A folder that goes to another one has to be writable.
    source.chmod(mode | stat.S_IWUSR)
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            source.chmod(mode)
            raise
        arriving, leaving = (path.with_name(".apodex-draft-artifact") for path in (target, source))
        copy = partial(shutil.copytree, symlinks=True) if source.is_dir() else shutil.copy2
        try:
            discard(arriving)
            copy(source, arriving)
            os.sync()
            arriving.rename(target)
            discard(leaving)
            source.rename(leaving)
        finally:
            discard(arriving)
            discard(leaving)
    target.chmod(mode)
