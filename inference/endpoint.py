"""A model behind an OpenAI-compatible server, such as vLLM, SGLang or llama-server."""

import asyncio
import copy
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import date
from typing import Any

from inference.conversation import (
    ContextFull,
    Delta,
    InferenceError,
    Mark,
    ModelUnusable,
    Reply,
    Request,
    RequiredCall,
    ToolSpec,
    Turn,
    Usage,
    UserTurn,
)
from inference.endpoint_client import Client, LimitRefused, retrying
from inference.endpoint_reply import Draft, Unrepeated
from inference.endpoint_request import estimate, estimate_opening, estimate_turns, request_body
from inference.prompts import prompt

DEFAULT_WINDOW = 32768
# What Apodex's own agent allows. Half of it may be reasoning.
_REPLY_TOKENS = 32768


class EndpointModel:
    parameters = None

    def __init__(self, client: Client, name: str, window: int) -> None:
        self._client = client
        self.name = name
        self.window = window
        self.reply_tokens = min(_REPLY_TOKENS, window)

    @classmethod
    async def connect(
        cls, url: str, *, model: str | None, api_key: str | None, window: int | None
    ) -> "EndpointModel":
        client = Client(url, api_key)
        try:
            offered = await client.models()
            chosen = next((each for each in offered if model in (None, each.id, *each.aliases)), None)
            if chosen is None:
                names = client.quoted(", ".join(each.id for each in offered)) or "none"
                wanted = "" if model is None else f" {model!r}"
                raise ModelUnusable(
                    f"{client.address} has no model{wanted}. Choose from its models: {names}."
                )
        except BaseException:
            await client.close()
            raise
        return cls(
            client, model or chosen.id, min(filter(None, (window, chosen.window)), default=DEFAULT_WINDOW)
        )

    @property
    def thinks(self) -> bool:
        return True

    def count(self, text: str) -> int:
        return estimate(text)

    def start(
        self,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        thinking: bool | None = None,
        today: date | None = None,
        transient: bool = False,
    ) -> "EndpointConversation":
        return EndpointConversation(self._client, self.name, self.window, system, tools, thinking)

    async def close(self) -> None:
        await self._client.close()


class EndpointConversation:
    def __init__(
        self,
        client: Client,
        model: str,
        window: int,
        system: str,
        tools: Sequence[ToolSpec],
        thinking: bool | None,
    ) -> None:
        self._client = client
        self._model = model
        self._window = window
        self._system = system
        self._tools = tuple(tools)
        self._thinking = thinking
        self._turns: tuple[Turn, ...] = ()
        # Pairs of a number of turns and their tokens. After the first, the server counted them.
        self._sizes: tuple[tuple[int, int], ...] = ((0, estimate_opening(system, tools)),)
        self._generating = False
        # The attempt that is streaming, and the scope that stops it.
        self._streaming: tuple[Draft, asyncio.Timeout] | None = None

    @property
    def turns(self) -> Sequence[Turn]:
        return self._turns

    @property
    def free_tokens(self) -> int:
        return max(0, self._window - self._used_tokens())

    def append(self, turn: Turn) -> None:
        self._require_idle()
        self._turns += (turn,)

    async def generate(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        self._require_idle()
        if not self.free_tokens:
            raise ContextFull(
                f"The conversation takes about {self._used_tokens()} tokens and the window holds "
                f"{self._window}. Start a new one, or give it less to read."
            )
        request = replace(request, max_tokens=min(request.max_tokens, self.free_tokens))
        drafts: list[Draft] = []
        thought = ""
        self._generating = True
        try:
            while not (reply := await self._ask(request, thought, drafts, on_delta)):
                thought = _after(thought, drafts[-1].interrupted()).thinking
                drafts.clear()
        except InferenceError:
            raise
        except BaseException:
            if begun := [draft for draft in drafts if draft.begun]:
                self._record(_after(thought, begun[-1].interrupted()))
            elif thought:
                self._record(Reply(thinking=thought, stop="interrupted"))
            raise
        finally:
            self._generating = False
        return self._record(_after(thought, reply))

    def answer_now(self) -> None:
        if self._streaming:
            draft, scope = self._streaming
            if draft.thinking and not scope.expired():
                scope.reschedule(0)

    def mark(self) -> Mark:
        return Mark(len(self._turns))

    def rewind(self, mark: Mark) -> None:
        self._require_idle()
        self._turns = self._turns[: mark.turns]
        self._sizes = tuple(size for size in self._sizes if size[0] <= mark.turns)

    def fork(self) -> "EndpointConversation":
        twin = copy.copy(self)
        twin._generating, twin._streaming = False, None
        return twin

    def close(self) -> None:
        """The server keeps nothing that needs releasing."""

    async def _ask(
        self, request: Request, thought: str, drafts: list[Draft], on_delta: Callable[[Delta], None]
    ) -> Reply | None:
        """None if `answer_now` stopped the stream. Each attempt is added to `drafts`."""
        body = self._body(request, thought)
        shown = Unrepeated(on_delta)

        async def attempt() -> Reply | None:
            shown.restart()
            drafts.append(draft := Draft(shown.show))
            if not await self._stream(body, draft):
                return None
            return draft.finish(self._turns, only_one_call=isinstance(request.form, RequiredCall))

        try:
            return await retrying(attempt)
        except (ContextFull, LimitRefused):
            # vLLM and SGLang also refuse a prompt that fits, when a reply of max_tokens would not.
            del body["max_tokens"]
            return await retrying(attempt)

    async def _stream(self, body: dict[str, Any], draft: Draft) -> bool:
        """False if `answer_now` stopped it."""
        with suppress(TimeoutError):
            async with aclosing(self._client.chunks(body)) as chunks, asyncio.timeout(None) as scope:
                self._streaming = draft, scope
                try:
                    async for chunk in chunks:
                        draft.add(chunk)
                finally:
                    self._streaming = None
                return True
        return False

    def _body(self, request: Request, thought: str) -> dict[str, Any]:
        """With the `thought` that `answer_now` cut short, it asks for the rest of the reply."""
        turns, thinking = self._turns, self._thinking
        if thought:
            # Templates drop the reasoning before a user's message, and llama-server may refuse a last message
            # that is the assistant's. So the thought goes as speech, with a message after it.
            turns, thinking = (*turns, Reply(thought), UserTurn(prompt("answer_now"))), False
            left = max(request.max_tokens - estimate(thought), request.max_tokens // 4, 1)
            request = replace(request, max_tokens=left, thinking_tokens=0)
        return request_body(self._model, self._system, self._tools, turns, thinking, request)

    def _record(self, reply: Reply) -> Reply:
        if reply.usage.prompt_tokens:
            self._sizes += (
                (len(self._turns) + 1, reply.usage.prompt_tokens + reply.usage.completion_tokens),
            )
        else:
            # Token budgets must still run out on a server that reports no usage.
            reply = replace(reply, usage=Usage(self._used_tokens(), 0, estimate_turns([reply])))
        self._turns += (reply,)
        return reply

    def _used_tokens(self) -> int:
        turns, tokens = self._sizes[-1]
        return tokens + estimate_turns(self._turns[turns:])

    def _require_idle(self) -> None:
        if self._generating:
            raise InferenceError("A reply is still being written. Wait for it, or cancel it first.")


def _after(thought: str, reply: Reply) -> Reply:
    """The reply with the thought that was cut short before it, which the server counted as prompt."""
    if not thought:
        return reply
    usage = reply.usage
    moved = min(estimate(thought), max(usage.prompt_tokens - usage.cached_tokens - 1, 0))
    usage += Usage(prompt_tokens=-moved, completion_tokens=moved)
    return replace(reply, thinking=f"{thought}\n\n{reply.thinking}".strip(), usage=usage)
