"""Carries out a revert. It is written down first, so that whoever next takes the lock can finish it."""

import json
import os
import stat
from collections.abc import Callable
from pathlib import Path

from checkpoints.durable import write_atomically
from checkpoints.entries import Edit, TreeEntry, is_folder, parents
from checkpoints.errors import CheckpointError, explain
from checkpoints.index import Index
from checkpoints.mtimes import choose_mtimes
from checkpoints.plan import RevertPlan
from checkpoints.repository import Repository
from checkpoints.roots import Roots
from checkpoints.writer import Intent, Writer, make_root


class Journal:
    def __init__(self, file: Path, repository: Repository) -> None:
        self._file = file
        self._repository = repository

    def revert(self, plan: RevertPlan, roots: Roots, now: Index) -> tuple[str, ...]:
        """Returns the paths that it changed."""
        writes = dict(plan.writes)
        for path, edit in plan.writes.items():
            parent, *_ = above = list(parents(path))
            if edit.new and not (root := roots.host(above[-1])).exists():
                make_root(root)
            # A read-only folder has to be opened for the write and closed again.
            if (folder := now.entry(parent)) and is_folder(folder) and ~folder.mode & stat.S_IRWXU:
                writes.setdefault(parent, Edit(folder, folder))
        hosts = {path: str(roots.host(path)) for path in (*writes, *plan.set_aside.values())}
        intent = Intent(
            {hosts[path]: edit for path, edit in writes.items()},
            {hosts[path]: hosts[name] for path, name in plan.set_aside.items()},
            f".apodex-draft-{os.urandom(8).hex()}",
            {hosts[path]: mtime for path, mtime in choose_mtimes(plan.writes, roots).items()},
        )
        write_atomically(self._file, json.dumps(intent).encode())
        changed = self._carry_out(intent)
        return tuple(sorted(path for path in plan.writes if hosts[path] in changed))

    def finish_interrupted(self) -> None:
        if intent := _load(self._file):
            self._carry_out(intent)
        # Without a damaged journal, the revert counts as partial, and the next one plans the rest.
        self._file.unlink(missing_ok=True)

    def _carry_out(self, intent: Intent) -> set[str]:
        try:
            with self._repository.reading() as read:
                writer = Writer(intent, read)
                writer.run()
        except CheckpointError:
            # It would fail again, and then nobody could take the lock.
            self._file.unlink()
            raise
        self._file.unlink()
        if writer.failures:
            path, error = writer.failures[0]
            raise explain(f"revert {path!r}", OSError(error.errno, error.strerror))
        return writer.changed


def relocate_journal(store: Path, relocate: Callable[[str], str]) -> None:
    """Points a revert that is still to be finished at its renamed workspace."""
    if intent := _load(store / "journal"):
        moved = Intent(
            {relocate(path): edit for path, edit in intent.writes.items()},
            {relocate(path): relocate(name) for path, name in intent.set_aside.items()},
            intent.draft,
            {relocate(path): mtime for path, mtime in intent.mtimes.items()},
        )
        write_atomically(store / "journal", json.dumps(moved).encode())


def _load(file: Path) -> Intent | None:
    try:
        writes, set_aside, draft, *mtimes = json.loads(file.read_bytes())
        edits = {path: Edit(*(side and TreeEntry(*side) for side in edit)) for path, edit in writes.items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return None
    return Intent(edits, set_aside, draft, dict(*mtimes))
