"""Finds what `git add` would make of each stored version of a file: its line endings, encoding and mode.

Git does the adding, on copies in a scratch work tree, because its rules depend on what the index holds.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from checkpoints.branch import read_index, update_index
from checkpoints.entries import TreeEntry, parents
from checkpoints.repository import Repository
from checkpoints.usergit import UserGit, nul_ended

Version = tuple[str, TreeEntry]
_ATTRIBUTES = ".gitattributes"


@dataclass
class _Batch:
    """Versions that can lie in one work tree together."""

    are_attributes: bool
    """An old .gitattributes must not apply to other files."""
    entries: dict[str, TreeEntry] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)

    def take(self, path: str, entry: TreeEntry) -> bool:
        clashes = path in self.folders or any(name in self.entries for name in (path, *parents(path)))
        if clashes or self.are_attributes != path.endswith(_ATTRIBUTES):
            return False
        self.entries[path] = entry
        self.folders.update(parents(path))
        return True


def as_added(
    git: UserGit, store: Repository, versions: Collection[Version], staged: Mapping[str, TreeEntry]
) -> dict[Version, TreeEntry]:
    """A path whose name git refuses is left out."""
    batches: list[_Batch] = []
    for path, entry in sorted(versions):
        if not any(batch.take(path, entry) for batch in batches):
            batches.append(_Batch(path.endswith(_ATTRIBUTES)))
            batches[-1].take(path, entry)
    git_folder = Path(git.line("rev-parse", "--absolute-git-dir"))
    added: dict[Version, TreeEntry] = {}
    with store.reading() as read:
        for batch in batches:
            with tempfile.TemporaryDirectory(dir=git.repository) as name:
                tree, index = Path(name, "tree"), Path(name, "index")
                _lay_out(batch, git.folder, tree, read)
                copy = git.using(folder=tree, GIT_DIR=git_folder, GIT_WORK_TREE=tree, GIT_INDEX_FILE=index)
                update_index(copy, {path: staged[path] for path in batch.entries if path in staged})
                copy.run("update-index", "--add", "-z", "--stdin", stdin=nul_ended(batch.entries))
                added |= {(path, batch.entries[path]): entry for path, entry in read_index(copy).items()}
    return added


def _lay_out(batch: _Batch, top: Path, tree: Path, read: Callable[[str], bytes]) -> None:
    for folder in ("", *sorted(batch.folders)):
        (tree / folder).mkdir()
        attributes = Path(folder, _ATTRIBUTES)
        taken = str(attributes) in batch.entries or str(attributes) in batch.folders
        if not taken and (top / attributes).is_file() and not (top / attributes).is_symlink():
            shutil.copyfile(top / attributes, tree / attributes)
    for path, entry in batch.entries.items():
        if entry.kind == "link":
            os.symlink(read(entry.blob), tree / path)
        else:
            with (tree / path).open("xb") as stream:
                stream.write(read(entry.blob))
                os.fchmod(stream.fileno(), 0o700 if entry.mode & 0o100 else 0o600)
