"""The net effect of the agent's steps, as a list and as a patch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from checkpoints.authorship import History
from checkpoints.entries import (
    CAPTURED,
    TOO_LARGE,
    Edit,
    TreeEntry,
    TreeItem,
    is_folder,
    is_uncaptured,
    parents,
)
from checkpoints.importer import importing
from checkpoints.merge import Conflict, apply_edit
from checkpoints.repository import Repository


@dataclass(frozen=True)
class Change:
    path: str
    kind: Literal["added", "modified", "deleted"]
    certain: bool
    """False when it happened during a command that wrote directly, so it might be the user's."""


def list_changes(repository: Repository, histories: Mapping[str, History]) -> list[Change]:
    edits = _net_edits(repository, histories)
    holders = {parent for path in edits for parent in parents(path)}
    return [
        Change(path, "added" if not old else "modified" if new else "deleted", histories[path].certain)
        for path, (old, new) in edits.items()
        if _is_listed(Edit(old, new), certain=histories[path].certain)
        and not (path in holders and only_makes_or_removes_folder(Edit(old, new)))
    ]


def _is_listed(edit: Edit, *, certain: bool) -> bool:
    """Of what is not captured, only the coming and going of something large is."""
    old, new = edit
    if old and old.kind not in CAPTURED:
        return certain and not new and old.kind in TOO_LARGE
    return bool(old or (new and new.kind in CAPTURED | TOO_LARGE))


def only_makes_or_removes_folder(edit: Edit) -> bool:
    """Such an edit goes without saying when something inside the folder is listed."""
    return None in edit and is_folder(edit.old or edit.new)


def write_patch(repository: Repository, histories: Mapping[str, History], root: str) -> bytes:
    inside = {path: history for path, history in histories.items() if path.startswith(f"/{root}/")}
    edits = {
        path.removeprefix(f"/{root}/"): edit
        for path, edit in _net_edits(repository, inside).items()
        if not any(map(is_uncaptured, edit))
    }
    if not edits:
        return b""
    with importing(repository.git) as importer:
        old = importer.commit(
            "refs/old", "", add=_plain_tree({name: edit.old for name, edit in edits.items()})
        )
        new = importer.commit(
            "refs/new", "", add=_plain_tree({name: edit.new for name, edit in edits.items()})
        )
    return repository.git.run("diff-tree", "--patch", "--binary", "--no-renames", old.id, new.id, "--")


def _net_edits(repository: Repository, histories: Mapping[str, History]) -> dict[str, Edit]:
    """Replays only the agent's edits on each path as the agent first found it."""
    edits = {}
    for path, history in histories.items():
        first = state = history.edits[0].old
        for edit in history.edits:
            try:
                state = apply_edit(repository, state, edit, insist=True)
            except Conflict:
                state = edit.new
        if state != first:
            edits[path] = Edit(first, state)
    return edits


def _plain_tree(entries: Mapping[str, TreeEntry | None]) -> list[TreeItem]:
    return [
        TreeItem(
            name,
            "120000" if entry.kind == "link" else "100755" if entry.mode & 0o100 else "100644",
            entry.blob,
        )
        for name, entry in entries.items()
        if entry and not is_folder(entry)
    ]
