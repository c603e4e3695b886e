"""Keeps the best state so far, takes the files and the model back to it, and knows what has been tried."""

import json
from contextlib import suppress

from pydantic import ValidationError

from apodex_cli.agent import rewind
from apodex_cli.agent.loop import Agent, Author, Turn
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.events import Checked, Stepped
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.create import CREATE_FILE, Creation
from apodex_cli.tools.files import open_text
from apodex_cli.tools.replace import STR_REPLACE, Edit, replaced
from apodex_cli.tools.tool import Effect, Observation, ToolError
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.score import failure_signature, score
from apodex_cli.verify.tampering.audit import audit
from apodex_cli.verify.tampering.changed_tests import looks_weaker
from inference.conversation import Request, ToolCall
from sandbox.errors import FileError

_ATTEMPTS, _WORKERS_ATTEMPTS = 48, 4
DEAD_END = Observation(prompt("dead_end"), ok=False)
_Trail = tuple[str, ...]
"""The effects of an attempt's calls, for those that may have written something."""


def most_attempts(agent: Agent, *, is_worker: bool) -> int:
    most = agent.config.settings.attempts or _ATTEMPTS
    return min(most, _WORKERS_ATTEMPTS) if is_worker else most


class Attempts:
    def __init__(self, agent: Agent, checks: Checks, *, is_worker: bool, ended: int = 0) -> None:
        self.agent = agent
        self.checks = checks
        self._most = most_attempts(agent, is_worker=is_worker)
        self.ended = ended
        self.failures = 0
        """Attempts since the last one that made progress."""
        self.abandoned: list[ToolCall] = []
        """The calls whose changes were taken back, oldest first."""
        self.was_failing = False
        """Where nothing failed at the start, the checks cannot tell how much of the task is done."""
        self._signatures = {failure_signature(checks.results)}
        self._start_here()

    @property
    def failing_at_best(self) -> list[Checked]:
        return [check for check in self._best if not check.passed]

    async def catch_up(self) -> bool:
        """Going back must never erase what the user said, and cannot pass a compaction."""
        if moved_on := await self.agent.catch_up():
            self._start_here()
        return moved_on

    async def turn(self, request: Request | None = None, author: Author | None = None) -> Turn:
        """A change that has failed from this state is not run again."""

        async def veto(call: ToolCall) -> Observation | None:
            effects[call.id] = effect = await self._effect(call)
            return DEAD_END if (*self._trail, effect) in self._dead_ends else None

        effects: dict[str, str] = {}
        turn = await self.agent.turn(request, author, veto)
        for call, seen in zip(turn.reply.calls, turn.observations, strict=True):
            if seen.changed:
                self.calls.append(call)
            # What no checkpoint sees, such as a script in /tmp, makes a difference too.
            writes = (
                seen.ok and call.id in effects and self.agent.config.tools[call.name].effect is Effect.WRITES
            )
            if seen.changed or writes:
                self._trail += (effects[call.id],)
        if turn.declined:
            self._start_here()
        return turn

    def steps(self) -> list[Stepped]:
        return rewind.steps_since(self.agent, self.mark)

    def has_met_this_failure(self) -> bool:
        """Whether the checks have failed like this before. From now on they have."""
        known = len(self._signatures)
        self._signatures.add(failure_signature(self.checks.results))
        return len(self._signatures) == known

    async def keep_progress(self) -> bool:
        """A state in which more passes, without tampering, is the one to come back to."""
        if score(self.checks.results) <= score(self._best) or (
            self.checks.failing and await self._tampered()
        ):
            return False
        self._start_here()
        self.failures = 0
        return True

    async def fail(self, reason: str) -> bool:
        """Ends the attempt. Returns whether it was taken back; if not, the next one starts from here."""
        self.ended += 1
        self.failures += 1
        if self.ended >= self._most:
            command = self.checks.failing[0].command
            raise Stop(Status.UNVERIFIED, f"`{command}` still fails after {self.ended} attempts.")
        return await self._go_back(reason)

    async def settle(self) -> None:
        """For a task that ends unfinished: leaves the best state that a check has seen."""
        checks = self.checks
        if not self.steps():
            if self.abandoned and not self.was_failing:
                await checks.run_commands()
                await checks.look_for_files()
        elif self.was_failing and await checks.describe_the_files():
            await checks.look_for_files()
            if checks.failing and (score(checks.results) <= score(self._best) or await self._tampered()):
                await self._go_back("The last attempt did not help.")

    def _start_here(self) -> None:
        self.mark = rewind.mark(self.agent)
        self.was_failing |= bool(self.checks.failing)
        self.calls: list[ToolCall] = []
        """This attempt's calls that changed a file."""
        self._best = self.checks.results
        self._trail: _Trail = ()
        self._dead_ends: set[_Trail] = set()

    async def _go_back(self, reason: str) -> bool:
        if not await rewind.go_back(self.agent, self.mark, reason):
            self._start_here()
            return False
        if self.calls and not self.checks.cut_short:
            self._dead_ends.add(self._trail)
        self.abandoned += self.calls
        self.calls, self._trail = [], ()
        if self.was_failing:
            self.checks.recall(self._best)
        return True

    async def _tampered(self) -> bool:
        if not self.checks.commands:
            return False
        found = await audit(self.agent.workspace, self.checks.commands)
        return bool(found.trick or (found.tests and looks_weaker(found.tests)))

    async def _effect(self, call: ToolCall) -> str:
        """Edits are the same if they leave the same text, however much they quote."""
        workspace = self.agent.workspace
        with suppress(ValidationError, ToolError, FileError):
            if call.name == STR_REPLACE.name and self.checks.failing:
                edit = Edit.model_validate(call.arguments)
                file = await open_text(workspace, edit.path)
                return f"{file.path}\0{replaced(file, edit)[0]}"
            if call.name == CREATE_FILE.name and self.checks.failing:
                whole = Creation.model_validate(call.arguments)
                return f"{await workspace.jail.resolve(whole.path)}\0{whole.content}"
        return json.dumps([call.name, call.arguments])
