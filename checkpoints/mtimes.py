"""Dates the files that a revert restores, so that a build tool takes no stale output for a fresh one.

A checkpoint holds no times, and the old ones would not do: a source must be newer than what was built since.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from checkpoints.entries import Edit
from checkpoints.index import Index
from checkpoints.roots import Roots
from checkpoints.scan import read_file

_SECOND = 10**9
_MICROSECOND = 1000


def choose_mtimes(writes: Mapping[str, Edit], roots: Roots, now: Index) -> dict[str, int]:
    """In nanoseconds. One that is not positive counts back from the moment of writing."""
    restored = [path for path, edit in writes.items() if edit.new and edit.new.kind == "file"]
    written = {path: _mtime(roots, path) for path in restored}
    # A build writes an output after its sources. In the reverse order, each output is older than they are.
    order = sorted(restored, key=lambda path: (written[path] is None, written[path]))
    mtimes = {path: -rank * _MICROSECOND for rank, path in enumerate(order)}
    ignores = _IgnoreRules(roots)
    if outputs := [path for path in restored if ignores.match(path)]:
        # Its source may be one that the revert leaves alone, so an output becomes older than all of those.
        others = {
            path: mtime
            for path, row in now.rows.items()
            if row[0] in ("file", "build") and path not in writes and (mtime := _mtime(roots, path))
        }
        built = (path for path in sorted(others, key=others.__getitem__, reverse=True) if ignores.match(path))
        last_build = others.get(next(built, ""), 0)
        oldest = min(others.values(), default=0)
        for path in outputs:
            # What was built later and stays may have been built from this file.
            if oldest > 2 * _SECOND and last_build <= (written[path] or last_build):
                mtimes[path] += oldest - _SECOND
    return mtimes


def _mtime(roots: Roots, path: str) -> int | None:
    _, root, rest = path.split("/", 2)
    with suppress(OSError):
        return os.lstat(f"{roots.folders[f'/{root}']}/{rest}").st_mtime_ns
    return None


class _IgnoreRules:
    """The workspace's `.gitignore` files, each read once."""

    def __init__(self, roots: Roots) -> None:
        self._rules = cache(lambda folder: _read_rules(roots.host(folder) / ".gitignore"))

    def match(self, path: str) -> bool:
        folder = path
        while (folder := folder.rpartition("/")[0]).startswith("/workspace"):
            if (verdict := self._rules(folder).check_file(path[len(folder) + 1 :]).include) is not None:
                return verdict
        return False


def _read_rules(file: Path) -> GitIgnoreSpec:
    with suppress(OSError, ValueError):
        return GitIgnoreSpec.from_lines(os.fsdecode(read_file(str(file)) or b"").splitlines())
    return GitIgnoreSpec.from_lines([])
