"""Measures a store, mends it and drops sessions from it. None of that needs a session or the workspace."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from checkpoints.artifacts import discard, reverted_folder
from checkpoints.command import GitCommand
from checkpoints.durable import remove_durably, write_atomically
from checkpoints.errors import CheckpointError, explained
from checkpoints.index import IndexFile
from checkpoints.locking import locked
from checkpoints.packing import Packer
from checkpoints.repository import Repository, create_store, session_ref


def store_size(folder: Path) -> int:
    """The bytes that the store's files take on disk; 0 if there is none."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{parent}/{name}").st_blocks * 512
    return size


async def drop_sessions(folder: Path, sessions: Collection[str]) -> None:
    """Deletes the sessions' checkpoints, and the contents that only they held. Takes the store's lock."""
    if not (folder / "format").exists():
        return
    with explained("drop old checkpoints"):
        folder = folder.resolve()
        create_store(folder)
        git = GitCommand(_remembered_git(folder), folder / "git")
        async with locked(Repository(git)):
            for session in sessions:
                discard(reverted_folder(folder, session))
            packer = Packer(git)
            if refs := {ref for ref in map(session_ref, sessions) if (git.repository / ref).is_file()}:
                packer.owe_pruning()
                index = IndexFile(folder / "index").load()
                if index is None or index.ref in refs:
                    remove_durably(folder / "index")
                # Refs are never packed, so each is one file.
                for ref in refs:
                    remove_durably(git.repository / ref)
            await packer.prune()


async def mend_store(folder: Path) -> None:
    """Repairs any damage, and finishes a revert that was killed. Takes the store's lock."""
    if (folder / "format").exists():
        async with locked(Repository(GitCommand(_remembered_git(folder), folder.resolve() / "git"))):
            pass


def missing_checkpoints(folder: Path, checkpoints: Collection[str]) -> set[str]:
    if not (folder / "format").exists():
        return set(checkpoints)
    return Repository(GitCommand(_remembered_git(folder), folder.resolve() / "git")).missing(checkpoints)


def has_checkpoints(folder: Path, session: str) -> bool:
    return (folder / "git" / session_ref(session)).exists()


def remember_git(folder: Path, program: Path) -> None:
    """Only a session knows which folders on PATH the agent can write to, and so which git to trust."""
    file = folder / "git-program"
    if not file.exists() or file.read_bytes() != bytes(program):
        write_atomically(file, bytes(program))


def _remembered_git(folder: Path) -> Path:
    file = folder / "git-program"
    remembered = shutil.which(os.fsdecode(file.read_bytes())) if file.exists() else None
    if program := remembered or shutil.which("git", path=os.defpath):
        return Path(program)
    raise CheckpointError(
        f"The git that wrote {folder} is gone. Run apodex in that workspace, and try again."
    )
