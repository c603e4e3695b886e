"""Runs the board: the runtime starts the workers and waits for them, and the coordinator only decides."""

import asyncio
from collections.abc import Callable, Sequence

from apodex_cli.agent.briefing.briefing import TaskSpec, unheard
from apodex_cli.agent.briefing.orientation import Survey
from apodex_cli.agent.briefing.request import current_request
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Notice
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card, Claim
from apodex_cli.session.status import Stop
from apodex_cli.strategies.actor import Actor, AgentConfig
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.team.board import Board, is_wide, left_unfinished, moved
from apodex_cli.strategies.team.handover import Handover
from apodex_cli.strategies.team.planning import MOST_CARDS, Planner
from apodex_cli.strategies.team.reports import digest
from apodex_cli.strategies.team.worker import Assignment, Crew
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.review import Review

_MOST_REPLANS = 3
_STEERING_SECONDS = 0.1
_LISTED_INPUTS = 40


class Team:
    def __init__(
        self,
        lead: Actor,
        config: AgentConfig,
        checks: Checks,
        budget: Budget,
        review: Review | None,
        project: Survey,
    ) -> None:
        self._lead = lead
        self._config = config
        self._checks = checks
        self._budget = budget
        self._review = review
        self._log = lead.dialogue.log
        self._crew = Crew(lead.workspace, config, checks, budget, review)
        self._board = Board(self._log)
        self._running: set[asyncio.Task[None]] = set()
        self._files = [*project.files, *project.inputs]
        self._surroundings = prompt(
            "surroundings",
            project=project.orientation(previews=False),
            inputs=project.inputs,
            most=_LISTED_INPUTS,
        )
        self._request = ""
        self._steered = False

    async def work(
        self, order: TaskSpec, steering: list[str], explain: Callable[[BaseException], Stop]
    ) -> Handover | None:
        """None, with the conversation as it was, if the task is not split. `explain` names a failure."""
        board = self._board = Board(self._log, left_unfinished(self._log.events))
        resumes = bool(board.cards) and intent.carries_on(order.task)
        dialogue, start, task = self._lead.dialogue, self._log.head, unheard(order.task, self._lead.workspace)
        self._request = current_request(self._log.events) if task == order.task else task
        earlier = 0 if resumes else len(board.cards)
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
                return None
            board.put(*cards)
        try:
            await self._dispatch(steering)
        except BaseException as failure:
            for worker in self._running:
                worker.cancel(explain(failure))
            await asyncio.gather(*self._running, return_exceptions=True)
            board.put(*(moved(card, "pending") for card in board.having("active")))
            raise
        return Handover(self._lead, self._checks, self._request, board, earlier, steered=self._steered)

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
            while len(self._running) < self._config.settings.workers and (card := board.next_to_start()):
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
            if not self._config.small and replans < _MOST_REPLANS:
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
            [digest(each, self._config.model.count) for each in needed],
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
            digest(card, self._config.model.count) for card in self._board.having("completed", "blocked")
        )
        if fresh := [report for report in reports if report not in told]:
            self._lead.dialogue.say("\n\n".join(fresh))

    async def _plan(self) -> list[Card]:
        if len(self._board.cards) >= MOST_CARDS:
            return []
        await self._lead.compactor.make_room()
        planner = Planner(
            self._lead.dialogue, self._config, self._checks, self._budget, self._request, self._files
        )
        return await planner.changes(self._board)

    def _introduction(self, opening: str, request: str) -> str:
        return prompt("request", opening=opening, request=request, required=self._checks.required)


def _with_claims(card: Card, claims: Sequence[Claim]) -> Card:
    return card.model_copy(
        update={"report": card.report and card.report.model_copy(update={"claims": tuple(claims)})}
    )
