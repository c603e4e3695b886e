"""One conversation with a server. Whatever goes wrong with it is a `ServerError`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from mcp import Client
from mcp.client._transport import TransportStreams
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from apodex_cli.tools.mcp.transports import MOST_BYTES, Meter
from apodex_cli.tools.mcp.unjailed import Unjailed
from sandbox.service import Service

T = TypeVar("T")

_FAREWELL_SECONDS = 2

# They would print tracebacks, with a server's own text, over the prompt.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class ServerError(Exception):
    """The message says what the server did."""


class Refused(ServerError):
    """It answered with an error, and can be asked again."""


class Connection:
    def __init__(
        self,
        transport: AbstractAsyncContextManager[TransportStreams],
        meter: Meter,
        process: Service | Unjailed | None = None,
    ) -> None:
        self.process = process
        self._meter = meter
        self._client = asyncio.Future[Client]()
        # The SDK's cancel scopes must end in the task that began them, and calls come from many.
        self._holding = asyncio.create_task(self._hold(transport))

    @property
    def is_open(self) -> bool:
        has_ended = self._holding.done() or bool(self.process and self.process.life.done())
        return not (has_ended or self._meter.flooded.is_set())

    async def ask(self, request: Callable[[Client], Awaitable[T]], timeout: float) -> T:
        """After any failure but a refusal, and after a cancellation, the caller closes the connection."""

        async def ask() -> T:
            return await request(await asyncio.shield(self._client))

        self._meter.count = 0
        asking, flooding = asyncio.create_task(ask()), asyncio.create_task(self._meter.flooded.wait())
        try:
            ended, _ = await asyncio.wait(
                [asking, flooding, self._holding], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            asking.cancel()
            flooding.cancel()
        failure = next((task.exception() for task in (asking, self._holding) if task in ended), None)
        if asking in ended and not failure:
            return asking.result()
        if self._meter.flooded.is_set():
            raise ServerError(f"sent more than {MOST_BYTES >> 20} MiB")
        if not ended:
            raise ServerError(f"did not answer in {timeout:g} s")
        while isinstance(failure, BaseExceptionGroup):
            failure = failure.exceptions[0]
        if self.process and self.process.life.done():
            raise ServerError(f"ended. {self.process.note} {self.process.errors}".strip())
        is_refusal = isinstance(failure, MCPError) and not isinstance(failure, ConnectionClosedError)
        kind = Refused if is_refusal and self.is_open else ServerError
        raise kind(f"failed: {str(failure) or type(failure).__name__}")

    async def close(self) -> None:
        self._holding.cancel()
        if self.process:
            await self.process.close()
        await asyncio.wait([self._holding], timeout=_FAREWELL_SECONDS)
        if self._holding.done() and not self._holding.cancelled():
            # Or asyncio would print it.
            self._holding.exception()

    async def _hold(self, transport: AbstractAsyncContextManager[TransportStreams]) -> None:
        # With no callbacks, a server can ask nothing of the model or of the user.
        async with Client(transport, cache=None, validate_tool_results=False) as client:
            self._client.set_result(client)
            await asyncio.Future[None]()
