"""Runs the board: the runtime starts the workers and waits for them, and the coordinator only decides."""

import asyncio
from collections.abc import Sequence
from contextlib import closing

from apodex_cli.agent.briefing.briefing import unheard
from apodex_cli.agent.briefing.orientation import Survey, survey
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.request import request_text, standing_task
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Task
from apodex_cli.session.failures import as_stop
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card, Claim
from apodex_cli.strategies.solo import reviewed, work
from apodex_cli.strategies.team.board import Board, is_wide, left_unfinished, moved
from apodex_cli.strategies.team.handover import Handover
from apodex_cli.strategies.team.planning import MOST_CARDS, Planner
from apodex_cli.strategies.team.reports import digest
from apodex_cli.strategies.team.worker import Assignment, see_through
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.review import Review

_MOST_REPLANS = 3
_STEERING_SECONDS = 0.1
_LISTED_INPUTS = 40


async def team(lead: Agent, task: TaskSpec, checks: Checks) -> str:
    standing = await standing_task(history.branch(lead.log.events), lead.log, lead.config, lead.budget)
    with closing(Review(lead.workspace, lead.config, lead.budget, standing)) as opened:
        review = opened if lead.config.settings.reviews else None
        project = task.project or await survey(lead.workspace, lead.dialogue.window)
        if handover := await Team(lead, checks, review, project).work(task, standing):
            await checks.run_commands()
            # Given the floor when nothing is left, a small model would do it all again.
            ready = await handover.conclusion(task) if lead.config.guided else None
            answer = ready or await work(lead, handover.last_part(task), checks)
            handover.require_no_open_task()
        else:
            answer = await work(lead, task, checks)
        return (
            await reviewed(answer, review, lead, checks, handover.doubts if handover else ())
            if review
            else answer
        )


class Team:
    def __init__(self, lead: Agent, checks: Checks, review: Review | None, project: Survey) -> None:
        self._lead = lead
        self._config = lead.config
        self._checks = checks
        self._review = review
        self._log = lead.log
        self._board = Board(self._log, left_unfinished(self._log.events))
        self._running: set[asyncio.Task[None]] = set()
        self._project = project
        self._surroundings = prompt(
            "surroundings",
            project=project.orientation(previews=False),
            inputs=project.inputs,
            most=_LISTED_INPUTS,
        )
        self._request = ""
        self._steered = False

    async def work(self, task: TaskSpec, standing: Task) -> Handover | None:
        """None, with the conversation as it was, if the task is not split."""
        board, dialogue, start = self._board, self._lead.dialogue, self._log.head
        resumes = bool(board.cards) and standing != history.last(self._log.events, Task)
        text = unheard(task.text, self._lead.workspace)
        self._request = (
            request_text(history.branch(self._log.events), standing) if text == task.text else text
        )
        earlier = 0 if resumes else len(board.cards)
        known = history.context(self._log.events)
        dialogue.say(self._introduction(task.opening if known else self._surroundings, text))
        if resumes:
            again = [card.model_copy(update={"report": None}) for card in board.having("blocked")]
            board.put(*(moved(card, "pending") for card in (*again, *board.having("active"))))
        else:
            board.put(
                *(moved(card, "completed") for card in board.having("pending", "active") if card.report)
            )
            stopped = board.having("pending", "active", "blocked")
            board.put(*(moved(card, "cancelled", "It was stopped.") for card in stopped))
            await self._pass_on_reports()
            if not is_wide(cards := await self._plan()):
                dialogue.rewind(start, "")
                self._log.append(Notice(text="The task is not split: the coordinator works alone."))
                await self._pass_on_reports()
                return None
            board.put(*cards)
        try:
            await self._dispatch(self._lead.steering)
        except BaseException as failure:
            for worker in self._running:
                worker.cancel(as_stop(failure))
            await asyncio.gather(*self._running, return_exceptions=True)
            board.put(*(moved(card, "pending") for card in board.having("active")))
            raise
        return Handover(self._lead, self._checks, self._request, board, earlier, steered=self._steered)

    async def _dispatch(self, steering: list[str]) -> None:
        board, dialogue, replans = self._board, self._lead.dialogue, 0
        while True:
            while steering:
                await self._pass_on_reports()
                self._steered = True
                self._request += f"\n{steering[0]}"
                dialogue.say(steering.pop(0), by_user=True)
                if not steering:
                    board.put(*await self._plan())
            while len(self._running) < self._config.settings.workers and (card := board.next_to_start()):
                await self._start(card)
            if self._running:
                ended, _ = await asyncio.wait(
                    self._running, timeout=_STEERING_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for worker in ended:
                    self._running.remove(worker)
                    worker.result()
                continue
            await self._settle_conflicts()
            await self._pass_on_reports()
            # Asked whether anything is left, a small model always finds something.
            if not self._config.guided and replans < _MOST_REPLANS:
                replans += 1
                board.put(*await self._plan())
            if not steering and not board.next_to_start():
                return

    async def _start(self, card: Card) -> None:
        log = self._log.newcomer("worker")
        worker = card.worker if card.report else log.agent
        self._board.put(card := moved(card, "active").model_copy(update={"worker": worker}))
        needed = [each for each in self._board.cards if each.number in card.after]
        assignment = Assignment(
            card,
            self._request,
            self._introduction(self._surroundings, self._request),
            [await digest(each, self._lead) for each in needed],
            [
                each
                for each in self._board.having("pending", "active", "blocked")
                if each.number != card.number
            ],
        )
        self._running.add(asyncio.create_task(self._see_through(assignment, log)))

    async def _see_through(self, assignment: Assignment, log: Log) -> None:
        """A report is logged as soon as it is in, but nothing builds on it before its review."""
        card = (
            assignment.card
            if assignment.card.report
            else await see_through(assignment, self._lead, self._checks, log)
        )
        if card.state != "blocked":
            # The figures of gathered rows have been looked up already.
            if self._review and not card.sought:
                self._board.put(moved(card, "active"))
                card = _with_claims(card, await self._review.of_report(card))
            card = moved(card, "completed")
        self._board.put(card)

    async def _settle_conflicts(self) -> None:
        if self._review:
            cards = [card for card in self._board.having("completed") if not card.sought]
            settled = await self._review.conflicts(cards)
            self._board.put(*map(_with_claims, cards, settled))

    async def _pass_on_reports(self) -> None:
        """Tells the coordinator those that it has not yet read in this form."""
        lead, told = self._lead, "\n".join(turn.text for turn in history.context(self._log.events))
        ended = [card for card in self._board.having("completed", "blocked") if not card.sought]
        reports = [await digest(card, lead) for card in ended]
        lead.compactor.reports = reports
        if fresh := [report for report in reports if report not in told]:
            lead.dialogue.say("\n\n".join(fresh))

    async def _plan(self) -> list[Card]:
        if len(self._board.cards) >= MOST_CARDS:
            return []
        await self._lead.compactor.make_room()
        return await Planner(self._lead, self._checks, self._request, self._project).changes(self._board)

    def _introduction(self, opening: str, request: str) -> str:
        return prompt("request", opening=opening, request=request, required=self._checks.required)


def _with_claims(card: Card, claims: Sequence[Claim]) -> Card:
    return card.model_copy(
        update={"report": card.report and card.report.model_copy(update={"claims": tuple(claims)})}
    )
