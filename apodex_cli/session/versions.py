"""What files would hold without some of the agent's steps, and with everything that the user did."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from apodex_cli.session.events import Stepped
from apodex_cli.session.jail_paths import short_name
from checkpoints.authorship import histories
from checkpoints.command import GitCommand, find_git
from checkpoints.entries import Edit, TreeEntry, is_folder, is_uncaptured
from checkpoints.errors import explained
from checkpoints.merge import Conflict, apply_edit
from checkpoints.repository import Repository
from checkpoints.roots import Roots


@dataclass(frozen=True)
class Revision:
    """None where there is no file."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def name(self) -> str:
        return short_name(self.path)

    @property
    def before(self) -> str:
        return (self.old or b"").decode(errors="replace")

    @property
    def after(self) -> str:
        return (self.new or b"").decode(errors="replace")


class Versions:
    def __init__(self, store: Path, roots: Mapping[str, Path], now: str) -> None:
        self._roots = Roots(roots)
        self._repository = Repository(GitCommand(find_git(self._roots.folders.values()), store / "git"))
        self._now = now

    def without(self, steps: Sequence[Stepped], wanted: Callable[[str], bool] = bool) -> list[Revision]:
        """Goes back from the files as they are now."""
        with explained("read the checkpoints"), self._repository.scratch() as scratch:
            edits = {}
            for path, history in histories(self._repository, self._roots, [s.step for s in steps]).items():
                if not wanted(path):
                    continue
                state = current = self._current(path, steps)
                for edit in reversed(history.edits):
                    state = _undo(scratch, state, edit)
                if not (is_uncaptured(state) or is_uncaptured(current) or (state and state.kind == "link")):
                    edits[path] = (state, current)
            if not edits:
                return []
            with scratch.reading() as read:
                revisions = [
                    Revision(
                        path, *(read(side.blob) if side and not is_folder(side) else None for side in edit)
                    )
                    for path, edit in edits.items()
                ]
        return [revision for revision in revisions if revision.old != revision.new]

    def _current(self, path: str, steps: Sequence[Stepped]) -> TreeEntry | None:
        difference = self._repository.difference
        last = next(step for step in reversed(steps) if path in difference(step.before, step.after))
        return (difference(last.after, self._now).get(path) or difference(last.before, last.after)[path]).new


def _undo(repository: Repository, state: TreeEntry | None, edit: Edit) -> TreeEntry | None:
    """Lines that the user has since rewritten are the user's. An edit of theirs beside them is not that."""
    back = Edit(edit.new, edit.old)
    with suppress(Conflict):
        return apply_edit(repository, state, back, insist=False)
    if state and edit.old and edit.new:
        with repository.reading() as read:
            now, old, new = (set(read(side.blob).splitlines()) for side in (state, edit.old, edit.new))
        if new - old <= now and now.isdisjoint(old - new):
            with suppress(Conflict):
                return apply_edit(repository, state, back, insist=True)
    return state
