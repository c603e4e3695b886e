"""The commands and required files that decide whether a task is done."""

import time
from collections.abc import Sequence

from apodex_cli.session import history
from apodex_cli.session.events import Checked, CheckKind, Stepped
from apodex_cli.tools.clipping import clip_pageable, with_ending
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.deliverables import shortfall
from apodex_cli.verify.tampering.audit import audit
from apodex_cli.verify.tampering.policy import ChangesRefused, Policy, Ruling, refusal

# A check that loops for ever must not use up a timed task, so it may be silent for only a share of the time.
_FIRST_SHARE, _LATER_SHARE, _LEAST_SILENCE = 1 / 8, 1 / 40, 3
# One that is only slow gets longer each time, and well over what it has once taken.
_GROWTH, _MARGIN = 1.5, 3


class Checks:
    def __init__(
        self,
        commands: Sequence[str],
        required: Sequence[str],
        workspace: Workspace,
        policy: Policy,
        char_budget: int,
        timeout: float | None = None,
    ) -> None:
        """`policy` rules on changed tests. `timeout` is the whole task's."""
        self.commands = commands
        self.required = required
        self.seconds = 0.0
        self.cut_short = False
        """Whether a command was stopped early for its silence, and so may yet pass."""
        self._workspace = workspace
        self._log = workspace.ledger.log
        self._policy = policy
        self._char_budget = char_budget
        self._timeout = timeout
        self._silence: float = _LEAST_SILENCE
        self._ran: list[Checked] = []
        self._delivered: list[Checked] = []
        self._ran_after: tuple[Stepped | None, str] | None = None
        self._audited = False

    @property
    def results(self) -> list[Checked]:
        return self._ran + self._delivered

    @property
    def failing(self) -> list[Checked]:
        return [result for result in self.results if not result.passed]

    def recall(self, results: Sequence[Checked]) -> None:
        """The files are back where they gave these results."""
        self._delivered = [result for result in results if result.kind is CheckKind.FILE]
        self._ran = [result for result in results if result.kind is not CheckKind.FILE]
        self._ran_after = None

    async def are_current(self) -> bool:
        """Results stand until the agent takes a step or any file changes."""
        state = history.last(self._log.events, Stepped), await self._workspace.ledger.now()
        return not self.commands or self._ran_after == state

    async def describe_the_files(self) -> bool:
        """Looser than `are_current`: whether the files are as a full run of the commands left them."""
        ended = self._ran_after[0] if self._ran_after else None
        unchanged = ended is not None and ended.after == await self._workspace.ledger.now()
        return not self.commands or (unchanged and not self.cut_short)

    async def run(self, *, patiently: bool = False) -> None:
        """Runs everything, and audits a pass. Raises ChangesRefused if the policy's no is final."""
        await self.run_commands(patiently=patiently)
        await self.look_for_files()
        if self._ran and not self.failing and not self._audited:
            # A pass whose audit is cut short must not be reported.
            passed, self._ran = self._ran, []
            fault, ruling = await self._tampering()
            refused = [self._log.append(Checked.of(CheckKind.TAMPERING, fault))] if fault else []
            self._ran, self._audited = passed + refused, True
            if ruling is Ruling.REFUSED:
                raise ChangesRefused

    async def look_for_files(self) -> None:
        self._delivered = [
            self._log.append(Checked.of(CheckKind.FILE, await shortfall(self._workspace, path), path))
            for path in self.required
        ]

    async def run_commands(self, *, patiently: bool = False) -> None:
        if not self.commands or (not (patiently and self.cut_short) and await self.are_current()):
            return
        started, self.cut_short = time.monotonic(), False
        share = _LATER_SHARE if self._ran else _FIRST_SHARE
        silence = max(self._timeout * share, self._silence) if self._timeout and not patiently else None
        ran = [await self._run(command, silence) for command in self.commands]
        self.seconds = time.monotonic() - started
        if not self.cut_short:
            self._silence = max(self._silence, self.seconds * _MARGIN)
        elif silence and self._ran:
            self._silence = silence * _GROWTH
        self._ran, self._audited = ran, False
        if ended := history.last(self._log.events, Stepped):
            # A file saved while the checks ran may not have been tested.
            self._ran_after = (ended, ended.before)

    async def _tampering(self) -> tuple[str | None, Ruling | None]:
        found = await audit(self._workspace, self.commands)
        if found.trick or not found.tests:
            return found.trick, None
        ruling = await self._policy(found)
        return None if ruling is Ruling.ACCEPTED else refusal(found.tests), ruling

    async def _run(self, command: str, silence: float | None) -> Checked:
        result = await self._workspace.check(command, silence)
        self.cut_short |= result.silenced
        output = await clip_pageable(result.output.rstrip(), self._workspace, self._char_budget)
        return self._log.append(
            Checked(
                command=command,
                passed=result.exit_code == 0 and not result.timed_out,
                exit_code=result.exit_code,
                output=with_ending(output, result, self._workspace.command_timeout),
            )
        )
