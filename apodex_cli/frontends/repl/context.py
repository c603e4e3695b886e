"""What a command has to hand, and how a task is seen through from the prompt."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from rich.table import Table

from apodex_cli.app.controller import Controller
from apodex_cli.app.launch import Invocation
from apodex_cli.app.outcome import Outcome
from apodex_cli.frontends.questions import NO, YES, ask
from apodex_cli.frontends.repl.approvals import Approvals
from apodex_cli.frontends.repl.view import View
from apodex_cli.frontends.safe import plain
from apodex_cli.frontends.summary import summary
from apodex_cli.session.events import Choice
from apodex_cli.verify.discovery import projects_test_command


class Stopped(Exception):
    """A task ended early, and the user has been told why."""


@dataclass(frozen=True)
class ReplContext:
    controller: Controller
    view: View
    approvals: Approvals
    invocation: Invocation
    """As on the command line."""
    leave: Callable[[], None]
    _offered: set[str] = field(default_factory=set)
    """The sessions in which the project's tests have been offered."""

    async def task(self, text: str, choice: Choice | None = None) -> None:
        controller = self.controller
        while True:
            try:
                outcome = await controller.run(text, choice=choice)
            except (Exception, asyncio.CancelledError):
                # It never began, so the log does not have it.
                controller.steering.insert(0, text)
                raise
            if outcome.stop or not controller.planning or choice == "ask" or self.invocation.ask:
                break
            text = await ask("Carry out this plan? [y, n, or say what to change]")
            if text.lower() in NO:
                controller.decline_plan()
                return self.view.say("Still planning. /plan turns that off.", "dim")
            if text.lower() in YES:
                outcome = await controller.carry_out_plan()
                break
        # Before the summary, since the user takes that as the end of the task.
        tests = await self._tests_to_offer(outcome)
        self._conclude(outcome)
        if tests:
            self.view.say(f"`/check tests` runs `{tests}`, now and for each later task.", "cyan")
        return None

    async def shell(self, command: str) -> None:
        outcome = await (await self.controller.ready()).shell(command)
        if outcome.stop:
            self._conclude(outcome)
        self.view.say(outcome.answer)

    def table(self, rows: Iterable[tuple[str, ...]]) -> None:
        rows = list(rows)
        table = Table.grid(padding=(0, 2))
        for number in range(len(rows[0])):
            table.add_column(style="" if number else "cyan", overflow="fold")
        for row in rows:
            table.add_row(*map(plain, row))
        self.view.console.print(table, soft_wrap=False)

    async def _tests_to_offer(self, outcome: Outcome) -> str | None:
        """After the first change that nothing checked. It is no question, so it holds nobody up."""
        session_id = self.controller.session.id
        if outcome.stop or not outcome.changed or outcome.checks or session_id in self._offered:
            return None
        self._offered.add(session_id)
        return await projects_test_command((await self.controller.ready()).workspace)

    def _conclude(self, outcome: Outcome) -> None:
        self.view.console.print(summary(outcome, self.controller.session))
        if outcome.stop:
            raise Stopped
