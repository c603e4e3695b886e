"""The commands and required files that decide whether a task is done."""

import time
from collections.abc import Sequence

from apodex_cli.agent.deliverables import shortfall
from apodex_cli.integrity.audit import HONEST_PASS, unearned
from apodex_cli.session import history
from apodex_cli.session.events import Checked, Stepped
from apodex_cli.tools.clipping import describe
from apodex_cli.tools.workbench import Workbench

REQUIRED = "--require "
"""With a path after it, stands where a check has its command."""
_OUTPUT_ROOM = 1500


class Checks:
    def __init__(self, commands: Sequence[str], required: Sequence[str], bench: Workbench) -> None:
        self.commands = commands
        self.required = required
        self.seconds = 0.0
        self._bench = bench
        self._ran: list[Checked] = []
        self._delivered: list[Checked] = []
        self._ran_after: tuple[Stepped | None, str] | None = None

    @property
    def results(self) -> list[Checked]:
        return self._ran + self._delivered

    @property
    def failing(self) -> list[Checked]:
        return [result for result in self.results if not result.passed]

    async def run(self) -> None:
        await self.run_commands()
        self._delivered = [
            self._judged(REQUIRED + path, await shortfall(self._bench, path)) for path in self.required
        ]

    async def run_commands(self) -> None:
        """Results stand until the agent takes a step or any file changes."""
        if not self.commands or self._ran_after == await self._state():
            return
        started = time.monotonic()
        ran = [await self._run(command) for command in self.commands]
        self.seconds = time.monotonic() - started
        if all(result.passed for result in ran) and (fault := await unearned(self._bench, self.commands)):
            ran.append(self._judged(HONEST_PASS, fault))
        # Only now, so that a pass whose audit was cut short is not reported.
        self._ran = ran
        if ended := history.last(self._bench.ledger.log.events, Stepped):
            # A file saved while the checks ran may not have been tested.
            self._ran_after = (ended, ended.before)

    async def _state(self) -> tuple[Stepped | None, str]:
        ledger = self._bench.ledger
        return history.last(ledger.log.events, Stepped), await ledger.now()

    def _judged(self, name: str, fault: str | None) -> Checked:
        return self._bench.ledger.log.append(
            Checked(command=name, passed=not fault, exit_code=int(bool(fault)), output=fault or "")
        )

    async def _run(self, command: str) -> Checked:
        result = await self._bench.check(command)
        return self._bench.ledger.log.append(
            Checked(
                command=command,
                passed=result.exit_code == 0 and not result.timed_out,
                exit_code=result.exit_code,
                output=describe(result, self._bench.command_timeout, _OUTPUT_ROOM),
            )
        )
