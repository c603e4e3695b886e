"""What the workers leave to the coordinator, and whether the team's task then counts as done."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Observed, Posted
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.jobs import jobs
from apodex_cli.session.records import Card, Claim
from apodex_cli.session.status import Status, Stop, Unverified
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.team.board import Board, overlap
from apodex_cli.strategies.team.collating import collate
from apodex_cli.strategies.team.planning import in_jail
from apodex_cli.verify.checks import Checks


@dataclass(frozen=True)
class Handover:
    lead: Agent
    checks: Checks
    request: str
    board: Board
    earlier: int
    """How many of the cards belong to a request that was stopped."""
    steered: bool
    """Whether the user added to the request while the workers ran."""

    @property
    def doubts(self) -> list[Claim]:
        """What the review found wrong in the workers' reports."""
        reports = [card.report for card in self.board.cards[self.earlier :] if card.report]
        return [claim for report in reports for claim in report.claims if claim.verdict != "holds"]

    def last_part(self, task: TaskSpec) -> TaskSpec:
        """What is left for the coordinator itself."""
        blocked = self.board.having("blocked")
        assigned = {path for card in self.board.cards for path in card.writes}
        # A deliverable that was nobody's may need every input, and not only those of the blocked tasks.
        narrow = assigned.issuperset(map(in_jail, self.checks.required))
        reads = [path for card in blocked for path in card.reads] if narrow else []
        opening = prompt("finish", blocked=blocked)
        return replace(task, text=self.request, opening=opening, inputs=(), role="coordinator", reads=reads)

    async def conclusion(self, task: TaskSpec) -> str | None:
        """The answer, where the workers have left nothing to do, or only a query of their rows."""
        cards = self.board.cards[self.earlier :]
        if gathered := [card for card in cards if card.sought]:
            answer = await collate(Job(self.lead, task, self.checks, self.request), gathered)
            await self.checks.run(patiently=True)
            return None if self.checks.failing else answer
        changed = [card.report.changed if card.state == "completed" and card.report else () for card in cards]
        if cards and all(card.rewrites for card in cards) and not self.steered:
            return await self._rewritten(cards)
        if not (changed and all(changed)) or self.steered:
            return None
        await self.checks.run(patiently=True)
        if self.checks.failing or not self.checks.results:
            return None
        names = dict.fromkeys(short_name(path) for paths in changed for path in paths)
        return self.lead.dialogue.adopt((), prompt("concluded", names=names)).text

    async def _rewritten(self, cards: Sequence[Card]) -> str | None:
        """What a worker could not do a line at a time, the coordinator would not do either."""
        names = [short_name(path) for card in cards if card.report for path in card.report.changed]
        if not names:
            raise Unverified("The model took this for a change, and made none.")
        await self.checks.run(patiently=True)
        if self.checks.failing:
            return None
        answer = self.lead.dialogue.adopt((), prompt("concluded", names=names)).text
        if blocked := [card.reason for card in cards if card.state == "blocked"]:
            raise Unverified(" ".join(blocked), answer)
        return answer

    def require_no_open_task(self) -> None:
        """A blocked task must have been made up for: by checks that failed and now pass, or by doing it."""
        ledger = self.lead.workspace.ledger
        events = ledger.log.events
        job, posted = jobs(events)[-1], history.last(events, Posted)
        if not posted or not (blocked := self.board.having("blocked")) or not job.began_passing:
            return
        looked = any(isinstance(event, Observed) and event.ok for event in history.since(events, posted.id))
        written = [
            change.path for change in ledger.changes(step for step in job.steps if step.id > posted.id)
        ]
        for card in blocked:
            heirs = [each.report for each in self.board.having("completed") if each.number > card.number]
            done = [*written, *(path for report in heirs if report for path in report.changed)]
            if not (overlap(card.writes, done) if card.writes else looked):
                raise Stop(Status.UNVERIFIED, f"Task {card.number} of the team is blocked. {card.reason}")
