"""Decides what follows each reply. It steps in only on evidence, so a capable model is left alone."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.status import Status, Stop
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.dictation import dictate
from apodex_cli.strategies.guided.search import Search
from apodex_cli.tools.read import ReadFile
from apodex_cli.tools.registry import EDITING
from apodex_cli.tools.shell import Bash
from apodex_cli.tools.tool import Observation
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.score import failure_signature, standing
from inference.conversation import Reply, RequiredCall, ToolCall

# Checks this quick cost less than a turn, so they run after each change while they fail.
_QUICK_CHECK_SECONDS = 10
_STUMBLES_PER_ATTEMPT = 2
_EDITORS = {spec.name for spec in EDITING}
_TRIES_AT_AN_ORDER = 4


@dataclass(frozen=True)
class Handling:
    strict: bool
    """For a small model, which describes work unless it is made to do it. The rest applies only then."""
    order: Literal["edit", "action"] | None
    dictated: Sequence[str]
    """Files that its first replies must write, one each."""
    terse: bool
    """Whether the task is over as soon as its checks pass, without a closing word."""


class Coach:
    def __init__(
        self,
        dialogue: Dialogue,
        checks: Checks,
        search: Search,
        confirm: Callable[[], Awaitable[None]] | None,
        handling: Handling,
    ) -> None:
        """With `confirm`, the task may be a mere question, so the user is asked before any pushing."""
        self._dialogue = dialogue
        self._checks = checks
        self._search = search
        self._confirm = confirm
        self._form = None if confirm else search.begin()
        self._stumbles = 0
        self._strict = self._may_remind = handling.strict
        self._dictated = list(handling.dictated)
        self._terse = handling.terse
        self._owed = 0
        """How many more replies must be calls, unless one carries out the order first."""
        if self._strict and not (self._form or self._dictated) and (order := handling.order):
            self._form = RequiredCall(0, (*EDITING, ReadFile.spec()) if order == "edit" else None)
            self._owed = _TRIES_AT_AN_ORDER if order == "edit" else 1
        self._made: set[tuple[str, str]] = set()
        """Each call with its result, since files last changed."""
        self._complaints = {failure_signature(checks.results)}
        self._repeats = False

    async def reply(self, max_tokens: int) -> Reply:
        self._repeats = False
        author = partial(dictate, self._dictated.pop(0), self._dialogue) if self._dictated else None
        return await self._search.reply(max_tokens, self._form, author)

    async def objection(self, call: ToolCall) -> Observation | None:
        """What a call gets in place of being run."""
        if not await self._search.leads_nowhere(call):
            return None
        self._repeats = True
        return Observation(prompt("dead_end"), ok=False)

    def ran(self, call: ToolCall, observation: Observation) -> None:
        self._search.ran(call, observation)

    async def accepts(self, reply: Reply, observations: Sequence[Observation]) -> bool:
        """Whether the task is finished. If not, the model has been told whatever it needs to go on."""
        if any(seen.declined for seen in observations):
            self.heard_user()
        elif reply.stop == "interrupted":
            self._dialogue.say(prompt("rambling"))
            await self._stumble("It kept repeating itself.")
        elif reply.broken_call is not None or (reply.stop == "length" and not reply.calls):
            self._dialogue.say(prompt("cut_off", call=reply.broken_call, length=reply.stop == "length"))
            await self._stumble("Its reply broke off, or could not be used.")
        elif reply.calls:
            await self._after_calls(reply.calls, observations)
            return self._terse and any(seen.changed for seen in observations) and await self._is_delivered()
        elif self._may_remind and intent.announces(reply.text):
            self._dialogue.say(prompt("announced"))
            self._form, self._may_remind = RequiredCall(preamble_tokens=0), False
        else:
            await self._checks.run(patiently=True)
            if not self._checks.failing:
                return True
            if self._confirm:
                await self._confirm()
                self._confirm = None
            await self._report_checks()
            await self._search.keep_progress()
            await self._stumble("It stopped with a check failing.")
        return False

    def heard_user(self) -> None:
        """Going back must never erase what the user said."""
        self._search.start_here()
        self._form, self._stumbles, self._owed, self._dictated = None, 0, 0, []

    def compacted(self) -> None:
        self._search.start_here()
        self._form = RequiredCall() if self._form else None

    async def _is_delivered(self) -> bool:
        checks = self._checks
        if self._dictated or checks.failing or not (checks.commands or checks.required):
            return False
        await checks.run(patiently=True)
        if checks.failing:
            await self._report_checks()
        return not checks.failing

    async def _after_calls(self, calls: Sequence[ToolCall], observations: Sequence[Observation]) -> None:
        made = {
            (json.dumps([call.name, call.arguments]), seen.text)
            for call, seen in zip(calls, observations, strict=True)
        }
        changed = any(seen.changed for seen in observations)
        repeated = not changed and made <= self._made
        self._made = set() if changed else self._made | made
        if changed:
            self._confirm = None
        if self._repeats and not changed:
            await self._stumble("It had tried that before.")
        elif repeated:
            self._dialogue.say(prompt("repeating"))
            if self._checks.failing and self._strict and not self._confirm:
                self._form = RequiredCall(tools=EDITING)
            await self._stumble("It kept repeating a call.")
        elif not self._checks.failing:
            if changed and self._owed:
                self._dialogue.say(prompt("acted"))
            self._owed = 0 if changed else max(self._owed - 1, 0)
            self._form, self._stumbles = self._form if self._owed else None, 0
        elif self._search.computes and not (changed and all(seen.ok for seen in observations)):
            await self._stumble("Its script failed.")
        elif changed:
            await self._after_change(calls)
        elif any(call.name in _EDITORS for call in calls):
            await self._stumble("Its edits did not apply.")
        elif any(call.name == Bash.name for call in calls) and not await self._checks.are_current():
            await self._after_command()
            if self._strict and self._checks.failing and not any(seen.ok for seen in observations):
                await self._stumble("Its commands failed.")

    async def _after_command(self) -> None:
        """A build or an install can mend what no checkpoint sees."""
        if self._checks.seconds > _QUICK_CHECK_SECONDS:
            self._form = self._form if self._strict else None
            return
        await self._checks.run()
        if not self._checks.failing:
            await self._report_checks()

    async def _after_change(self, calls: Sequence[ToolCall]) -> None:
        search = self._search
        if self._checks.seconds > _QUICK_CHECK_SECONDS and not self._checks.cut_short:
            self._form, self._stumbles = None, 0
            search.go_on()
            return
        await self._checks.run()
        leads_on = await self._report_checks()
        leads_on = leads_on and not (search.hasty and search.has_broken_more)
        familiar = failure_signature(self._checks.results) in self._complaints
        self._complaints.add(failure_signature(self._checks.results))
        if await search.keep_progress() or not self._checks.failing:
            self._form, self._stumbles = search.begin(), 0
        elif self._strict and not standing(self._checks.results).honest:
            self._stumbles = _STUMBLES_PER_ATTEMPT
            await self._stumble("It passed without mending the code.")
        elif (leads_on and not familiar) or search.may_be_a_first_part(calls):
            # A change in several parts fails until its last part is made.
            self._stumbles = 0
            search.go_on()
        elif search.hasty:
            await self._stumble("Its edit did not fix it.")
        elif familiar and search.dithers(calls, strict=self._strict):
            await self._stumble("Its edits did not help.")
        elif not familiar:
            self._stumbles = 0

    async def _report_checks(self) -> bool:
        """Returns whether the failure has moved on to a file that this attempt has not changed."""
        failing = self._checks.failing
        self._form = RequiredCall() if self._search.insists else None
        if not failing:
            self._dialogue.say(prompt("passing"))
            return False
        fresh, shown = await self._search.leads()
        self._dialogue.say(prompt("failing", failing=failing, files=shown.items()))
        return fresh

    async def _stumble(self, reason: str) -> None:
        self._stumbles += 1
        if self._stumbles < _STUMBLES_PER_ATTEMPT and not self._search.hasty:
            return
        if not self._checks.failing:
            raise Stop(Status.BUDGET, f"The model is stuck. {reason}")
        self._stumbles = 0
        if await self._search.fail(reason):
            self._form, self._made = self._search.begin(), set()
