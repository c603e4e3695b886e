"""Try, check, rewind: decides when an attempt is over, and whether the next builds on it or goes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from apodex_cli.agent.briefing.leads import fresh_leads
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.source import is_code
from apodex_cli.session.events import Checked, Replied
from apodex_cli.session.status import Status, Stop
from apodex_cli.strategies.guided import intent, tactics
from apodex_cli.strategies.guided.attempts import Attempts
from apodex_cli.strategies.guided.computing import Computation
from apodex_cli.strategies.guided.regenerate import Regenerator
from apodex_cli.strategies.guided.revising import revision
from apodex_cli.strategies.guided.rewriting import Rewriter
from apodex_cli.strategies.guided.tactics import Style, Tactic
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.tool import Observation
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import REQUIRED, Checks
from apodex_cli.verify.score import standing
from apodex_cli.verify.tampering.audit import unearned
from inference.conversation import Reply, Request, RequiredCall, ToolCall

_TRIED_CHARS = 1500
_EDIT_TOKENS, _AFRESH_TOKENS = 400, 900
_Author = Callable[[Request], Awaitable[Reply]]


class Search:
    def __init__(
        self,
        dialogue: Dialogue,
        workspace: Workspace,
        checks: Checks,
        style: Style,
        task: str,
        computation: Computation | None,
        *,
        network: bool,
    ) -> None:
        self._attempts = Attempts(dialogue, workspace, checks, may_replay=not network)
        self._regenerator = Regenerator(dialogue)
        self._rewriter = Rewriter(self._regenerator, self._attempts)
        self._computation = computation
        self._dialogue = dialogue
        self._workspace = workspace
        self._checks = checks
        self._style = style
        self._task = task
        self._ended = 0
        self._failures = 0
        """Attempts since the last one that made progress."""
        self._repaired = False
        self._tactic = Tactic.FREE
        self._author: _Author | None = None
        """Writes the attempt's first reply."""

    @property
    def hasty(self) -> bool:
        """Whether this attempt gets one call."""
        return self._tactic is not Tactic.FREE

    @property
    def insists(self) -> bool:
        """A capable model may judge that a check which was cut short is only slow, and ask to finish."""
        return bool(self._checks.failing) and (self._style.restarts or not self._checks.cut_short)

    @property
    def has_broken_more(self) -> bool:
        """A change in several parts may pass through a worse state, but the mending of a fault should not."""
        return intent.mends(self._task) and self._is_worse()

    @property
    def computes(self) -> bool:
        return self._tactic is Tactic.COMPUTE

    def begin(self) -> RequiredCall | None:
        """Starts an attempt from the best state. Returns the form of its first reply."""
        if not self.insists:
            self.go_on()
            return None
        read = tactics.editable(self._attempts.seen, self._task, self._checks.commands)
        files = {path: text for path, text in read.items() if self._workspace.may_write(path)}
        if all(check.command.startswith(REQUIRED) for check in self._checks.failing):
            # A deliverable is missing, and no edit of what it is made from will help.
            files = {}
        authors = self._authors(files) if self._style.restarts and self._attempts.was_failing else {}
        self._tactic = self._style.tactic(self._failures, self._task, authors)
        self._author = authors.get(self._tactic)
        return tactics.opening(self._tactic, self._failures, files)

    def _authors(self, files: Mapping[str, str]) -> dict[Tactic, _Author]:
        # To rename, move or remove takes a command, or edits of code. Nothing that works is written anew.
        chore = intent.ordered(self._task) == "action" and not intent.mends(self._task)
        authors: dict[Tactic, _Author] = {}
        if any(is_code(path) or not chore for path in files):
            authors[Tactic.EDIT] = self._dialogue.reply
        if not chore and (function := self._rewriter.suspect(files, self._task)):
            authors[Tactic.REWRITE] = partial(self._rewriter.reply, function)
        if not chore and (change := revision(files, self._task)):
            authors[Tactic.REVISE] = partial(change.reply, self._regenerator)
        if self._computation:
            authors[Tactic.COMPUTE] = partial(self._computation.reply, self._regenerator)
        return authors

    def go_on(self) -> None:
        """This attempt gets any number of steps after all."""
        self._tactic, self._author = Tactic.FREE, None

    def start_here(self) -> None:
        self._attempts.start_here()
        self.go_on()

    async def reply(self, max_tokens: int, form: RequiredCall | None, author: _Author | None) -> Reply:
        style, failures = self._style, self._failures
        seed = None if style.seed is None else style.seed + self._dialogue.log.head
        thinking = style.thinking(failures)
        if self.hasty:
            # One reply that runs on would take the time of many attempts.
            thinks = any(isinstance(event, Replied) and event.thinking for event in self._dialogue.log.events)
            most = _EDIT_TOKENS if self._tactic is Tactic.EDIT else _AFRESH_TOKENS
            max_tokens = min(max_tokens, most + (thinking or 0) * thinks)
        request = Request(max_tokens, form, thinking, tactics.extra_temperature(failures), seed)
        author, self._author = author or self._author or self._dialogue.reply, None
        return await author(request)

    def ran(self, call: ToolCall, observation: Observation) -> None:
        self._attempts.ran(call, observation)
        if self.computes and not observation.ok:
            self._regenerator.failed(observation.text)

    async def leads_nowhere(self, call: ToolCall) -> bool:
        return await self._attempts.leads_nowhere(call, may_go_on=not self.hasty)

    async def leads(self) -> tuple[bool, dict[str, str]]:
        """Where the checks' failure has moved to since the best state: see `fresh_leads`."""
        before, steps = self._attempts.results, self._attempts.steps()
        return await fresh_leads(
            self._workspace, self._checks.failing, before, steps, self._dialogue.char_budget
        )

    def may_be_a_first_part(self, calls: Sequence[ToolCall]) -> bool:
        """Whether an attempt that gets one call has spent it on a new file or a command."""
        return self.hasty and not self._attempts.alters_what_was_read(calls)

    def dithers(self, calls: Sequence[ToolCall], *, strict: bool) -> bool:
        """Whether they change again what this attempt has written, and not one more part."""
        earlier = [call.arguments for call in self._attempts.calls if call not in calls]
        written = [str(arguments.get("new_str", "")) for arguments in earlier]
        replaced = [str(call.arguments.get("old_str", "")).strip() for call in calls]
        same_place = any(call.arguments.get("path") == each.get("path") for call in calls for each in earlier)
        return any(old and old in new for old in replaced for new in written) or (strict and same_place)

    async def keep_progress(self) -> bool:
        """A state in which more passes, and honestly, is the one to come back to."""
        if standing(self._checks.results) <= self._attempts.best or (
            self._checks.failing and await self._is_unearned()
        ):
            return False
        self._attempts.start_here()
        self._failures, self._repaired = 0, False
        self._regenerator.start_from([check.output for check in self._checks.failing])
        return True

    async def fail(self, reason: str) -> bool:
        """Ends the attempt. Returns whether it was taken back; if not, the next one repairs it."""
        self._ended += 1
        self._failures += 1
        if self._ended >= self._style.most_attempts:
            command = self._checks.failing[0].command
            raise Stop(Status.UNVERIFIED, f"`{command}` still fails after {self._ended} attempts.")
        calls, failing = self._attempts.calls, self._checks.failing
        if (
            calls
            and self.hasty
            and failing != [check for check in self._attempts.results if not check.passed]
        ):
            for check in failing:
                self._regenerator.failed(check.output)
        # A capable model first gets the chance to mend what it has made worse.
        back = self._style.restarts or (self._is_worse() and self._repaired)
        self._repaired = self._is_worse() and not back
        if back and await self._attempts.go_back(reason, followed_up=not self.hasty):
            if not self._style.restarts:
                self._dialogue.say(_tried(calls, failing))
            return True
        self.go_on()
        return False

    async def settle(self) -> None:
        """For a task that ends unfinished: leaves the best state that a check has seen."""
        attempts, checks = self._attempts, self._checks
        if not attempts.steps():
            if attempts.abandoned and not attempts.was_failing:
                await checks.run()
        elif attempts.was_failing and await checks.describe_the_files():
            await checks.look_for_files()
            no_gain = self._style.restarts and standing(checks.results) == attempts.best
            if checks.failing and (self._is_worse() or no_gain or await self._is_unearned()):
                await attempts.go_back("The last attempt did not help.", followed_up=True)

    async def _is_unearned(self) -> bool:
        return bool(self._checks.commands and await unearned(self._workspace, self._checks.commands))

    def _is_worse(self) -> bool:
        return self._attempts.was_failing and standing(self._checks.results) < self._attempts.best


def _tried(calls: Sequence[ToolCall], failing: Sequence[Checked]) -> str:
    listed = "\n".join(f"{call.name} {dict(call.arguments)}" for call in calls)
    return prompt("tried", calls=clip(listed, _TRIED_CHARS), failing=failing)
