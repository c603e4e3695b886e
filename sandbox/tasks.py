"""Tasks that end together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager

from sandbox.backend import Exit


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Raises the first failure as it is, not in a group, because callers catch it by its type."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def watched(command: Awaitable[Exit], watch: Callable[[], Coroutine[None, None, None]]) -> Exit:
    """A watch stops the command by raising, and that error arrives once the command has ended."""
    async with task_group() as tasks:
        watching = tasks.create_task(watch())
        ended = await command
        watching.cancel()
    return ended
