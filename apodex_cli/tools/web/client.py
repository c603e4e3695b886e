"""HTTP requests that go only where the guard lets them, within a size and a time."""

import asyncio
import ssl
import time
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cache

import httpx2
from httpx2 import URL

from apodex_cli.session.events import Notice
from apodex_cli.tools.web import urls
from apodex_cli.tools.web.addresses import Address
from apodex_cli.tools.web.guard import Blocked, Guard, WebError, refuse_secrets
from apodex_cli.tools.workspace import Workspace
from checkpoints.scan import SIZE_LIMIT

MOST_BYTES = SIZE_LIMIT
"""A checkpoint holds no larger file."""
_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_CONNECT_SECONDS = 10
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; apodex)", "Accept": "*/*"}
# Another Host would reach another site at the same address, and the rest say where a message ends.
_RESERVED = {"host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "accept-encoding"}


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    headers: httpx2.Headers
    body: bytes
    redirects: int = 0

    @property
    def media_type(self) -> str:
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()[:100]

    @property
    def status_line(self) -> str:
        return f"{self.status} {httpx2.codes.get_reason_phrase(self.status)}".strip()


class Client:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    async def get(
        self, text: str, workspace: Workspace, headers: Mapping[str, str] | None = None
    ) -> Response:
        """For a URL of the model's. Each redirect is judged as the first URL was."""
        headers = {name: value for name, value in (headers or {}).items() if name.lower() not in _RESERVED}
        refuse_secrets(workspace, text, *headers, *headers.values())
        url, seconds = _parsed(text), workspace.command_timeout
        for redirects in range(_MOST_REDIRECTS + 1):
            await self.guard.admit(url, workspace)
            # The time that the user takes to answer does not count.
            started = time.monotonic()
            response = await self._send(url, headers, None, seconds, is_named=False)
            seconds -= time.monotonic() - started
            if response.status not in _REDIRECTS or "location" not in response.headers:
                if not httpx2.codes.is_success(response.status):
                    raise WebError(f"{urls.host_of(url)} answered {response.status_line}.")
                return replace(response, redirects=redirects)
            earlier, url = url, _parsed(response.headers["location"], url)
            if (url.scheme, url.netloc) != (earlier.scheme, earlier.netloc):
                headers = {}
                workspace.ledger.log.show(Notice(text=workspace.jail.mask(f"Redirected to {str(url)[:300]}")))
        raise WebError(f"There are over {_MOST_REDIRECTS} redirects.")

    async def ask(self, url: URL, workspace: Workspace, headers: Mapping[str, str], body: bytes) -> Response:
        """Posts to a service that the user named. No redirect is followed, so its key goes nowhere else."""
        await self.guard.admit(url, workspace, is_named=True)
        return await self._send(url, headers, body, workspace.command_timeout, is_named=True)

    async def _send(
        self, url: URL, headers: Mapping[str, str], body: bytes | None, seconds: float, *, is_named: bool
    ) -> Response:
        try:
            async with asyncio.timeout(seconds):
                *first, last = await self.guard.locate(url, is_named=is_named)
                for address in first:
                    try:
                        return await _exchange(url, address, headers, body)
                    except (httpx2.ConnectError, httpx2.ConnectTimeout):
                        continue
                return await _exchange(url, last, headers, body)
        except (TimeoutError, httpx2.TimeoutException):
            raise WebError(f"{urls.host_of(url)} took too long to answer.") from None
        except (httpx2.RequestError, OSError, UnicodeError) as error:
            reason = " ".join(str(error).split())[:200] or type(error).__name__
            raise WebError(f"The request to {urls.host_of(url)} failed: {reason}") from None


def _parsed(text: str, base: URL | None = None) -> URL:
    try:
        return urls.parse(text, base)
    except ValueError as error:
        raise Blocked(f"{'After a redirect, ' if base else ''}{error}.") from None


async def _exchange(url: URL, address: Address, headers: Mapping[str, str], body: bytes | None) -> Response:
    sent = httpx2.Headers(_HEADERS)
    sent.update({**headers, "Host": url.netloc.decode(), "Accept-Encoding": "gzip"})
    request = httpx2.Request(
        "GET" if body is None else "POST",
        url.copy_with(host=str(address)),
        headers=sent,
        content=body,
        # The certificate has to be the name's.
        extensions={"sni_hostname": urls.host_of(url), "timeout": {"connect": _CONNECT_SECONDS}},
    )
    # A bare transport has no cookies, no .netrc and no proxy, which would look the name up again.
    async with (
        httpx2.AsyncHTTPTransport(verify=_certificates() if url.scheme == "https" else False) as transport,
        aclosing(await transport.handle_async_request(request)) as response,
    ):
        data = b"" if response.status_code in _REDIRECTS else await _body(response)
        return Response(url, response.status_code, response.headers, data)


async def _body(response: httpx2.Response) -> bytes:
    too_large = WebError(f"The file is larger than {MOST_BYTES >> 20} MiB, which is the limit.")
    # Packed several times over, a few bytes could keep the decoder busy for hours and yield nothing.
    if response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip", "deflate"):
        raise WebError("The answer is compressed in a way that was not asked for.")
    if (declared := response.headers.get("content-length", "")).isdecimal() and int(declared) > MOST_BYTES:
        raise too_large
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > MOST_BYTES:
            raise too_large
    return bytes(data)


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()
