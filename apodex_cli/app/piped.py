"""What a script sends on stdin: a task, a batch, or data for /inputs/stdin."""

import asyncio
import atexit
import os
import select
import shutil
import tempfile
from pathlib import Path

from apodex_cli.documents.text import decode
from apodex_cli.session.status import UsageError

NAME = "stdin"
LARGEST = 100_000_000
_LARGEST_SHOWN = 1_000_000
_MENTION = f"@/inputs/{NAME}"


async def read_all(descriptor: int, limit: int, too_large: str) -> bytes:
    """A pipe may stay silent for ever, so this lets itself be cancelled."""
    data = bytearray()
    while True:
        await asyncio.sleep(0)
        if select.select([descriptor], [], [], 0.05)[0]:
            if not (chunk := os.read(descriptor, 1 << 20)):
                return bytes(data)
            data += chunk
            if len(data) > limit:
                raise UsageError(too_large)


def mentioned(task: str, data: bytes | None) -> str:
    """A mention puts the text, or as much of it as fits, in the model's first message."""
    if data is None or _MENTION in task or len(data) > _LARGEST_SHOWN or not decode(data):
        return task
    return f"{task}\n\n{_MENTION}"


def copy_for_jail() -> Path:
    """Where to put one. The jail shows nothing in the state folder, where the session keeps its own."""
    folder = tempfile.mkdtemp(prefix="apodex-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, NAME)
