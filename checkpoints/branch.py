"""The user's current branch and index: reads them, and moves both to a new commit."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from checkpoints.entries import TreeEntry
from checkpoints.errors import CheckpointError
from checkpoints.usergit import UserGit, nul_ended

_KINDS = {
    "100644": TreeEntry("file", 0o644),
    "100755": TreeEntry("file", 0o755),
    "120000": TreeEntry("link"),
    "160000": TreeEntry("repository"),
}
_MODES = {entry[:2]: mode for mode, entry in _KINDS.items()}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Branch:
    """Paths are relative to the top of the work tree."""

    def __init__(self, git: UserGit) -> None:
        self._git = git
        self._index = git.path("index")
        for marker, operation in _UNFINISHED.items():
            if (self._index.parent / marker).exists():
                raise CheckpointError(f"A git {operation} is in progress. Finish or abort it, and try again.")
        if git.run("ls-files", "--unmerged"):
            raise CheckpointError("The repository has unmerged files. Resolve them, and try again.")
        self._ref = os.fsdecode(git.attempt("symbolic-ref", "-q", "HEAD").stdout).strip()
        if not self._ref:
            raise CheckpointError("The repository is on no branch. Switch to one, and try again.")
        if any(git.attempt("var", f"GIT_{role}_IDENT").returncode for role in ("AUTHOR", "COMMITTER")):
            raise CheckpointError(
                "Git does not know who you are. Set user.name and user.email with git config."
            )
        self.name = self._ref.removeprefix("refs/heads/")
        self._tip = git.attempt("rev-parse", "-q", "--verify", self._ref).stdout.decode().strip()
        self.committed: dict[str, TreeEntry] = {}
        for record in git.fields("ls-tree", "-r", "-z", self._tip) if self._tip else ():
            summary, _, path = record.partition("\t")
            mode, _, blob = summary.split()
            self.committed[path] = _KINDS[mode]._replace(blob=blob)
        self.staged = read_index(git)
        self.unwatched = {record[2:] for record in git.fields("ls-files", "-v", "-z") if record[0] != "H"}
        """Marked skip-worktree or assume-unchanged."""

    def advance(
        self,
        committed: Mapping[str, TreeEntry | None],
        staged: Mapping[str, TreeEntry | None],
        message: str,
        *,
        sign: bool,
    ) -> str:
        """Commits some changes and makes others to the index, whose lock the caller holds."""
        building = self._git.using(GIT_INDEX_FILE=self._git.repository / "tree.index")
        building.run("read-tree", self._tip or "--empty")
        update_index(building, committed)
        tree = building.line("write-tree", "--missing-ok")
        options = [*(("-p", self._tip) if self._tip else ()), "-S" if sign else "--no-gpg-sign"]
        commit = self._git.line("commit-tree", *options, tree, stdin=f"{message}\n".encode(errors="replace"))
        draft = self._index.with_name(f"index.apodex-{os.getpid()}")
        try:
            if self._index.exists():
                # By the index's own time, git knows which of its stat records to doubt.
                shutil.copy2(self._index, draft)
            update_index(self._git.using(GIT_INDEX_FILE=draft), staged)
            subject = message.partition("\n")[0][:200]
            self._git.run("update-ref", "-m", f"commit: {subject}", self._ref, commit, self._tip)
            if draft.exists():
                os.replace(draft, self._index)
        finally:
            draft.unlink(missing_ok=True)
        return commit


@contextmanager
def index_locked(git: UserGit) -> Iterator[None]:
    lock = Path(f"{git.path('index')}.lock")
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise CheckpointError(
            f"Another git is at work. Wait for it, or if there is none, delete {lock}."
        ) from None
    try:
        yield
    finally:
        lock.unlink()


def read_index(git: UserGit) -> dict[str, TreeEntry]:
    entries = {}
    for record in git.fields("ls-files", "--stage", "-z"):
        summary, _, path = record.partition("\t")
        mode, blob, _ = summary.split()
        entries[path] = _KINDS[mode]._replace(blob=blob)
    return entries


def update_index(git: UserGit, entries: Mapping[str, TreeEntry | None]) -> None:
    if removed := nul_ended(path for path, entry in entries.items() if not entry):
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=removed)
    if added := [f"{_MODES[entry[:2]]} {entry.blob}\t{path}" for path, entry in entries.items() if entry]:
        git.run("update-index", "-z", "--index-info", stdin=nul_ended(added))
