"""Sees one card through, with an agent of its own."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.agent.briefing.briefing import TaskSpec
from apodex_cli.agent.budget import Budget, Spent
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Ended, Task
from apodex_cli.session.failures import as_stop
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.jobs import jobs
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card
from apodex_cli.session.status import Status
from apodex_cli.strategies.actor import Actor, AgentConfig
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.team.board import moved
from apodex_cli.strategies.team.planning import in_jail
from apodex_cli.strategies.team.reports import report_on
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.review import Review

_ENDS_THE_TEAM = (Status.DENIED, Status.INTERRUPTED)


@dataclass(frozen=True)
class Assignment:
    card: Card
    request: str
    opening: str
    """The same for every worker, so that it is computed once."""
    reports: Sequence[str]
    """Of the cards that this one needs."""
    siblings: Sequence[Card]


@dataclass(frozen=True)
class Crew:
    """What the workers share."""

    workspace: Workspace
    config: AgentConfig
    checks: Checks
    budget: Budget
    review: Review | None

    async def see_through(self, assignment: Assignment, log: Log) -> Card:
        """The card's state comes from how the worker ended, never from what it says."""
        card, settings = assignment.card, self.config.settings
        workspace = self.workspace.for_worker(log, card.writes)
        limits = (settings.worker_turns, settings.max_tokens, settings.worker_tokens)
        budget = Budget(*limits, whole=self.budget, sharers=settings.workers)
        part = prompt("part", card=card, verbose=False)
        advice = task.advice if (task := history.last(self.workspace.ledger.log.events, Task)) else ""
        log.append(Task(text=Task.worded(f"{assignment.request}\n\n{part}"), advice=advice))
        actor, stop, findings = Actor(workspace, self.config), None, ""
        try:
            findings = await self._work(actor, assignment, budget)
        except (Exception, asyncio.CancelledError) as failure:
            stop = as_stop(failure)
            if stop.status in _ENDS_THE_TEAM or isinstance(failure, Spent | asyncio.CancelledError):
                raise
        finally:
            try:
                await actor.end(stop)
            finally:
                actor.dialogue.close()
                log.append(Ended.of(stop))
        report = await report_on(findings, workspace)
        card = moved(card, "blocked", str(stop)) if stop else moved(card, "completed")
        return card.model_copy(update={"report": report})

    async def _work(self, actor: Actor, assignment: Assignment, budget: Budget) -> str:
        card, workspace = assignment.card, actor.workspace
        checks = Checks(
            self._own_checks(assignment), await self._owed(card), workspace, self.config.settings.timeout
        )
        await checks.run_commands()
        order = TaskSpec(
            prompt("part", card=card, verbose=True),
            "\n\n".join([assignment.opening, *assignment.reports]),
            role="worker",
            reads=card.reads,
            request=assignment.request,
            cites=bool(self.review) and not self.config.small,
        )
        return await (await actor.begin(order, checks, budget, [])).work()

    async def _owed(self, card: Card) -> list[str]:
        """A file that exists may need no change, unless the user required it."""
        files = [path for path in card.writes if not path.endswith("/")]
        present = await self.workspace.existing(files)
        # What an earlier try left behind may be empty, or half written.
        ledger = self.workspace.ledger
        changes = ledger.changes(jobs(ledger.log.events)[-1].steps)
        required = {
            *map(in_jail, self.checks.required),
            *(each.path for each in changes if each.kind == "added"),
        }
        owed = [path for path in files if path not in present or path in required]
        return [short_name(path) for path in owed]

    def _own_checks(self, assignment: Assignment) -> list[str]:
        """The user's checks that fail and name this card's files alone. Any other is the coordinator's."""

        def names(words: set[str], card: Card) -> bool:
            stems = {PurePosixPath(path).stem for path in card.writes}
            return any(stems & {word, *re.split(r"[._-]", word), PurePosixPath(word).stem} for word in words)

        return [
            check.command
            for check in self.checks.failing
            if check.command in self.checks.commands
            and names(words := intent.words(f"{check.command}\n{check.output}"), assignment.card)
            and not any(names(words, sibling) for sibling in assignment.siblings)
        ]
