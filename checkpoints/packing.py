"""Keeps the store's objects few and small. Only the holder of the lock may use this."""

import shutil
from contextlib import suppress

from checkpoints.command import GitCommand
from checkpoints.errors import CheckpointError

LOOSE_OBJECTS = 1000
LOOSE_KIB = 64 << 10
PACKS = 16
_COUNT_EVERY = 16
_REPACK = ("repack", "-d", "-q", "-n", "--no-write-bitmap-index", "--window=4", "--window-memory=128m")


class Packer:
    def __init__(self, git: GitCommand) -> None:
        self._git = git
        self._unpruned = git.repository.parent / "unpruned"
        self._turns = 0

    async def tidy(self) -> None:
        """Now and then, packs what has piled up. If that fails, the store is merely larger."""
        self._turns += 1
        if self._turns % _COUNT_EVERY != 1:
            return
        with suppress(CheckpointError, OSError):
            await self.prune()
            report = self._git.run("count-objects", "-v").decode().splitlines()
            counts = {name: int(value) for name, value in (line.split(": ") for line in report)}
            due = counts["count"] > LOOSE_OBJECTS or counts["size"] > LOOSE_KIB or counts["packs"] > PACKS
            if (
                due
                and shutil.disk_usage(self._git.repository).free >> 10 > counts["size"] + counts["size-pack"]
            ):
                # Each pack is kept twice the size of the next, so the large first one is rarely rewritten.
                await self._git.work(*_REPACK, "--geometric=2")

    def owe_pruning(self) -> None:
        """Leaves a mark, so that a pruning that gets killed is finished by a later session."""
        self._unpruned.touch()

    async def prune(self) -> None:
        """Removes the objects that no session holds, if that is owed."""
        if self._unpruned.exists():
            try:
                # Loose ones go first: that needs no room, and makes some for the new pack.
                await self._git.work("prune", "--expire=now")
                await self._git.work(*_REPACK, "-a")
            except CheckpointError:
                self._prune_around_holes()
            self._unpruned.unlink()

    def _prune_around_holes(self) -> None:
        """`prune` and `repack` refuse a history that has lost an object."""
        objects = self._git.repository / "objects"
        held = self._git.run("rev-list", "--objects", "--all", "--missing=allow-any")
        name = self._git.run("pack-objects", "-q", f"{objects}/pack/pack", stdin=held)
        for file in (*objects.glob("pack/*.idx"), *objects.glob("pack/*.pack"), *objects.glob("??/*")):
            if file.stem != f"pack-{name.decode().strip()}":
                file.unlink()
