"""A conversation with a local model: a token sequence that grows only at its end."""

import copy
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import chain, filterfalse, pairwise

from inference.conversation import (
    CannotSee,
    ContextFull,
    Delta,
    InferenceError,
    Mark,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
    UserTurn,
    pictures_in,
)
from inference.drafting import Drafter
from inference.engine import Engine
from inference.generation import Generation
from inference.picture_tokens import is_stand_in
from inference.prefixes import common_length
from inference.snapshots import Worth
from inference.writer import Language, ReplyWriter

_REMEMBERED_TOKENS = 8192


class LocalConversation:
    def __init__(
        self,
        engine: Engine[tuple[Language, int]],
        language: Language,
        window: int,
        system: str,
        tools: Sequence[ToolSpec],
        thinking: bool,
        today: date,
        transient: bool = False,
    ) -> None:
        self._transient = transient
        self._today = today
        self._engine = engine
        self._language = language
        self._window = window
        self._system = system
        self._tools = tuple(tools)
        self._thinking = thinking
        self._turns: tuple[Turn, ...] = ()
        # For each reply, the tokens from the end of the reply before it to its own end.
        self._exchanges: tuple[tuple[int, ...], ...] = ()
        self._lead_in: list[int] | None = None
        self._marks: tuple[int, ...] = ()
        # For a number of turns, how many tokens stay the same whoever speaks next.
        self._branch_points: dict[int, int] = {}
        # Another try at a reply says much of it again, so these are kept to draft from.
        self._abandoned: tuple[int, ...] = ()
        self._generation: Generation | None = None

    @property
    def turns(self) -> Sequence[Turn]:
        return self._turns

    @property
    def tokens(self) -> list[int]:
        """What the model reads before its next reply."""
        return [*chain.from_iterable(self._exchanges), *self._since_last_reply()]

    @property
    def free_tokens(self) -> int:
        return max(0, self._window - len(self.tokens))

    def append(self, turn: Turn) -> None:
        self._require_idle()
        if isinstance(turn, Reply):
            written = self._language.framing.reply(turn, self._thinking)
            self._exchanges += ((*self._since_last_reply(), *written),)
        self._turns += (turn,)
        self._lead_in = None

    async def generate(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        self._require_idle()
        if request.max_tokens < 1:
            raise InferenceError(
                f"A reply cannot be limited to {request.max_tokens} tokens. Allow 1 or more."
            )
        prompt = self.tokens
        if (fault := self._language.projector.fault) and pictures_in(self._turns):
            raise CannotSee(fault)
        if len(prompt) >= self._window:
            raise ContextFull(
                f"The conversation takes {len(prompt)} tokens and the window holds {self._window}. "
                "Start a new one, or give it less to read."
            )
        limit = min(request.max_tokens, self._window - len(prompt))
        writer = ReplyWriter(self._language, request, self._tools, self._thinking, limit)
        language = self._language
        sources = [*self._blank_calls(), *self._abandoned, *filterfalse(is_stand_in, prompt)]
        drafter = Drafter(
            language.vocabulary, language.odds, sources, escapes=language.framing.dialect.escapes
        )
        generation = Generation(self, prompt, self._landmarks(), writer, drafter, self._transient)
        self._engine.submit(generation)
        self._generation, interrupted = generation, True
        try:
            await generation.stream(on_delta)
            interrupted = False
        finally:
            self._generation = None
            reply = writer.reply(len(prompt), generation.cached, interrupted=interrupted)
            if writer.written or not interrupted:
                self.append(reply)
        return reply

    def answer_now(self) -> None:
        if self._generation:
            self._generation.end_thinking()

    def mark(self) -> Mark:
        self._marks += (len(self._turns),)
        return Mark(len(self._turns))

    def rewind(self, mark: Mark) -> None:
        self._require_idle()
        for turn in self._turns[mark.turns :]:
            if isinstance(turn, Reply):
                self._abandoned += tuple(self._language.framing.reply(turn, self._thinking))
        self._abandoned = self._abandoned[-_REMEMBERED_TOKENS:]
        self._turns = self._turns[: mark.turns]
        self._exchanges = self._exchanges[: sum(isinstance(turn, Reply) for turn in self._turns)]
        self._marks = tuple(turns for turns in self._marks if turns <= mark.turns)
        self._branch_points = {turns: at for turns, at in self._branch_points.items() if turns <= mark.turns}
        self._lead_in = None

    def fork(self) -> "LocalConversation":
        self.mark()
        twin = copy.copy(self)
        twin._branch_points = dict(self._branch_points)
        twin._generation = None
        return twin

    def close(self) -> None:
        self._engine.release(self)

    def _blank_calls(self) -> Iterator[int]:
        """To draft a call's frame from, before the conversation has one."""
        for tool in self._tools:
            call = ToolCall(
                id="", name=tool.name, arguments=dict.fromkeys(tool.parameters.get("required", ()), "")
            )
            yield from self._language.vocabulary.encode(*self._language.framing.dialect.write(call))

    def _since_last_reply(self) -> list[int]:
        """Rendered together, because a template may group consecutive results in one turn."""
        if self._lead_in is None:
            self._lead_in = self._render(self._unanswered(len(self._turns)), first=not self._exchanges)
        return self._lead_in

    def _unanswered(self, turns: int) -> list[UserTurn | ToolResult]:
        unanswered: list[UserTurn | ToolResult] = []
        for turn in reversed(self._turns[:turns]):
            if isinstance(turn, Reply):
                break
            unanswered.insert(0, turn)
        return unanswered

    def _render(self, turns: Sequence[UserTurn | ToolResult], *, first: bool) -> list[int]:
        framing = self._language.framing
        if first:
            return framing.opening(self._system, self._tools, turns, self._thinking, self._today)
        return framing.between(turns, self._thinking)

    def _landmarks(self) -> dict[int, Worth]:
        """The places that a retry, a revert, a fork or a new conversation would start from."""
        places = [(turns, Worth.NOTE) for turns in self._marks]
        for turns, (before, turn) in enumerate(pairwise(self._turns), 1):
            if isinstance(turn, UserTurn):
                places.append((turns, Worth.TASK if isinstance(before, Reply) else Worth.NOTE))
        # An interrupt may come when the prompt is read and no reply has begun.
        places += [(len(self._turns), Worth.PROMPT_END), (0, Worth.OPENING)]
        places += [(turns, Worth.MARK) for turns in self._marks[-1:]]
        return {self._branch_point(turns): worth for turns, worth in sorted(places, key=lambda p: p[1])}

    def _branch_point(self, turns: int) -> int:
        if turns not in self._branch_points:
            replies = sum(isinstance(turn, Reply) for turn in self._turns[:turns])
            unanswered = self._unanswered(turns)
            answered = self._render(unanswered, first=not replies)
            # Line breaks, because they would merge with the one that ends a turn's header.
            continued = self._render([*unanswered, UserTurn("\n\n")], first=not replies)
            same = common_length(answered[:-1], continued)
            self._branch_points[turns] = sum(map(len, self._exchanges[:replies])) + same
        return self._branch_points[turns]

    def _require_idle(self) -> None:
        if self._generation:
            raise InferenceError("A reply is still being written. Wait for it, or cancel it first.")
