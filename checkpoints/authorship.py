"""Works out which of the differences between snapshots are the agent's."""

import posixpath
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from checkpoints.entries import Edit, is_folder, is_uncaptured, parents
from checkpoints.repository import Repository
from checkpoints.roots import Roots
from checkpoints.steps import Step

_MAX_LINKS = 40


@dataclass
class History:
    """The agent's edits to one path, oldest first. Somebody else changed it between any two of them."""

    edits: list[Edit] = field(default_factory=list)
    certain: bool = True
    by_step: list[Edit] = field(default_factory=list)
    """The same edits before they were joined."""

    def add(self, edit: Edit, *, certain: bool) -> None:
        self.certain &= certain
        self.by_step.append(edit)
        if self.edits and self.edits[-1].new == edit.old:
            edit = Edit(self.edits.pop().old, edit.new)
        if edit.old != edit.new:
            self.edits.append(edit)


def histories(repository: Repository, roots: Roots, steps: Sequence[Step]) -> dict[str, History]:
    """Of the paths whose edits do not cancel out."""
    return {path: found for path, found in all_histories(repository, roots, steps).items() if found.edits}


def all_histories(repository: Repository, roots: Roots, steps: Sequence[Step]) -> dict[str, History]:
    found: dict[str, History] = {}
    for step in steps:
        edits = repository.difference(step.before, step.after)
        # What shows up inside a folder that was not captured before may have been there all along.
        unseen = {path for path, edit in edits.items() if is_uncaptured(edit.old)}
        users = set(map(roots.canonical, step.out_of_reach))
        for path in edits if step.paths is None else _owned(repository, roots, step, edits):
            if unseen.isdisjoint(parents(path)) and users.isdisjoint((path, *parents(path))):
                found.setdefault(path, History()).add(edits[path], certain=step.paths is not None)
    return {path: found[path] for path in sorted(found)}


def named_paths(roots: Roots, step: Step) -> set[str]:
    return {roots.canonical(posixpath.normpath(path)) for path in step.paths or ()}


def _owned(repository: Repository, roots: Roots, step: Step, edits: Mapping[str, Edit]) -> set[str]:
    def with_new_parents(paths: set[str]) -> set[str]:
        if sys.platform == "darwin":
            # There a write to readme.md replaces README.md.
            spellings = set(map(_folded, paths))
            paths = paths | {path for path in edits if _folded(path) in spellings}
        above = {parent for path in paths for parent in parents(path)} & edits.keys()
        # A new parent that is not captured, such as node_modules, is the tool's work too.
        return (paths & edits.keys()) | {
            path for path in above if edits[path].new and not is_folder(edits[path].old)
        }

    named = named_paths(roots, step)
    owned = with_new_parents(named | set(filter(step.covers, edits)))
    # Only a file tool's one path can lead through a link.
    if len(owned) < len(edits) and len(named) == 1:
        unchanged = (
            path for path in step.paths or () if path not in edits and "\0" not in path and path[-1] != "/"
        )
        owned |= with_new_parents(
            {_through_links(repository, roots, step.before, path) for path in unchanged}
        )
    return owned


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


def _through_links(repository: Repository, roots: Roots, commit: str, path: str) -> str:
    """Where a write to `path` landed, by the links that the snapshot holds."""
    reached, ahead, links = "/", path.split("/"), 0
    while ahead and links < _MAX_LINKS:
        candidate = posixpath.normpath(posixpath.join(reached, ahead.pop(0)))
        target = repository.link_target(commit, roots.canonical(candidate))
        if target is None:
            reached = candidate
        else:
            reached = "/" if target.startswith("/") else reached
            ahead = target.split("/") + ahead
            links += 1
    return roots.canonical(reached)
