"""A child's pipes, without blocking the event loop.

asyncio's transports close a pipe when cancelled, and an engine's client needs it to end in good order.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import IO


async def drain(pipe: IO[bytes], deliver: Callable[[bytes], None]) -> None:
    loop = asyncio.get_running_loop()
    while True:
        await _until(loop.add_reader, loop.remove_reader, pipe.fileno())
        if not (chunk := os.read(pipe.fileno(), 1 << 16)):
            return
        deliver(chunk)


async def feed(pipe: IO[bytes], data: bytes) -> None:
    """Leaves the pipe open. A reader that stops early says why in its exit code."""
    loop, unsent = asyncio.get_running_loop(), memoryview(data)
    os.set_blocking(pipe.fileno(), False)
    with suppress(BrokenPipeError):
        while unsent:
            await _until(loop.add_writer, loop.remove_writer, pipe.fileno())
            unsent = unsent[os.write(pipe.fileno(), unsent) :]


async def _until(
    watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], bool], descriptor: int
) -> None:
    ready = asyncio.Event()
    watch(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(descriptor)
