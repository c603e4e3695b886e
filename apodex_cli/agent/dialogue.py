"""Keeps the model's conversation equal to the log's current branch."""

import itertools
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Self

from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.repetition import RepetitionDetector
from apodex_cli.agent.showing import Showing
from apodex_cli.session import history
from apodex_cli.session.events import (
    Attached,
    Called,
    Compacted,
    Message,
    Observed,
    Replied,
    Rewound,
    Stepping,
)
from apodex_cli.session.history import Spoken
from apodex_cli.session.log import Log
from inference.conversation import (
    Calling,
    CannotSee,
    Conversation,
    Delta,
    Mark,
    Reading,
    Reply,
    Request,
    Schema,
    Speech,
    Thought,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
)
from inference.prefixes import common_length
from sandbox.tasks import task_group

_LEAST_RESULT_CHARS = 300
_LEEWAY = 30


class _Enough(Exception):
    """Stops a reply as it is being written."""


@dataclass(frozen=True)
class Question:
    """What is asked outside the conversation."""

    text: str
    system: str = prompt("consulted")
    suffices: Callable[[str], bool] = field(default=lambda speech: False)
    """Ends a reply early."""
    is_shown: bool = False
    """Whether the user reads the first reply as it is written."""
    thinks: bool = True
    pictures: tuple[Attached, ...] = ()


class Dialogue:
    """Turns are only ever written to the log. Resuming and going back are then the same catching up."""

    def __init__(self, log: Log, config: AgentConfig, system: str, tools: Sequence[ToolSpec]) -> None:
        self.log = log
        self._model = config.model
        self._thinking = config.settings.thinking
        self._result_chars = config.result_chars
        first_day = date.fromtimestamp(log.file.events[0].time) if log.file.events else None
        self._conversation = self._model.start(system, tools, thinking=self._thinking, today=first_day)
        self._showing = Showing(log, config)
        self._sampling: list[Conversation] = []
        self._mirrored: list[int] = []
        self._generating = False

    @classmethod
    def with_tools(cls, log: Log, config: AgentConfig) -> Self:
        specs = [tool.basic_spec() if config.guided else tool.spec() for tool in config.tools.values()]
        return cls(log, config, prompt("system", network=config.network), specs)

    @property
    def window(self) -> int:
        """It shrinks if a server proves to hold less than was assumed."""
        return self._model.window

    @property
    def free_tokens(self) -> int:
        self._catch_up()
        return self._conversation.free_tokens

    @property
    def char_budget(self) -> int:
        """For one result: a character for each free token, which leaves most of them for what follows."""
        return max(min(self.free_tokens, self._result_chars), _LEAST_RESULT_CHARS)

    def count(self, turns: Sequence[Spoken]) -> int:
        """Tokens, less the template's own."""
        replies = [turn for turn in turns if isinstance(turn, Replied)]
        calls = [json.dumps(dict(call.arguments)) for reply in replies for call in reply.calls]
        text = "\n".join([*(turn.text for turn in turns), *(reply.thinking for reply in replies), *calls])
        return self._model.count(text) + sum(each.tokens for each in history.pictures(turns))

    def say(self, text: str, *, by_user: bool = False, pictures: Sequence[Attached] = ()) -> None:
        self.log.append(Message(text=text, by_user=by_user, pictures=tuple(pictures)))

    async def reply(self, request: Request, *, quiet: bool = False) -> Reply:
        """One that starts to repeat itself is cut short, and comes back as interrupted."""
        try:
            return await self._reply(request, quiet)
        except CannotSee as refusal:
            await self._showing.transcribe(history.pictures(history.context(self.log.events)), str(refusal))
        self._mirrored = []
        return await self._reply(request, quiet)

    async def _reply(self, request: Request, quiet: bool) -> Reply:
        self._catch_up()
        repetition = RepetitionDetector()

        def on_delta(delta: Delta) -> None:
            if not quiet or isinstance(delta, Reading):
                self.log.show(delta)
            if (
                isinstance(delta, Speech | Thought)
                and not isinstance(request.form, Schema)
                and repetition.after(delta.text)
            ):
                raise _Enough

        self._generating = True
        try:
            await self._conversation.generate(request, on_delta)
        except _Enough:
            pass
        finally:
            self._generating = False
            written = [
                turn for turn in self._conversation.turns[len(self._mirrored) :] if isinstance(turn, Reply)
            ]
            self._mirrored += [self.log.append(Replied.of(reply)).id for reply in written]
        return written[0]

    async def aside(self, text: str, request: Request) -> Reply:
        """Asks something that the conversation then forgets."""
        head = self.log.head
        self.say(text)
        try:
            return await self.reply(request, quiet=True)
        finally:
            self.log.append(Rewound(parent=head, reason=""))

    async def sample(self, question: Question, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request, written together, with no tools and none of the conversation.

        The log keeps each as an aside.
        """
        try:
            return await self._sample(question, requests)
        except CannotSee as refusal:
            await self._showing.transcribe(question.pictures, str(refusal))
        return await self._sample(question, requests)

    async def _sample(self, question: Question, requests: Sequence[Request]) -> list[Reply]:
        thinking, head = self._thinking if question.thinks else False, self.log.head
        first = self._model.start(question.system, (), thinking=thinking, transient=True)
        first.append(self._showing.turn(question.text, question.pictures))
        self._sampling = [first, *(first.fork() for _ in requests[1:])]
        written, finished = itertools.count(1), list[int]()

        def straggles(length: int) -> bool:
            """The others wait for it, and a reply far longer than theirs has seldom stayed on the point."""
            return 2 * len(finished) >= len(requests) > 2 and length > 2 * max(finished) + _LEEWAY

        async def write(conversation: Conversation, request: Request) -> None:
            repetition, speech = RepetitionDetector(), []

            def on_delta(delta: Delta) -> None:
                if conversation is first and (question.is_shown or not isinstance(delta, Speech)):
                    self.log.show(delta)
                if isinstance(delta, Speech):
                    speech.append(delta.text)
                    if not question.is_shown:
                        self.log.show(Calling(next(written)))
                    repeats = not isinstance(request.form, Schema) and repetition.after(delta.text)
                    if repeats or straggles(len(speech)) or question.suffices("".join(speech)):
                        raise _Enough

            with suppress(_Enough):
                await conversation.generate(request, on_delta)
                finished.append(len(speech))

        asked = self.log.append(Message(text=question.text, pictures=question.pictures)).id
        try:
            async with task_group() as tasks:
                for conversation, request in zip(self._sampling, requests, strict=True):
                    tasks.create_task(write(conversation, request))
        finally:
            conversations, self._sampling = self._sampling, []
            replies = [turn for each in conversations for turn in each.turns if isinstance(turn, Reply)]
            for reply in replies:
                self.log.append(Replied.of(reply))
                self.log.append(Rewound(parent=asked, reason=""))
            self.log.append(Rewound(parent=head, reason=""))
            for conversation in conversations:
                conversation.close()
        return replies

    def answer_now(self) -> None:
        """Ends the thinking of the replies that are being written, if there are any."""
        for conversation in (self._conversation, *self._sampling):
            conversation.answer_now()

    def adopt(self, calls: Sequence[ToolCall], text: str = "") -> Reply:
        """These become the model's next reply."""
        return self.log.append(Replied.of(Reply(text, calls=tuple(calls)))).reply

    def close(self) -> None:
        self._conversation.close()

    def mark(self) -> int:
        self._catch_up()
        self._conversation.mark()
        return self.log.head

    def rewind(self, mark: int, reason: str) -> None:
        self.log.append(Rewound(parent=mark, reason=reason))

    def close_calls(self) -> None:
        """Answers the calls that an interrupt or a crash left open. They are never run again."""
        branch = history.branch(self.log.events)
        if replied := history.last(branch, Replied):
            later = [event for event in branch if event.id > replied.id]
            answered = sum(isinstance(event, Observed) for event in later)
            # Only a call that got as far as a step can have changed anything.
            began = history.last(later, Stepping)
            started = sum(
                isinstance(event, Called) for event in history.before(later, began.id if began else 0)
            )
            for index, call in enumerate(replied.calls[answered:], answered):
                text = prompt("not_run", started=index < started)
                self.log.append(Observed(call_id=call.id, name=call.name, text=text, ok=False))

    def _catch_up(self) -> None:
        if self._generating:
            return
        wanted = history.context(self.log.events)
        shared = common_length(self._mirrored, [event.id for event in wanted])
        if shared < len(self._conversation.turns):
            self._conversation.rewind(Mark(shared))
        for event in wanted[shared:]:
            self._conversation.append(self._turn(event))
        self._mirrored = [event.id for event in wanted]

    def _turn(self, event: Spoken) -> Turn:
        match event:
            case Message() | Compacted():
                return self._showing.turn(event.text, event.pictures)
            case Replied():
                return event.reply
            case Observed():
                return ToolResult(event.call_id, event.name, event.text)
