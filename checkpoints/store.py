"""A workspace's checkpoints, as one session sees them."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from checkpoints.artifacts import Artifacts, reverted_folder
from checkpoints.authorship import all_histories, histories
from checkpoints.changes import Change, list_changes, write_patch
from checkpoints.command import GitCommand, find_git
from checkpoints.committing import Committed, commit_changes
from checkpoints.errors import CheckpointError, explained
from checkpoints.interrupted import reverted_paths
from checkpoints.journal import Journal
from checkpoints.locking import locked
from checkpoints.packing import Packer
from checkpoints.plan import Planner, RevertEntry, RevertPlan
from checkpoints.repository import Repository, create_store
from checkpoints.retention import remember_git
from checkpoints.roots import Roots
from checkpoints.snapshots import Recorder, Snapshot
from checkpoints.steps import Step

__all__ = ["Change", "Checkpoints", "Committed", "RevertEntry", "RevertPlan", "Snapshot"]


class Checkpoints:
    """Steps are always given oldest first. `snapshot`, `plan_revert`, `revert` and `commit` need the lock."""

    def __init__(self, folder: Path, *, session: str, roots: Mapping[str, Path]) -> None:
        self._folder = folder.resolve()
        self._roots = Roots(roots)
        git = GitCommand(find_git(self._roots.folders.values()), self._folder / "git")
        with explained("create the checkpoint store"):
            create_store(self._folder)
            remember_git(self._folder, git.program)
        self._repository = Repository(git)
        self._packer = Packer(git)
        self._recorder = Recorder(self._repository, self._folder, session, self._roots)
        self._journal = Journal(self._folder / "journal", self._repository)
        self.artifacts = Artifacts(self._roots, reverted_folder(self._folder, session))

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Excludes every other holder, in this process too, so it must not be nested."""
        async with locked(self._repository):
            await self._packer.tidy()
            yield

    def snapshot(
        self, message: str, *, reserve: bool = True, only: Collection[str] | None = None
    ) -> Snapshot:
        """Refuses unless room would be left for another. One that no tool call follows needs no reserve.

        With `only`, given as a step's paths are, other paths may be left as the last snapshot had them.
        """
        with explained("take a checkpoint"):
            return self._recorder.snapshot(message, reserve=reserve, only=only)

    def made(self, step: Step) -> list[str]:
        """The paths that a step filled and that were empty before, whether or not they are captured."""
        with explained("list the changes"):
            found = histories(self._repository, self._roots, [step])
        return [path for path, history in found.items() if not history.edits[0].old]

    def changes(self, steps: Sequence[Step]) -> list[Change]:
        """The agent's net changes to what is captured. A folder is listed only if nothing in it is."""
        with explained("list the changes"), self._repository.scratch() as scratch:
            return list_changes(scratch, histories(self._repository, self._roots, steps))

    def patch(self, steps: Sequence[Step], *, root: str = "workspace") -> bytes:
        """For `git apply`, which knows no empty folders, and of the permission bits only the executable."""
        with explained("write the patch"), self._repository.scratch() as scratch:
            return write_patch(scratch, histories(self._repository, self._roots, steps), root)

    def commit(self, steps: Sequence[Step], message: str, *, leave: Collection[str] = ()) -> Committed:
        """Commits the agent's changes on the user's branch. Those that are there already are left out."""
        with explained("commit"):
            found = all_histories(self._repository, self._roots, steps)
            wanted = {path: history for path, history in found.items() if path not in leave}
            return commit_changes(self._repository, self._roots, wanted, message)

    def plan_revert(self, steps: Sequence[Step], *, keep: Collection[str] = ()) -> RevertPlan:
        """Keeping a folder keeps everything in it."""
        with explained("plan the revert"):
            now = self._recorder.record("Before a revert")
            return Planner(self._repository, self._roots, now, steps, keep, self.artifacts).plan()

    def reverted_paths(self, revert: Step, undone: Sequence[Step], keep: Collection[str]) -> tuple[str, ...]:
        """The paths of a revert that was cut short, less those that the user has written since."""
        with explained("close the revert"):
            return reverted_paths(self._repository, self._roots, revert, undone, keep, self.artifacts)

    def revert(self, plan: RevertPlan) -> Step:
        """Refuses, changing nothing, if a path that the plan would write has changed since it was made."""
        with explained("revert"):
            now = self._recorder.record("Before a revert")
            # Even if no file has changed, the merged contents in the old plan may have been pruned since.
            fresh = Planner(self._repository, self._roots, now, plan.steps, plan.keep, self.artifacts).plan()
            if stale := {*plan.writes.items(), *plan.moves.items()} ^ {
                *fresh.writes.items(),
                *fresh.moves.items(),
            }:
                raise CheckpointError(
                    f"{min(path for path, _ in stale)!r} changed after the revert was planned, "
                    "so nothing was reverted. Revert again."
                )
            if not fresh.writes and not fresh.moves:
                return Step(now.commit.id, now.commit.id, ())
            for path in (path for path, move in fresh.moves.items() if move == "delete"):
                self.artifacts.remove(path, now.commit.id)
            paths = self._journal.revert(fresh, self._roots, now)
            for path in (path for path, move in fresh.moves.items() if move == "restore"):
                self.artifacts.restore(path, plan.steps)
            paths += tuple(f"{path}/" for path, move in fresh.moves.items() if move != "conflict")
            return Step(now.commit.id, self._recorder.record("Revert").commit.id, paths)
