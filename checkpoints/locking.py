"""The store's lock. Whoever takes it first repairs damage, and clears up after a holder that was killed."""

import asyncio
import fcntl
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from checkpoints.errors import explained
from checkpoints.integrity import Inventory
from checkpoints.journal import Journal
from checkpoints.repository import Repository, create_store

_POLL_SECONDS = 0.02
_SCRATCH_SECONDS = 3600
_LITTER = (
    *("index.draft-*", "journal.draft-*", "inventory.draft-*", "git/shallow.draft-*"),
    *("git/fast_import_crash_*", "git/merge-*"),
    *("git/refs/sessions/*.lock", "git/refs/sessions/*.draft-*", "git/objects/tmp_objdir-*"),
    *("git/objects/pack/tmp_*", "git/objects/pack/.tmp-*", "git/objects/pack/*.keep"),
)


@asynccontextmanager
async def locked(repository: Repository) -> AsyncIterator[None]:
    store = repository.git.repository.parent
    with explained("lock the workspace"):
        # The user may have moved a broken store away while the session is open.
        create_store(store)
        file = (store / "lock").open("ab")
    with file:
        with explained("lock the workspace"):
            while not _try_lock(file):
                await asyncio.sleep(_POLL_SECONDS)
        repository.git.lock = (file.fileno(),)
        try:
            with explained("clear up after an interrupted run"):
                _clear_litter(store)
                inventory = Inventory(repository)
                inventory.verify()
                Journal(store / "journal", repository).finish_interrupted()
            try:
                yield
            finally:
                inventory.save()
        finally:
            repository.git.lock = ()


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _clear_litter(store: Path) -> None:
    litter = [path for pattern in _LITTER for path in store.glob(pattern)]
    # These are made without the lock, so a young one may be in use.
    for scratch in store.glob("scratch-*"):
        with suppress(FileNotFoundError):
            if scratch.stat().st_mtime < time.time() - _SCRATCH_SECONDS:
                litter.append(scratch)
    for path in litter:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
