"""Try, check, rewind: decides when an attempt is over, and whether the next builds on it or goes back."""

from collections.abc import Sequence

from apodex_cli.agent import tactics
from apodex_cli.agent.attempts import Attempts
from apodex_cli.agent.checks import Checks
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.functions import Function
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.rewriting import Rewriter
from apodex_cli.agent.standing import standing
from apodex_cli.agent.tactics import Style, Tactic
from apodex_cli.session.events import Checked, Notice
from apodex_cli.status import Status, Stop
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.workbench import Workbench
from inference.conversation import Reply, Request, RequiredCall, ToolCall

_TRIED_ROOM = 1500


class Search:
    def __init__(
        self, dialogue: Dialogue, bench: Workbench, checks: Checks, style: Style, task: str, *, network: bool
    ) -> None:
        self.attempts = Attempts(dialogue, bench, checks, may_replay=not network)
        self._rewriter = Rewriter(dialogue, self.attempts, task)
        self._dialogue = dialogue
        self._bench = bench
        self._checks = checks
        self._style = style
        self._task = task
        self._ended = 0
        self._failures = 0
        """Attempts since the last one that made progress."""
        self._repaired = False
        self._tactic = Tactic.FREE
        self._function: Function | None = None

    @property
    def hasty(self) -> bool:
        """Whether this attempt gets one edit."""
        return self._tactic is not Tactic.FREE

    def begin(self) -> RequiredCall:
        """Starts an attempt from the best state."""
        files = tactics.editable(self.attempts.seen, self._task) if self.attempts.was_failing else {}
        function = self._rewriter.suspect(files) if self._style.restarts else None
        self._tactic = (
            self._style.tactic(self._failures, can_rewrite=bool(function)) if files else Tactic.FREE
        )
        self._function = function if self._tactic is Tactic.REWRITE else None
        return tactics.opening(self._tactic, self._failures, files)

    def go_on(self) -> None:
        """This attempt gets any number of steps after all."""
        self._tactic, self._function = Tactic.FREE, None

    def start_here(self) -> None:
        self.attempts.start_here()
        self.go_on()

    async def reply(self, max_tokens: int, form: RequiredCall | None) -> Reply:
        style, failures = self._style, self._failures
        seed = None if style.seed is None else style.seed + self._dialogue.log.head
        request = Request(max_tokens, form, style.thinking(failures), tactics.warmth(failures), seed)
        function, self._function = self._function, None
        return await (self._rewriter.reply(function, request) if function else self._dialogue.reply(request))

    async def leads_nowhere(self, call: ToolCall) -> bool:
        return await self.attempts.leads_nowhere(call, may_go_on=not self.hasty)

    def keep_progress(self) -> bool:
        """A state in which more passes is the one to come back to."""
        if standing(self._checks.results) <= self.attempts.best:
            return False
        self.attempts.start_here()
        self._failures, self._repaired = 0, False
        return True

    async def fail(self, reason: str) -> RequiredCall | None:
        """Ends the attempt. Returns the next one's form, or None if the next repairs this one."""
        self._ended += 1
        self._failures += 1
        if self._ended >= self._style.most_attempts:
            command = self._checks.failing[0].command
            raise Stop(Status.UNVERIFIED, f"`{command}` still fails after {self._ended} attempts.")
        calls, failing = self.attempts.calls, self._checks.failing
        if calls and self.hasty:
            self._rewriter.failed(failing)
        # A capable model first gets the chance to mend what it has made worse.
        back = self._style.restarts or (self._is_worse() and self._repaired)
        self._repaired = self._is_worse() and not back
        if back and await self.attempts.go_back(reason, followed_up=not self.hasty):
            if not self._style.restarts:
                self._dialogue.say(_tried(calls, failing))
            return self.begin()
        self.go_on()
        return None

    async def settle(self) -> None:
        """For a task that ends unfinished: leaves the best state that a check has seen."""
        attempts = self.attempts
        if not (attempts.was_failing and attempts.steps() and await self._checks.are_current()):
            return
        await self._checks.run()
        no_gain = self._style.restarts and standing(self._checks.results) == attempts.best
        if (self._is_worse() or no_gain) and await attempts.go_back("", followed_up=True):
            text = "The last attempt did not help, so the files are back at the best state."
            self._dialogue.log.append(Notice(text=text))

    def _is_worse(self) -> bool:
        return self.attempts.was_failing and standing(self._checks.results) < self.attempts.best


def _tried(calls: Sequence[ToolCall], failing: Sequence[Checked]) -> str:
    listed = "\n".join(f"{call.name} {dict(call.arguments)}" for call in calls)
    return prompt("tried", calls=clip(listed, _TRIED_ROOM), failing=failing)
