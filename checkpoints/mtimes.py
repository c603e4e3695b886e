"""Dates the files that a revert restores, so that a build tool takes no stale output for a fresh one.

A checkpoint holds no times, and the old ones would not do: a source must be newer than what was built since.
Nor is a file made older than those that stay, or `make` would overwrite one that the user keeps by hand.
"""

import os
from collections.abc import Mapping
from contextlib import suppress

from checkpoints.entries import Edit
from checkpoints.roots import Roots

_MICROSECOND = 1000


def choose_mtimes(writes: Mapping[str, Edit], roots: Roots) -> dict[str, int]:
    """In nanoseconds, counted back from the moment of writing."""
    restored = [path for path, edit in writes.items() if edit.new and edit.new.kind == "file"]
    written = {path: _mtime(roots, path) for path in restored}
    # A build writes an output after its sources. In the reverse order, each output is older than they are.
    order = sorted(restored, key=lambda path: (written[path] is None, written[path]))
    return {path: -rank * _MICROSECOND for rank, path in enumerate(order)}


def _mtime(roots: Roots, path: str) -> int | None:
    _, root, rest = path.split("/", 2)
    with suppress(OSError):
        return os.lstat(f"{roots.folders[f'/{root}']}/{rest}").st_mtime_ns
    return None
