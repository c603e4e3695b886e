"""Puts the agent's changes, and nobody else's, on the user's branch. The work tree is only read."""

import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from checkpoints.adding import as_added
from checkpoints.authorship import History
from checkpoints.branch import Branch, index_locked
from checkpoints.entries import EMPTY_BLOB, Edit, TreeEntry, is_folder, is_uncaptured, parents
from checkpoints.errors import CheckpointError
from checkpoints.merge import Conflict, apply_edit
from checkpoints.repository import Repository
from checkpoints.roots import Roots
from checkpoints.usergit import UserGit, must_sign, nul_ended, open_user_git

Edits = Mapping[str, Sequence[Edit]]


@dataclass(frozen=True)
class Committed:
    """Paths are spelt as in `Change`."""

    id: str
    branch: str
    paths: tuple[str, ...]
    skipped: Mapping[str, str]
    """The reason for each changed path that was left out."""


def commit_changes(
    store: Repository, roots: Roots, histories: Mapping[str, History], message: str
) -> Committed:
    if not (message := message.replace("\0", "").strip()):
        raise CheckpointError("A commit needs a message. Give one.")
    if "/workspace/.git" in histories:
        raise CheckpointError(
            "The agent made this .git, which can lead anywhere. Look it over, and commit with git itself."
        )
    workspace, writable = roots.folders["/workspace"], roots.folders.values()
    with tempfile.TemporaryDirectory(dir=store.git.repository.parent, prefix="scratch-") as scratch:
        git = open_user_git(store.git.program, Path(scratch), workspace, writable)
        names = {
            str(host.relative_to(git.folder)): path
            for path in histories
            if (host := roots.host(path)).is_relative_to(workspace) and not host.is_relative_to(roots.private)
        }
        with index_locked(git):
            branch, sign = Branch(git), must_sign(git, writable)
            edits = _file_edits(branch, {name: histories[path] for name, path in names.items()})
            skipped = _skipped(git, branch, edits)
            # Until the commit is certain, nothing is written to the user's repository.
            drafts = Path(scratch, "objects")
            (drafts / "info").mkdir(parents=True)
            (drafts / "info/alternates").write_bytes(bytes(git.path("objects")))
            drafting = git.using(GIT_OBJECT_DIRECTORY=drafts)
            wanted = {name: edits[name] for name in edits if name not in skipped}
            edits = _converted(drafting, store, branch, wanted)
            skipped |= dict.fromkeys(wanted.keys() - edits.keys(), "git does not accept its name")
            committed = _replayed(Repository(drafting), branch.committed, edits)
            if not committed:
                left_out = "".join(
                    f"; {name!r} was skipped, as {skipped[name]}" for name in sorted(skipped)[:3]
                )
                raise CheckpointError(f"The agent has changed nothing that {branch.name} lacks{left_out}.")
            # An empty entry for a new file is `git add --intent-to-add`.
            index = {
                name: entry
                for name, entry in branch.staged.items()
                if entry.blob != EMPTY_BLOB or name in branch.committed or name not in committed
            }
            staged = _replayed(Repository(drafting), index, {name: edits[name] for name in committed})
            blobs = "".join(f"{entry.blob}\n" for entry in {*committed.values(), *staged.values()} if entry)
            pack = drafting.run("pack-objects", "--stdout", "--window=0", "-q", stdin=blobs.encode())
            git.run("unpack-objects", "-q", stdin=pack)
            commit = branch.advance(committed, staged, message, sign=sign)
    paths = tuple(names[name] for name in committed)
    return Committed(commit, branch.name, paths, {names[name]: skipped[name] for name in sorted(skipped)})


def _file_edits(branch: Branch, histories: Mapping[str, History]) -> Edits:
    """Git knows no folders, and has nothing to say about an untracked file that is as it was, or gone."""

    def as_file(entry: TreeEntry | None) -> TreeEntry | None:
        return None if is_folder(entry) or (entry and entry.kind in ("build", "repository")) else entry

    found = {}
    for name, history in histories.items():
        edits = [edit for old, new in history.by_step if any(edit := Edit(as_file(old), as_file(new)))]
        if edits and (name in branch.committed or (edits[-1].new and history.edits)):
            found[name] = edits
    return found


def _skipped(git: UserGit, branch: Branch, edits: Edits) -> dict[str, str]:
    def is_nested(folder: str) -> bool:
        staged = branch.staged.get(folder)
        return (staged and staged.kind == "repository") or os.path.lexists(git.folder / folder / ".git")

    reasons = {name: "it is in a nested repository" for name in edits if any(map(is_nested, parents(name)))}
    untracked = edits.keys() - branch.committed.keys() - branch.staged.keys() - reasons.keys()
    ignored = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=_listed(untracked))
    if ignored.returncode not in (0, 1):
        raise git.failure(ignored.stderr)
    reasons |= {name[2:]: "git ignores it" for name in os.fsdecode(ignored.stdout).split("\0")[:-1]}
    fields = git.fields("check-attr", "-z", "--stdin", "filter", stdin=_listed(edits))
    for name, driver in zip(edits, fields[2::3], strict=True):
        if name in branch.unwatched:
            reasons.setdefault(name, "it is marked skip-worktree or assume-unchanged")
        elif any(is_uncaptured(side) for edit in edits[name] for side in edit):
            reasons.setdefault(name, "it has no checkpoint")
        elif driver not in ("unspecified", "unset") and edits[name][-1].new:
            reasons.setdefault(name, f"it needs the {driver!r} filter; add it with git")
    return reasons


def _listed(names: Collection[str]) -> bytes:
    """After ./ a colon is no longer pathspec magic."""
    return nul_ended(f"./{name}" for name in names)


def _converted(git: UserGit, store: Repository, branch: Branch, edits: Edits) -> Edits:
    versions = {(name, side) for name in edits for edit in edits[name] for side in edit if side}
    added = as_added(git, store, versions, branch.staged)
    refused = {name for name, _ in versions - added.keys()}

    def convert(name: str, old: TreeEntry | None, new: TreeEntry | None) -> Edit:
        before, after = (side and added[name, side] for side in (old, new))
        # A file that was committed before today's attributes applied is not thereby the user's edit.
        if old and before and (committed := branch.committed.get(name)) and committed.blob == old.blob:
            before = before._replace(blob=old.blob)
        return Edit(before, after)

    return {name: [convert(name, *edit) for edit in edits[name]] for name in edits if name not in refused}


def _replayed(
    objects: Repository, entries: Mapping[str, TreeEntry], edits: Edits
) -> dict[str, TreeEntry | None]:
    """The entries that change when the agent's edits are made to them."""
    changed = {}
    for name in edits:
        try:
            if (entry := _replay(objects, entries.get(name), edits[name])) != entries.get(name):
                changed[name] = entry
        except Conflict:
            raise _entangled(name) from None
    # Git would settle a file and a folder of one name by dropping one of them.
    remaining = {name for name, entry in {**entries, **changed}.items() if entry}
    for name in remaining:
        if clash := remaining.intersection(parents(name)):
            raise _entangled(min(clash))
    return changed


def _replay(objects: Repository, entry: TreeEntry | None, edits: Sequence[Edit]) -> TreeEntry | None:
    """Starts after the longest run of edits that is there already, from an earlier commit."""
    for count in range(len(edits), 0, -1):
        with suppress(Conflict):
            if (done := _joined(edits[:count])) and _apply(objects, entry, done) == entry:
                return _apply(objects, entry, _joined(edits[count:]))
    return _apply(objects, entry, _joined(edits))


def _apply(objects: Repository, entry: TreeEntry | None, edits: Sequence[Edit]) -> TreeEntry | None:
    for edit in edits:
        entry = apply_edit(objects, entry, edit, insist=False)
    return entry


def _joined(edits: Sequence[Edit]) -> list[Edit]:
    history = History()
    for edit in edits:
        history.add(edit, certain=True)
    return history.edits


def _entangled(name: str) -> CheckpointError:
    return CheckpointError(
        f"The agent's change to {name!r} cannot be separated from your uncommitted work, so nothing was "
        "committed. Commit that file with git, and try again."
    )
