"""Stops a command while the disk still has room to record what it did, and to undo it."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from sandbox.backend import Exit
from sandbox.errors import Overrun
from sandbox.plan import MIB, Layout
from sandbox.tasks import watched

_POLL_SECONDS = 0.02
_RESERVE = 16 * MIB
# Free space does not say who used it, so this leaves room for what other programs write meanwhile.
_LITTLE = 256 * MIB


class DiskWatch:
    def __init__(self, layout: Layout) -> None:
        self._floor = layout.limits.free_disk
        self._scratch = layout.scratch
        self._store = layout.scratch.stat().st_dev
        """The checkpoints lie on the same disk as the scratch folder."""
        self._disks = {f.stat().st_dev: f for f in (layout.workspace, layout.outputs, layout.scratch)}
        self._before = self._free()

    async def during(self, command: Awaitable[Exit]) -> Exit:
        """Raises Overrun, once the command has ended."""
        with self._reserve():
            return await watched(command, self._watch)

    @contextmanager
    def _reserve(self) -> Iterator[None]:
        """One call can fill a disk between two looks at it, so a little is held back until the end."""
        with ExitStack() as held:
            if sys.platform == "linux":
                with suppress(OSError):
                    ballast = held.enter_context(tempfile.TemporaryFile(dir=self._scratch))
                    os.posix_fallocate(ballast.fileno(), 0, min(_RESERVE, self._before[self._store] // 4))
            self._before = self._free()
            yield

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            free = self._free()
            written = {disk: max(0, self._before[disk] - free[disk]) for disk in free}
            # The snapshot copies what was written.
            total = sum(written.values())
            free[self._store] -= total
            written[self._store] = total
            for disk, before in self._before.items():
                if free[disk] < self._floor and written[disk] > min(_LITTLE, before // 8):
                    raise Overrun(
                        f"{total // MIB} MiB were written while it ran, and the disk must keep "
                        f"{self._floor // MIB} MiB free beside a checkpoint of that. Delete some, write less"
                    )

    def _free(self) -> dict[int, int]:
        return {disk: shutil.disk_usage(folder).free for disk, folder in self._disks.items()}
