"""The loop: asks the model, runs its calls, and names a turn that failed. Strategies are built on it."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.call_shaped import is_call_shaped
from apodex_cli.agent.compaction import Compactor
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue, Question
from apodex_cli.agent.looking import open_picture, read_picture
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.events import Called, Observed
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.shell import BASH
from apodex_cli.tools.tool import Observation
from apodex_cli.tools.view_image import Viewing
from apodex_cli.tools.workspace import Workspace
from inference.conversation import ContextFull, Reply, Request, ToolCall
from sandbox.errors import FileError

_MOST_FAILED_TURNS = 3

Author = Callable[[Request], Awaitable[Reply]]
"""Writes a turn's reply. Unless a strategy gives another, it is the model in its conversation."""
Veto = Callable[[ToolCall], Awaitable[Observation | None]]
"""Gives what a call gets in place of being run, if anything."""


class Fault(Enum):
    """Why a turn failed."""

    REPETITION = "It kept repeating itself."
    BROKEN_REPLY = "Its reply broke off, or could not be used."
    EMPTY_REPLY = "Its reply was empty."
    CALL_AS_TEXT = "It wrote a call as text."
    REPEATED_CALL = "It kept repeating a call."
    CONTEXT_FULL = "The conversation did not fit the window."


@dataclass(frozen=True)
class Turn:
    reply: Reply
    observations: Sequence[Observation]
    fault: Fault | None
    """The model has been told of it, unless the window was full."""
    repeats: int = 0
    """How often before its calls have given these results, since a file last changed."""

    @property
    def changed(self) -> bool:
        return any(seen.changed for seen in self.observations)

    @property
    def declined(self) -> bool:
        return any(seen.declined for seen in self.observations)

    @property
    def is_answer(self) -> bool:
        return not (self.reply.calls or self.fault)


def stuck(reason: str) -> Stop:
    return Stop(Status.BUDGET, f"The model is stuck. {reason}")


class Agent:
    """One conversation at work on one task, alone or in a team."""

    def __init__(
        self,
        config: AgentConfig,
        workspace: Workspace,
        dialogue: Dialogue,
        budget: Budget,
        steering: list[str],
    ) -> None:
        self.config = config
        self.workspace = workspace
        self.dialogue = dialogue
        self.log = dialogue.log
        self.budget = budget
        self.steering = steering
        """What the user has typed meanwhile."""
        self.compactor = Compactor(dialogue, workspace, config.summary_tokens)
        self.results_seen = Counter[tuple[str, str]]()
        """Each call with its result, for as long as the model has it in sight and no file changes."""

    async def work(self) -> str:
        """Takes turns until the model answers. Every other ending is an exception."""
        failed = 0
        while True:
            await self.catch_up()
            turn = await self.turn()
            if turn.is_answer and not self.steering:
                return turn.reply.text
            failed = failed + 1 if turn.fault else 0
            # To look at a few things a second time is no loop.
            if turn.fault and min(failed, turn.repeats or failed) >= _MOST_FAILED_TURNS:
                raise stuck(turn.fault.value)

    async def catch_up(self) -> bool:
        """Passes on what the user typed, and compacts a full window. Returns whether it did either."""
        steered = bool(self.steering)
        while self.steering:
            self.dialogue.say(self.steering.pop(0), by_user=True)
        if moved_on := await self.compactor.make_room() or steered:
            self.results_seen.clear()
        return moved_on

    async def turn(
        self, request: Request | None = None, author: Author | None = None, veto: Veto | None = None
    ) -> Turn:
        """One reply, and its calls. The budget and the settings complete the `request`."""
        request, seed = request or Request(self.budget.reply_tokens), self.config.seed
        request = replace(
            request,
            max_tokens=min(request.max_tokens, self.budget.next_turn()),
            thinking_tokens=self.config.settings.thinking_tokens or request.thinking_tokens,
            seed=None if seed is None else seed + self.log.head,
        )
        try:
            reply = await (author or self.dialogue.reply)(request)
        except ContextFull as overflow:
            # The next `catch_up` compacts, since that is where a strategy expects to lose its marks.
            self.compactor.note_overflow(overflow)
            return Turn(Reply(), (), Fault.CONTEXT_FULL)
        self.budget.spend(reply.usage)
        return self._judged(reply, await self._run_calls(reply.calls, veto))

    async def sample(self, question: Question, *wanted: Request) -> list[Reply]:
        """Several replies to one question. They spend tokens, and no turn."""
        most, seed = self.budget.next_reply(), self.config.seed
        requests = [
            replace(
                request,
                max_tokens=min(request.max_tokens, most),
                thinking_tokens=self.config.settings.thinking_tokens or request.thinking_tokens,
                seed=None if seed is None else seed + len(wanted) * self.log.head + number,
            )
            for number, request in enumerate(wanted)
        ]
        replies = await self.dialogue.sample(question, requests)
        for reply in replies:
            self.budget.spend(reply.usage)
        return replies

    async def _run_calls(self, calls: Sequence[ToolCall], veto: Veto | None) -> list[Observation]:
        """Identical calls run once, unless a file was edited between them, or changed after a mere look."""
        observations: list[Observation] = []
        ran: dict[str, Observation] = {}
        for call in calls:
            async with self.workspace.tool_lock:
                self.log.append(Called(call_id=call.id, name=call.name, arguments=dict(call.arguments)))
                if twin := ran.get(_key(call)):
                    seen = Observation(prompt("duplicate"), ok=twin.ok)
                else:
                    seen = (veto and await veto(call)) or await self._run(call)
                    if seen.changed:
                        ran = {
                            key: each for key, each in ran.items() if each.changed and call.name == BASH.name
                        }
                    ran[_key(call)] = seen
                self._record(call, seen)
            observations.append(seen)
        return observations

    async def _run(self, call: ToolCall) -> Observation:
        try:
            seen = await self.config.tools.run(call, self.workspace, self.dialogue.char_budget)
        except Stop as stop:
            if stop.status is Status.DENIED:
                self._record(call, Observation(prompt("declined"), ok=False))
            raise
        return await self._view(seen) if isinstance(seen, Viewing) else seen

    async def _view(self, viewing: Viewing) -> Observation:
        """The picture goes in a question of its own, so it takes none of the conversation's window."""
        workspace, model, room = self.workspace, self.config.model, self.dialogue.char_budget
        try:
            picture, caveat = await open_picture(workspace, viewing.path, model.window // 2)
            question = Question(
                prompt("view", question=viewing.question), prompt("viewer"), pictures=(picture,)
            )
            replies = (
                [] if model.why_blind else await self.sample(question, Request(self.budget.reply_tokens))
            )
        except (FileError, ContextFull) as error:
            return Observation(f"Error: {error}", ok=False)
        if model.why_blind:
            text = await read_picture(workspace, viewing.path, room)
            return Observation(prompt("picture_unseen", name=picture.name, text=text))
        answer = workspace.jail.mask("".join(reply.text for reply in replies))
        if not answer.strip():
            return Observation("Error: the look gave no answer. Ask a narrower question.", ok=False)
        return Observation(f"{clip(answer, room)}\n{caveat}".strip())

    def _record(self, call: ToolCall, seen: Observation) -> None:
        self.log.append(
            Observed(call_id=call.id, name=call.name, text=seen.text, ok=seen.ok, declined=seen.declined)
        )

    def _judged(self, reply: Reply, observations: Sequence[Observation]) -> Turn:
        turn = Turn(reply, observations, None)
        results = {(_key(call), seen.text) for call, seen in zip(reply.calls, observations, strict=True)}
        if turn.changed or turn.declined:
            self.results_seen.clear()
            results.clear()
        repeats = min((self.results_seen[result] for result in results), default=0)
        self.results_seen.update(results)
        if reply.stop == "interrupted":
            fault, advice = Fault.REPETITION, prompt("repetition")
        elif reply.broken_call is not None or (reply.stop == "length" and not reply.calls):
            fault = Fault.BROKEN_REPLY
            advice = prompt("cut_off", call=reply.broken_call, length=reply.stop == "length")
        elif not (reply.calls or reply.text.strip()):
            fault, advice = Fault.EMPTY_REPLY, prompt("empty_reply")
        elif not reply.calls and is_call_shaped(reply.text, self.config.tools.values()):
            fault, advice = Fault.CALL_AS_TEXT, prompt("call_as_text")
        elif repeats:
            fault, advice = Fault.REPEATED_CALL, prompt("repeating")
        else:
            return turn
        self.dialogue.say(advice)
        return replace(turn, fault=fault, repeats=repeats)


def _key(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)
