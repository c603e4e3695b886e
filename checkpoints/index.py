"""The stat cache: the workspace's latest snapshot, with what each file looked like when it was read.

All sessions share it, so a new one reads only what has changed. It can be deleted at any time, and must
be before the session that wrote it is dropped: it names only objects that this session holds.
"""

import marshal
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from checkpoints.durable import write_atomically
from checkpoints.entries import Kind, TreeEntry
from checkpoints.importer import Commit

Stamp = tuple[int, ...]
# An Entry's fields and a stamp, as a bare tuple, because there is one for every file in the workspace.
Row = tuple[Kind, int, str, Stamp | None]


@dataclass(frozen=True)
class Index:
    ref: str
    commit: Commit
    rows: dict[str, Row]

    def entry(self, path: str) -> TreeEntry | None:
        row = self.rows.get(path)
        return TreeEntry(*row[:3]) if row else None


def stamp(status: os.stat_result) -> Stamp:
    return (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode)


class IndexFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._loaded: tuple[Stamp, Index] | None = None

    def load(self) -> Index | None:
        with suppress(FileNotFoundError, EOFError, ValueError, TypeError):
            current = stamp(self._file.stat())
            if self._loaded is None or self._loaded[0] != current:
                ref, commit, rows = marshal.loads(self._file.read_bytes())
                self._loaded = current, Index(ref, Commit(*commit), rows)
            return self._loaded[1]
        return None

    def save(self, index: Index) -> None:
        # Later versions look every object up in a table of shared ones, which takes longer than the writing.
        content = marshal.dumps((index.ref, tuple(index.commit), index.rows), 2)
        write_atomically(self._file, content, durable=False)
        self.remember(index)

    def remember(self, index: Index) -> None:
        """Stands in for the file until that changes."""
        self._loaded = stamp(self._file.stat()), index
