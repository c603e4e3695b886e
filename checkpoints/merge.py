"""Applies an edit to a path that somebody else has changed too."""

import tempfile
from pathlib import Path

from checkpoints.entries import Edit, TreeEntry
from checkpoints.errors import NotStored
from checkpoints.repository import Repository


class Conflict(Exception):
    """Both changed the same thing."""


def apply_edit(
    repository: Repository, current: TreeEntry | None, edit: Edit, *, insist: bool
) -> TreeEntry | None:
    """With `insist`, the edit wins where both changed the same lines or permission bits."""
    old, new = edit
    if current in (old, new):
        return new
    if not (current and old and new and current.kind == old.kind == new.kind):
        raise Conflict
    if old.mode == new.mode:
        mode = current.mode
    elif insist or current.mode in (old.mode, new.mode):
        mode = new.mode
    else:
        raise Conflict
    if old.blob == new.blob:
        blob = current.blob
    elif current.blob in (old.blob, new.blob):
        blob = new.blob
    elif current.kind == "file":
        blob = _merge_lines(repository, (current.blob, old.blob, new.blob), insist)
    else:
        raise Conflict
    return TreeEntry(current.kind, mode, blob)


def _merge_lines(repository: Repository, blobs: tuple[str, str, str], insist: bool) -> str:
    with tempfile.TemporaryDirectory(dir=repository.git.repository, prefix="merge-") as scratch:
        files = [Path(scratch, blob) for blob in blobs]
        try:
            with repository.reading() as read:
                for file in files:
                    file.write_bytes(read(file.name))
        except NotStored:
            raise Conflict from None
        favour = ["--theirs"] if insist else []
        result = repository.git.attempt("merge-file", "--stdout", *favour, *map(str, files))
    # Binary files end here too: git refuses to merge them.
    if result.returncode:
        raise Conflict
    return repository.store(result.stdout)
