"""A server that the user's settings let run outside the jail."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from mcp.client.stdio import get_default_environment

from sandbox.backend import Feed
from sandbox.excerpt import Excerpt
from sandbox.pipes import drain, feed
from sandbox.tasks import task_group


class Unjailed:
    """A program on the host, with the part of a `Service` that a connection needs."""

    note = ""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], folder: Path, on_output: Callable[[bytes], None]
    ) -> None:
        self._errors = Excerpt(1000)
        self._feed = Feed(self._errors.add)
        self._process = Popen(
            argv,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            bufsize=0,
            cwd=folder,
            env={**get_default_environment(), **env},
            start_new_session=True,
        )
        self.life = asyncio.create_task(self._live(on_output))
        self.life.add_done_callback(lambda _: self._end())

    @property
    def errors(self) -> str:
        return self._errors.text().strip()

    def send(self, line: bytes) -> None:
        self._feed.send(line + b"\n")

    async def close(self) -> None:
        self.life.cancel()
        await asyncio.wait([self.life])

    async def _live(self, on_output: Callable[[bytes], None]) -> None:
        stdin, stdout, stderr = self._process.stdin, self._process.stdout, self._process.stderr
        assert stdin and stdout and stderr
        async with task_group() as tasks:
            sending = tasks.create_task(self._feed.pump(lambda data: feed(stdin, data)))
            await asyncio.gather(drain(stdout, on_output), drain(stderr, self._errors.add))
            sending.cancel()

    def _end(self) -> None:
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
