"""One conversation with a served model: its requests, their retries, and the count of its tokens."""

import asyncio
import copy
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from inference.conversation import (
    CannotSee,
    ContextFull,
    Delta,
    InferenceError,
    Mark,
    Reply,
    Request,
    RequiredCall,
    Schema,
    Thought,
    ToolResult,
    ToolSpec,
    Turn,
    Usage,
    UserTurn,
    pictures_in,
)
from inference.endpoint_client import OVERFLOW, Client, Refused, Transient, retrying
from inference.endpoint_reply import Draft, Unrepeated
from inference.endpoint_request import (
    estimate,
    estimate_opening,
    estimate_turns,
    optional_fields,
    request_body,
)
from inference.endpoint_servers import ServedModel
from inference.endpoint_sight import Sight
from inference.endpoint_window import Window, least_tokens, most_reasoning, most_tokens
from inference.prompts import prompt

_VARYING_TOKENS = 64
"""What one prompt may have and the next may lack: a request for a call, or the opening of a reply."""


@dataclass(frozen=True)
class _Count:
    """The tokens of a conversation's first `turns` turns, of which the last is a reply."""

    turns: int
    tokens: int
    prompt_tokens: int = 0
    """Those of its prompt, less what belonged to that one request."""
    lasting: int = 0
    """Those of the prompt that no template would drop from a later one."""


class EndpointConversation:
    def __init__(
        self,
        client: Client,
        served: ServedModel,
        window: Window,
        sight: Sight,
        refused: set[str],
        system: str,
        tools: Sequence[ToolSpec],
        thinking: bool | None,
    ) -> None:
        self._client = client
        self._served = served
        self._window = window
        self._sight = sight
        self._refused = refused
        self._system = system
        self._tools = tuple(tools)
        self._thinking = thinking
        self._turns: tuple[Turn, ...] = ()
        self._opening = estimate_opening(system, tools)
        # After the first, the server counted them.
        self._counts: tuple[_Count, ...] = (_Count(0, self._opening),)
        self._generating = False
        # The attempt that is streaming, and the scope that stops it.
        self._streaming: tuple[Draft, asyncio.Timeout] | None = None

    @property
    def turns(self) -> Sequence[Turn]:
        return self._turns

    @property
    def free_tokens(self) -> int:
        return max(0, self._window.tokens - self._used_tokens())

    def append(self, turn: Turn) -> None:
        self._require_idle()
        self._turns += (turn,)

    async def generate(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        self._require_idle()
        if self._sight.fault and pictures_in(self._turns):
            raise CannotSee(self._sight.fault)
        if not self.free_tokens:
            raise ContextFull(
                f"The conversation takes about {self._used_tokens()} tokens and the window holds "
                f"{self._window.tokens}. {self._window.remedy}"
            )
        request = replace(request, max_tokens=min(request.max_tokens, self.free_tokens))
        drafts: list[Draft] = []
        thought = ""
        self._generating = True
        try:
            while not (reply := await self._ask(request, thought, drafts, on_delta)):
                thought = _after(thought, drafts[-1].interrupted()).thinking
                drafts.clear()
            if count := self._verified_count(reply.usage, request, thought):
                # A cut that the count hides shows at the next turn, but an answer has none.
                if not (reply.calls or thought):
                    await self._test_window(request, reply.usage.prompt_tokens)
                self._counts += (count,)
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
        self._counts = tuple(count for count in self._counts if count.turns <= mark.turns)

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
        shown = Unrepeated(on_delta)
        dropped: set[str] = set()
        body: dict[str, Any] = {}

        async def attempt() -> Reply | None:
            shown.restart()
            is_capped = thought or body.keys() & self._served.server.budget_fields
            drafts.append(
                draft := Draft(self._capping(None if is_capped else request.thinking_tokens, shown.show))
            )
            try:
                if not await self._stream(body, draft):
                    return None
            except Transient as failure:
                # llama-server and Ollama refuse a picture with HTTP 500.
                self._sight.examine(failure, self._turns)
                raise
            return draft.finish(self._turns, only_one_call=isinstance(request.form, RequiredCall))

        while True:
            body = self._body(request, thought, self._refused | dropped)
            try:
                reply = await retrying(attempt)
            except ContextFull as refusal:
                if "max_tokens" in dropped:
                    self._window.refused(refusal, self._used_tokens())
                    raise ContextFull(f"{refusal} {self._window.remedy}") from None
                # vLLM and SGLang also refuse a prompt that fits, when a reply of max_tokens would not.
                dropped.add("max_tokens")
            except Transient as failure:
                # llama-server's slots may share a window, which stays full until someone compacts.
                if OVERFLOW.search(str(failure)):
                    raise ContextFull(str(failure)) from None
                raise
            except Refused as refusal:
                fields = [*({"max_tokens"} - dropped), *optional_fields(self._served, body)]
                if not (named := next(filter(refusal.names, fields), None)):
                    self._sight.examine(refusal, self._turns)
                    raise
                dropped.add(named)
            else:
                self._refused |= dropped - {"max_tokens"}
                self._sight.accepted(self._turns)
                return reply

    def _capping(self, budget: int | None, on_delta: Callable[[Delta], None]) -> Callable[[Delta], None]:
        """Ends the thinking at about `budget` tokens, for a server that cannot."""
        thinking = ""

        def watch(delta: Delta) -> None:
            nonlocal thinking
            on_delta(delta)
            if budget and isinstance(delta, Thought):
                thinking += delta.text
                if estimate(thinking) >= budget:
                    self.answer_now()

        return watch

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

    def _body(self, request: Request, thought: str, refused: set[str]) -> dict[str, Any]:
        """With the `thought` that `answer_now` cut short, it asks for the rest of the reply."""
        turns = self._turns
        if thought:
            # Templates drop the reasoning before a user's message, and llama-server may refuse a last message
            # that is the assistant's. So the thought goes as speech, with a message after it.
            turns = (*turns, Reply(thought), UserTurn(prompt("answer_now")))
            left = max(request.max_tokens - estimate(thought), request.max_tokens // 4, 1)
            request = replace(request, max_tokens=left, thinking_tokens=0)
        return request_body(self._served, self._system, self._tools, turns, self._thinking, request, refused)

    def _verified_count(self, usage: Usage, request: Request, thought: str) -> _Count | None:
        """None if the server gave no count. Raises if its count shows that the prompt was cut."""
        read, last = usage.prompt_tokens, self._counts[-1]
        # Less than this is no count of the whole prompt, since even a cut one keeps its system text.
        if not read or (self._served.may_truncate and read < self._opening // 4):
            self._window.require_safe_uncounted(self._used_tokens())
            return None
        added = self._turns[last.turns :]
        is_held = isinstance(request.form, RequiredCall | Schema)
        # Templates drop reasoning: all of it at a user's message, and some keep only the latest reply's.
        earlier = [turn for turn in self._turns[: max(last.turns - 1, 0)] if isinstance(turn, Reply)]
        drops_all = is_held or thought or not all(isinstance(turn, ToolResult) for turn in added)
        kept = last.prompt_tokens - most_reasoning(earlier if drops_all else earlier[-1:])
        growth = least_tokens(added)
        # The prompt of a held reply may lack some of the tools.
        self._window.require_whole(read, max(kept, last.lasting) + growth - 2 * self._opening * is_held)
        steady = read - most_tokens([UserTurn(thought)]) - _VARYING_TOKENS
        lasting = max(last.lasting + growth, steady - most_reasoning(self._turns))
        return _Count(len(self._turns) + 1, read + usage.completion_tokens, steady, lasting)

    async def _test_window(self, request: Request, read: int) -> None:
        """Where a prompt may have been cut to a usual window, pads it past that and sees what is read."""
        if not (limit := self._window.doubtful_limit(self._used_tokens())):
            return
        *earlier, last = self._turns
        turns = (*earlier, replace(last, text=last.text + " padding" * (limit - read + _VARYING_TOKENS)))
        request = replace(request, max_tokens=1)
        body = request_body(
            self._served, self._system, self._tools, turns, self._thinking, request, self._refused
        )
        try:
            counts = [chunk.usage.prompt_tokens async for chunk in self._client.chunks(body) if chunk.usage]
        except ContextFull:
            # A server that refuses a long prompt has not cut the shorter one.
            return
        except InferenceError as error:
            raise InferenceError(f"Cannot tell whether the server cut the conversation. {error}") from None
        self._window.require_whole(max(filter(None, counts), default=0), limit + 1)

    def _record(self, reply: Reply) -> Reply:
        if not reply.usage.prompt_tokens:
            # Token budgets must still run out on a server that reports no usage.
            reply = replace(reply, usage=Usage(self._used_tokens(), 0, estimate_turns([reply])))
        self._turns += (reply,)
        return reply

    def _used_tokens(self) -> int:
        last = self._counts[-1]
        uncounted = self._turns[last.turns :]
        # Where a prompt that is too long gets no refusal, a low estimate would lose the task.
        return last.tokens + (most_tokens if self._served.may_truncate else estimate_turns)(uncounted)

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
