"""Tells what a revert that was cut short wrote from what the user has written since."""

from collections.abc import Collection, Sequence

from checkpoints.artifacts import Artifacts
from checkpoints.entries import is_folder
from checkpoints.importer import Commit
from checkpoints.index import Index, Row
from checkpoints.plan import Planner
from checkpoints.repository import EMPTY_TREE, Repository
from checkpoints.roots import Roots
from checkpoints.steps import Step


def reverted_paths(
    repository: Repository,
    roots: Roots,
    revert: Step,
    undone: Sequence[Step],
    keep: Collection[str],
    artifacts: Artifacts,
) -> tuple[str, ...]:
    """Plans the revert again from its first checkpoint. A file that holds anything else is the user's."""
    everything = repository.difference(EMPTY_TREE, revert.before)
    rows: dict[str, Row] = {path: (*new, None) for path, (_, new) in everything.items() if new}
    then = Index("", Commit(revert.before, ""), rows)
    writes = Planner(repository, roots, then, undone, keep, artifacts).plan().writes
    users = {
        path
        for path, (_, new) in repository.difference(revert.before, revert.after).items()
        if new and not is_folder(new) and (path not in writes or writes[path].new != new)
    }
    return tuple(path for path in revert.paths or () if path not in users)
