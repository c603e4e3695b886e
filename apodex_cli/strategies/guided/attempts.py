"""Keeps the best state so far, takes the files and the model back to it, and knows what has been tried."""

import json
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.session import history
from apodex_cli.session.events import Stepped
from apodex_cli.session.jail_paths import full_path
from apodex_cli.strategies.guided.ownership import are_own
from apodex_cli.tools.create import CreateFile
from apodex_cli.tools.files import open_text
from apodex_cli.tools.replace import StrReplace, replaced
from apodex_cli.tools.shell import Bash
from apodex_cli.tools.tool import Observation, ToolError
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.score import Score, standing
from inference.conversation import ToolCall
from sandbox.errors import FileError

_Trail = tuple[str, ...]
"""The effects of an attempt's calls, for those that may have written something."""
_WRITERS = (StrReplace.name, CreateFile.name, Bash.name)


class Attempts:
    def __init__(self, dialogue: Dialogue, workspace: Workspace, checks: Checks, *, may_replay: bool) -> None:
        """With the network in reach, a command may not be run again to see what it wrote."""
        self._dialogue = dialogue
        self._workspace = workspace
        self._checks = checks
        self._may_replay = may_replay
        self.abandoned: list[ToolCall] = []
        """The calls whose changes were taken back, oldest first."""
        self.was_failing = False
        """Where nothing failed at the start, the checks cannot tell how much of the task is done."""
        self.start_here()

    def start_here(self) -> None:
        self._mark = self._dialogue.mark()
        self.seen = self._workspace.seen.copy()
        self.results = self._checks.results
        self.was_failing |= bool(self._checks.failing)
        self.calls: list[ToolCall] = []
        self._trail: _Trail = ()
        self._effects: dict[str, str] = {}
        self._dead_ends: dict[_Trail, bool] = {}
        """Each with whether the model was free to go on from it."""

    @property
    def best(self) -> Score:
        return standing(self.results)

    async def leads_nowhere(self, call: ToolCall, *, may_go_on: bool) -> bool:
        """Asked before each call. What failed as a whole attempt may still begin a longer one."""
        effect = self._effects[call.id] = await self._effect(call)
        was_followed_up = self._dead_ends.get((*self._trail, effect))
        return was_followed_up is not None and (was_followed_up or not may_go_on)

    def ran(self, call: ToolCall, observation: Observation) -> None:
        if observation.changed:
            self.calls.append(call)
        # What no checkpoint sees, such as a script in /tmp, makes a difference too.
        if observation.changed or (observation.ok and call.name in _WRITERS):
            self._trail += (self._effects[call.id],)

    def alters_what_was_read(self, calls: Sequence[ToolCall]) -> bool:
        """False for a new file or a command, which may be only the first part of a change."""
        paths = (full_path(str(call.arguments.get("path"))) for call in calls)
        return any(call.name == StrReplace.name for call in calls) or not self.seen.files.keys().isdisjoint(
            paths
        )

    async def go_back(self, reason: str, *, followed_up: bool) -> bool:
        """False where that might undo what is not the agent's own. Later attempts then start from here."""
        if not await self._take_back_files(reason):
            self.start_here()
            return False
        if self.calls and not self._checks.cut_short:
            self._dead_ends[self._trail] = followed_up
        self.abandoned += self.calls
        self.calls, self._trail = [], ()
        self._dialogue.rewind(self._mark, reason)
        self._workspace.seen = self.seen.copy()
        if self.was_failing:
            self._checks.recall(self.results)
        return True

    async def _take_back_files(self, reason: str) -> bool:
        ledger = self._workspace.ledger
        if steps := self.steps():
            plan = await ledger.plan_revert(steps)
            if any(entry.action not in ("restore", "delete") for entry in plan.entries):
                return False
            if not await are_own(self._workspace, steps, may_replay=self._may_replay):
                return False
            await ledger.revert("rewind", reason, steps, plan)
        return True

    def steps(self) -> list[Stepped]:
        return [
            step
            for step in history.standing_steps(self._workspace.ledger.log.events)
            if step.id > self._mark and step.by_model
        ]

    async def _effect(self, call: ToolCall) -> str:
        """Edits are the same if they leave the same text, however much they quote."""
        with suppress(ValidationError, ToolError, FileError):
            if call.name == StrReplace.name and self._checks.failing:
                edit = StrReplace.model_validate(call.arguments)
                file = await open_text(self._workspace, edit.path)
                return f"{file.path}\0{replaced(file, edit.old_str, edit.new_str)}"
            if call.name == CreateFile.name and self._checks.failing:
                whole = CreateFile.model_validate(call.arguments)
                return f"{await self._workspace.jail.resolve(whole.path)}\0{whole.content}"
        return json.dumps([call.name, call.arguments])
