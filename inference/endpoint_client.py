"""HTTP to one OpenAI-compatible server: its event stream, its failures, and trying again."""

import math
import posixpath
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from inference.conversation import ContextFull, InferenceError, ModelUnusable
from inference.endpoint_request import to_json
from inference.endpoint_wire import Choice, Chunk, ModelList, OfferedModel

Result = TypeVar("Result")
Document = TypeVar("Document", bound=BaseModel)

PAUSES: Sequence[float] = (0.5, 2.0, 5.0, 15.0)
LONGEST_PAUSE = 30.0
# A server on a CPU may read a long prompt for minutes before it sends a byte.
TIMEOUT = httpx.Timeout(600.0, connect=10.0)
LISTING_TIMEOUT = 10.0
QUOTED_CHARACTERS = 300
OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model|allowed) length|prompt is too long", re.I
)


class ServerError(InferenceError):
    """With the server's own words, if it answered."""

    def __init__(self, message: str, complaint: str = "") -> None:
        super().__init__(message)
        self.complaint = complaint


class Transient(ServerError):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: float = 0.0, complaint: str = "") -> None:
        super().__init__(f"{message}. Check the server, then try again.", complaint)
        self.retry_after = retry_after


class Refused(ServerError):
    """The server finds fault with the request."""

    def names(self, field: str) -> bool:
        return re.search(rf"(?<![\w-]){field}(?![\w-])", self.complaint) is not None


class KeyRefused(ModelUnusable):
    """The server wants an API key, or another one."""


async def retrying(attempt: Callable[[], Awaitable[Result]], retries: int | None = None) -> Result:
    def pause(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0.0)
        return min(max(PAUSES[: state.attempt_number][-1], asked), LONGEST_PAUSE)

    stop = stop_after_attempt(1 + len(PAUSES[:retries]))
    policy = AsyncRetrying(retry=retry_if_exception_type(Transient), stop=stop, wait=pause, reraise=True)
    return await policy(attempt)


class Client:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelUnusable("The API key holds characters that HTTP cannot carry. Set it again.")
        self._url = _parsed(url)
        self.address = self.quoted(str(self._url.copy_with(userinfo=b"", query=None, fragment=None)))
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=TIMEOUT,
            # The callers decide how many requests run at once.
            limits=httpx.Limits(max_connections=None),
            # The conversation goes to the host that the user named, and to no proxy or redirect's target.
            trust_env=False,
            follow_redirects=False,
            # The system's certificates, so that a server signed by a private authority is accepted.
            # They are slow to load, and plain HTTP never needs them.
            verify=ssl.create_default_context() if self._url.scheme == "https" else False,
        )

    async def models(self) -> list[OfferedModel]:
        async def attempt() -> bytes:
            async with self._open("GET", "models", timeout=LISTING_TIMEOUT) as response:
                return await response.aread()

        try:
            return ModelList.model_validate_json(await retrying(attempt, retries=1)).data or []
        except ValidationError:
            raise self._not_a_server() from None
        except KeyRefused:
            raise
        except InferenceError as error:
            raise ModelUnusable(str(error)) from None

    async def probe(
        self,
        path: str,
        kind: type[Document],
        *,
        body: dict[str, Any] | None = None,
        query: dict[str, str] | None = None,
    ) -> Document | None:
        """Asks a route that only some servers have. None if this one has not."""
        params = self._url.params.merge(query)
        with suppress(InferenceError, ValidationError):
            method = "POST" if body else "GET"
            async with self._open(method, path, json=body, params=params, timeout=LISTING_TIMEOUT) as answer:
                return kind.model_validate_json(await answer.aread())
        return None

    async def load(self, path: str, body: dict[str, Any]) -> None:
        """Waits for a request whose only purpose is to make the server load a model."""
        try:
            async with self._open("POST", path, json=body) as response:
                await response.aread()
        except InferenceError as error:
            raise ModelUnusable(f"The server could not load the model. {error}") from None

    async def chunks(self, body: dict[str, Any]) -> AsyncGenerator[Chunk, None]:
        content = to_json(body).encode(errors="replace")
        headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
        async with self._open("POST", "chat/completions", content=content, headers=headers) as response:
            if "text/event-stream" not in response.headers.get("Content-Type", ""):
                raise self._not_a_server()
            chunk, has_finished = Chunk(), False
            async for data in _events(response):
                if data == b"[DONE]":
                    if chunk.usage and not has_finished:
                        # Some servers end a whole reply with its usage, and give no reason.
                        is_cut = (chunk.usage.completion_tokens or 0) >= body.get("max_tokens", math.inf)
                        yield Chunk(choices=[Choice(finish_reason="length" if is_cut else "stop")])
                    return
                try:
                    chunk = Chunk.model_validate_json(data)
                except ValidationError:
                    raise Transient(f"{self.address} sent an event that cannot be read") from None
                if fault := chunk.fault:
                    status = 400 if OVERFLOW.search(fault.message) else 500
                    raise self._failure(fault.code if isinstance(fault.code, int) else status, fault.message)
                has_finished = has_finished or any(choice.finish_reason for choice in chunk.choices or ())
                yield chunk

    async def close(self) -> None:
        await self._http.aclose()

    def quoted(self, text: str) -> str:
        """A server's words, fit for a one-line message. Some servers repeat the key in them."""
        text = text.replace(self._key, "[key]") if self._key else text
        return "".join(char if char.isprintable() else " " for char in text[:QUOTED_CHARACTERS]).strip()

    @asynccontextmanager
    async def _open(self, method: str, path: str, **options: Any) -> AsyncIterator[httpx.Response]:
        url = self._url.copy_with(path=posixpath.normpath(f"{self._url.path.rstrip('/')}/{path}"))
        try:
            async with self._http.stream(method, url, **options) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._failure(response.status_code, _complaint(response), _retry_after(response))
                yield response
        except httpx.RequestError as error:
            reason = self.quoted(str(error)) or type(error).__name__
            raise Transient(f"The connection to {self.address} failed ({reason})") from None

    def _failure(self, status: int, complaint: str, retry_after: float = 0.0) -> InferenceError:
        if status in (401, 403):
            return KeyRefused(f"{self.address} refused access (HTTP {status}). Check the API key.")
        if 300 <= status < 400:
            return ModelUnusable(f"{self.address} redirects elsewhere. Give --endpoint the final URL.")
        said = f"{self.address} answered HTTP {status} ({self.quoted(complaint)})"
        if status == 404:
            return ModelUnusable(f"{said}. Check the model's name, and that the URL ends in /v1.")
        if status in (408, 429) or status >= 500:
            # The others say that the server is busy or away, which is no complaint about the request.
            return Transient(said, retry_after, complaint if status == 500 else "")
        if status == 413 or OVERFLOW.search(complaint):
            return ContextFull(f"{said}.")
        return Refused(f"{said}. Check the server's options, such as those for tool calls.", complaint)

    def _not_a_server(self) -> ModelUnusable:
        return ModelUnusable(
            f"{self.address} does not answer as an OpenAI-compatible server. Check that the URL ends in /v1."
        )


def _parsed(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and 0 <= (parsed.port or 0) < 2**16:
            return parsed
    raise ModelUnusable("The endpoint is not a valid URL. Give one such as http://localhost:8000/v1.")


async def _events(response: httpx.Response) -> AsyncIterator[bytes]:
    """The data of each whole event. httpx's own lines also break at U+2028, which JSON may hold raw."""
    pending = b""
    data: list[bytes] = []
    async for received in response.aiter_bytes():
        *lines, pending = (pending + received).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line.removeprefix(b"data:").strip())
            elif not line.strip() and any(data):
                yield b"\n".join(data)
                data = []


def _complaint(response: httpx.Response) -> str:
    with suppress(ValidationError):
        if fault := Chunk.model_validate_json(response.content).fault:
            return fault.message
    return response.text or response.reason_phrase


def _retry_after(response: httpx.Response) -> float:
    with suppress(ValueError):
        return float(response.headers.get("Retry-After", ""))
    return 0.0
