"""The commands and required files that decide whether a task is done."""

import time
from collections.abc import Sequence

from apodex_cli.session import history
from apodex_cli.session.events import Checked, Stepped
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.deliverables import shortfall
from apodex_cli.verify.tampering.audit import HONEST_PASS, unearned

REQUIRED = "--require "
"""With a path after it, stands where a check has its command."""
_OUTPUT_CHARS = 1500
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
        timeout: float | None = None,
    ) -> None:
        """`timeout` is the whole task's."""
        self.commands = commands
        self.required = required
        self.seconds = 0.0
        self.cut_short = False
        """Whether a command was stopped early for its silence, and so may yet pass."""
        self._timeout = timeout
        self._silence: float = _LEAST_SILENCE
        self._workspace = workspace
        self._ran: list[Checked] = []
        self._delivered: list[Checked] = []
        self._ran_after: tuple[Stepped | None, str] | None = None

    @property
    def results(self) -> list[Checked]:
        return self._ran + self._delivered

    @property
    def failing(self) -> list[Checked]:
        return [result for result in self.results if not result.passed]

    def recall(self, results: Sequence[Checked]) -> None:
        """The files are back where they gave these results."""
        self._delivered = [result for result in results if result.command.startswith(REQUIRED)]
        self._ran = [result for result in results if result not in self._delivered]
        self._ran_after = None

    async def are_current(self) -> bool:
        """Results stand until the agent takes a step or any file changes."""
        return not self.commands or self._ran_after == await self._state()

    async def describe_the_files(self) -> bool:
        """Looser than `are_current`: whether the files are as a full run of the commands left them."""
        ended = self._ran_after[0] if self._ran_after else None
        unchanged = ended is not None and ended.after == await self._workspace.ledger.now()
        return not self.commands or (unchanged and not self.cut_short)

    async def run(self, *, patiently: bool = False) -> None:
        await self.run_commands(patiently=patiently)
        await self.look_for_files()

    async def look_for_files(self) -> None:
        self._delivered = [
            self._judged(REQUIRED + path, await shortfall(self._workspace, path)) for path in self.required
        ]

    async def run_commands(self, *, patiently: bool = False) -> None:
        if not (patiently and self.cut_short) and await self.are_current():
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
        if all(result.passed for result in ran) and (fault := await unearned(self._workspace, self.commands)):
            ran.append(self._judged(HONEST_PASS, fault))
        # Only now, so that a pass whose audit was cut short is not reported.
        self._ran = ran
        if ended := history.last(self._workspace.ledger.log.events, Stepped):
            # A file saved while the checks ran may not have been tested.
            self._ran_after = (ended, ended.before)

    async def _state(self) -> tuple[Stepped | None, str]:
        ledger = self._workspace.ledger
        return history.last(ledger.log.events, Stepped), await ledger.now()

    def _judged(self, name: str, fault: str | None) -> Checked:
        return self._workspace.ledger.log.append(
            Checked(command=name, passed=not fault, exit_code=int(bool(fault)), output=fault or "")
        )

    async def _run(self, command: str, silence: float | None) -> Checked:
        result = await self._workspace.check(command, silence)
        self.cut_short |= result.silenced
        return self._workspace.ledger.log.append(
            Checked(
                command=command,
                passed=result.exit_code == 0 and not result.timed_out,
                exit_code=result.exit_code,
                output=describe(result, self._workspace.command_timeout, _OUTPUT_CHARS),
            )
        )
