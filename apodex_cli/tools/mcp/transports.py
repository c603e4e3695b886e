"""The SDK's streams, to a program's pipes or to a URL, with a limit on what a server may send.

The SDK's own stdio transport starts the program itself, outside any jail, and buffers a line of any length.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2
from mcp.client._transport import TransportStreams
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

MOST_BYTES = 8 << 20


class Meter:
    """Counts what a server sends from the start of one call to the next."""

    def __init__(self) -> None:
        self.count = 0
        self.flooded = asyncio.Event()

    def admits(self, chunk: bytes) -> bool:
        self.count += len(chunk)
        if self.count > MOST_BYTES:
            self.flooded.set()
        return not self.flooded.is_set()


class Lines:
    """One JSON-RPC message a line."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._unfinished = bytearray()
        self._deliver, self._received = anyio.create_memory_object_stream[SessionMessage | Exception](
            math.inf
        )

    def hear(self, chunk: bytes) -> None:
        if not self._meter.admits(chunk):
            return
        self._unfinished += chunk
        if b"\n" in chunk:
            *lines, self._unfinished = self._unfinished.split(b"\n")
            # Many a server prints a greeting or its log among its messages.
            for line in (line for line in lines if b'"jsonrpc"' in line):
                with suppress(ValueError, anyio.ClosedResourceError, anyio.BrokenResourceError):
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                    self._deliver.send_nowait(SessionMessage(message))

    @asynccontextmanager
    async def streams(
        self, send: Callable[[bytes], None], life: asyncio.Task[None]
    ) -> AsyncIterator[TransportStreams]:
        written, unsent = anyio.create_memory_object_stream[SessionMessage](math.inf)

        async def pass_on() -> None:
            async for each in unsent:
                send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

        life.add_done_callback(lambda _: self._deliver.close())
        passing = asyncio.create_task(pass_on())
        with written, unsent, self._deliver, self._received:
            try:
                yield self._received, written
            finally:
                passing.cancel()


class _Metered(httpx2.AsyncByteStream):
    def __init__(self, inner: httpx2.AsyncByteStream, meter: Meter) -> None:
        self._inner, self._meter = inner, meter

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._inner:
            if not self._meter.admits(chunk):
                raise httpx2.ReadError("it sent too much")
            yield chunk

    async def aclose(self) -> None:
        await self._inner.aclose()


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str], meter: Meter) -> AsyncIterator[TransportStreams]:
    async def metered(response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Metered(response.stream, meter)

    async with (
        httpx2.AsyncClient(
            # The meter counts bytes as they arrive, before any unpacking.
            headers={"Accept-Encoding": "identity", **headers},
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [metered]},
            # The headers and arguments go to the host that the user named, and to no proxy.
            trust_env=False,
            verify=httpx2.create_ssl_context(),
        ) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams,
    ):
        yield streams
