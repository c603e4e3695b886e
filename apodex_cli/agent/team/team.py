"""Runs the board: the runtime starts the workers and waits for them, and the coordinator only decides."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from apodex_cli.agent import intent
from apodex_cli.agent.actor import Actor, Outfit
from apodex_cli.agent.briefing.briefing import Order, unheard
from apodex_cli.agent.briefing.orientation import orientation
from apodex_cli.agent.briefing.request import current_request
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.checks.checks import Checks
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.review.review import Review
from apodex_cli.agent.team.board import Board, is_wide, left_unfinished, moved, overlap
from apodex_cli.agent.team.planning import MOST_CARDS, Planner, in_jail
from apodex_cli.agent.team.reports import digest
from apodex_cli.agent.team.worker import Assignment, Crew
from apodex_cli.integrity.jobs import jobs
from apodex_cli.jail_paths import short_name
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Observed, Posted
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card, Claim
from apodex_cli.status import Status, Stop
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import input_files

_MOST_REPLANS = 3
_STEERING_SECONDS = 0.1
_LISTED_INPUTS = 40


class Team:
    def __init__(
        self, lead: Actor, outfit: Outfit, checks: Checks, budget: Budget, review: Review | None
    ) -> None:
        self._lead = lead
        self._outfit = outfit
        self._checks = checks
        self._budget = budget
        self._review = review
        self._log = lead.dialogue.log
        self._crew = Crew(lead.bench, outfit, checks, budget, review)
        self._board = Board(self._log)
        self._running: set[asyncio.Task[None]] = set()
        self._surroundings = self._request = ""
        self._files: Sequence[str] = ()
        self._steered = False
        self._earlier = 0
        """How many of the cards belong to a request that was stopped."""

    @property
    def doubts(self) -> list[Claim]:
        """What the review found wrong in the workers' reports."""
        reports = [card.report for card in self._board.cards[self._earlier :] if card.report]
        return [claim for report in reports for claim in report.claims if claim.verdict != "holds"]

    async def work(self, order: Order, steering: list[str], explain: Callable[[BaseException], Stop]) -> bool:
        """False, with the conversation as it was, if the task is not split. `explain` names a failure."""
        await self._look_around()
        board = self._board = Board(self._log, left_unfinished(self._log.events))
        resumes = bool(board.cards) and intent.carries_on(order.task)
        dialogue, start, task = self._lead.dialogue, self._log.head, unheard(order.task, self._lead.bench)
        self._request = current_request(self._log.events) if task == order.task else task
        self._earlier = 0 if resumes else len(board.cards)
        known = history.context(self._log.events)
        dialogue.say(self._introduction(order.opening if known else self._surroundings, task))
        if resumes:
            again = [card.model_copy(update={"report": None}) for card in board.having("blocked")]
            board.put(*(moved(card, "pending") for card in (*again, *board.having("active"))))
        else:
            board.put(
                *(moved(card, "completed") for card in board.having("pending", "active") if card.report)
            )
            stopped = board.having("pending", "active", "blocked")
            board.put(*(moved(card, "cancelled", "It was stopped.") for card in stopped))
            self._pass_on_reports()
            if not is_wide(cards := await self._plan()):
                dialogue.rewind(start, "")
                self._log.append(Notice(text="The task is not split: the coordinator works alone."))
                self._pass_on_reports()
                return False
            board.put(*cards)
        try:
            await self._dispatch(steering)
        except BaseException as failure:
            for worker in self._running:
                worker.cancel(explain(failure))
            await asyncio.gather(*self._running, return_exceptions=True)
            board.put(*(moved(card, "pending") for card in board.having("active")))
            raise
        return True

    def last_part(self, order: Order) -> Order:
        """What is left for the coordinator itself."""
        blocked = self._board.having("blocked")
        assigned = {path for card in self._board.cards for path in card.writes}
        # A deliverable that was nobody's may need every input, and not only those of the blocked tasks.
        narrow = assigned.issuperset(map(in_jail, self._checks.required))
        reads = [path for card in blocked for path in card.reads] if narrow else []
        opening = prompt("finish", blocked=blocked)
        return replace(order, task=self._request, opening=opening, inputs=(), role="coordinator", reads=reads)

    async def conclusion(self) -> str | None:
        """The answer, where the workers have left nothing to do. A small model would do it all again."""
        cards, checks = self._board.cards[self._earlier :], self._checks
        changed = [card.report.changed if card.state == "completed" and card.report else () for card in cards]
        if not (self._outfit.small and changed and all(changed)) or self._steered:
            return None
        await checks.run(patiently=True)
        if checks.failing or not checks.results:
            return None
        names = dict.fromkeys(short_name(path) for paths in changed for path in paths)
        return self._lead.dialogue.adopt((), prompt("concluded", names=names)).text

    def require_no_open_task(self) -> None:
        """A blocked task must have been made up for: by checks that failed and now pass, or by doing it."""
        events = self._log.events
        job, posted = jobs(events)[-1], history.last(events, Posted)
        if not posted or not (blocked := self._board.having("blocked")) or not all(job.at_first.values()):
            return
        later = history.since(events, posted.id)
        looked = any(isinstance(event, Observed) and event.ok for event in later)
        own = [step for step in job.steps if step.id > posted.id]
        written = [change.path for change in self._lead.bench.ledger.changes(own)]
        for card in blocked:
            heirs = [each.report for each in self._board.having("completed") if each.number > card.number]
            done = [*written, *(path for report in heirs if report for path in report.changed)]
            if not (overlap(card.writes, done) if card.writes else looked):
                raise Stop(Status.UNVERIFIED, f"Task {card.number} of the team is blocked. {card.reason}")

    async def _dispatch(self, steering: list[str]) -> None:
        board, dialogue, replans = self._board, self._lead.dialogue, 0
        while True:
            while steering:
                self._pass_on_reports()
                self._steered = True
                self._request += f"\n{steering[0]}"
                dialogue.say(steering.pop(0), by_user=True)
                if not steering:
                    board.put(*await self._plan())
            while len(self._running) < self._outfit.settings.workers and (card := board.next_to_start()):
                self._start(card)
            if self._running:
                ended, _ = await asyncio.wait(
                    self._running, timeout=_STEERING_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for worker in ended:
                    self._running.remove(worker)
                    worker.result()
                continue
            await self._settle_conflicts()
            self._pass_on_reports()
            # Asked whether anything is left, a small model always finds something.
            if not self._outfit.small and replans < _MOST_REPLANS:
                replans += 1
                board.put(*await self._plan())
            if not steering and not board.next_to_start():
                return

    def _start(self, card: Card) -> None:
        log = self._log.newcomer("worker")
        worker = card.worker if card.report else log.agent
        self._board.put(card := moved(card, "active").model_copy(update={"worker": worker}))
        needed = [each for each in self._board.cards if each.number in card.after]
        assignment = Assignment(
            card,
            self._request,
            self._introduction(self._surroundings, self._request),
            [digest(each, self._outfit.model.count) for each in needed],
            [
                each
                for each in self._board.having("pending", "active", "blocked")
                if each.number != card.number
            ],
        )
        self._running.add(asyncio.create_task(self._see_through(assignment, log)))

    async def _see_through(self, assignment: Assignment, log: Log) -> None:
        """A report is logged as soon as it is in, but nothing builds on it before its review."""
        card = assignment.card if assignment.card.report else await self._crew.see_through(assignment, log)
        if card.state != "blocked":
            if self._review:
                self._board.put(moved(card, "active"))
                card = _with_claims(card, await self._review.of_report(card))
            card = moved(card, "completed")
        self._board.put(card)

    async def _settle_conflicts(self) -> None:
        if self._review:
            cards = self._board.having("completed")
            settled = await self._review.conflicts(cards)
            self._board.put(*map(_with_claims, cards, settled))

    def _pass_on_reports(self) -> None:
        """Those that the coordinator has not yet read in this form."""
        told = "\n".join(turn.text for turn in history.context(self._log.events))
        reports = (
            digest(card, self._outfit.model.count) for card in self._board.having("completed", "blocked")
        )
        if fresh := [report for report in reports if report not in told]:
            self._lead.dialogue.say("\n\n".join(fresh))

    async def _plan(self) -> list[Card]:
        if len(self._board.cards) >= MOST_CARDS:
            return []
        await self._lead.compactor.make_room()
        planner = Planner(
            self._lead.dialogue, self._outfit, self._checks, self._budget, self._request, self._files
        )
        return await planner.changes(self._board)

    async def _look_around(self) -> None:
        bench = self._lead.bench
        inputs = await input_files(bench)
        self._files = [*await project_files(bench), *inputs]
        project = await orientation(bench, self._lead.dialogue.window, previews=False)
        self._surroundings = prompt("surroundings", project=project, inputs=inputs, most=_LISTED_INPUTS)

    def _introduction(self, opening: str, request: str) -> str:
        return prompt("request", opening=opening, request=request, required=self._checks.required)


def _with_claims(card: Card, claims: Sequence[Claim]) -> Card:
    return card.model_copy(
        update={"report": card.report and card.report.model_copy(update={"claims": tuple(claims)})}
    )
