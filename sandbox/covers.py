"""Stops a command when something that was hidden from it comes into sight.

A cover is a mount, and the kernel drops it when the host replaces what it covers, as many editors do to save.
"""

import asyncio
import os
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from pathlib import Path

from sandbox.backend import Exit
from sandbox.errors import Overrun
from sandbox.tasks import watched

_POLL_SECONDS = 0.02
_PATHS_PER_POLL = 500


class CoverWatch:
    def __init__(self, hidden: Iterable[Path]) -> None:
        self._inodes: dict[Path, int | None] = {}
        for path in hidden:
            with suppress(OSError):
                if not path.is_symlink():
                    self._inodes[path] = path.lstat().st_ino
        self.lifted = False

    async def during(self, command: Awaitable[Exit]) -> Exit:
        """Raises Overrun, once the command has ended."""
        try:
            ended = await watched(command, self._watch)
        finally:
            self._look()
        self._check()
        return ended

    async def _watch(self) -> None:
        while self._inodes:
            await asyncio.sleep(_POLL_SECONDS * (1 + len(self._inodes) // _PATHS_PER_POLL))
            self._look()
            self._check()

    def _look(self) -> None:
        for path, inode in self._inodes.items():
            try:
                self.lifted |= os.lstat(path).st_ino != inode
            except FileNotFoundError:
                # Its successor may be given the same number.
                self._inodes[path] = None
            except OSError:
                continue

    def _check(self) -> None:
        if self.lifted:
            raise Overrun(
                "the user replaced a file that was hidden from it, so its output is withheld. Run it again"
            )
