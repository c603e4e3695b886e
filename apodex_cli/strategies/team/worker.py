"""Sees one card through, with an agent of its own."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.budget import Budget, Spent
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.documents.document import counted
from apodex_cli.session import history
from apodex_cli.session.events import Ended, Task
from apodex_cli.session.failures import as_stop
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.jobs import jobs
from apodex_cli.session.log import Log
from apodex_cli.session.records import Card, Row
from apodex_cli.session.status import Status, Unverified
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.solo import work
from apodex_cli.strategies.team.board import moved
from apodex_cli.strategies.team.gathering import gather
from apodex_cli.strategies.team.planning import in_jail
from apodex_cli.strategies.team.reports import report_on
from apodex_cli.strategies.team.rewriting import rewrite
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.tampering.policy import Ruling, always

_GUIDED_REPLY_TOKENS = 1024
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


async def see_through(assignment: Assignment, lead: Agent, teams_checks: Checks, log: Log) -> Card:
    """The card's state comes from how the worker ended, never from what it says."""
    card, config, settings = assignment.card, lead.config, lead.config.settings
    workspace = lead.workspace.for_worker(log, card.writes)
    limits = (settings.worker_turns, _reply_tokens(config), settings.worker_tokens)
    budget = Budget(*limits, whole=lead.budget, sharers=settings.workers)
    part = prompt("part", card=card, verbose=False)
    advice = begun.advice if (begun := history.last(lead.log.events, Task)) else ""
    log.append(Task(text=Task.worded(f"{assignment.request}\n\n{part}"), advice=advice))
    agent = Agent(config, workspace, Dialogue.with_tools(log, config), budget, [])
    task = TaskSpec(
        prompt("part", card=card, verbose=True),
        "\n\n".join([assignment.opening, *assignment.reports]),
        role="worker",
        reads=card.reads,
        request=assignment.request,
        cites=settings.reviews and not config.guided,
    )
    stop, findings = None, ""
    rows: list[Row] = []
    try:
        commands, owed = _own_checks(assignment, teams_checks), await _owed(card, lead, teams_checks)
        # The coordinator's checks rule on changed tests, with the whole of the work in sight.
        checks = Checks(
            commands, owed, workspace, always(Ruling.ACCEPTED), config.check_chars, settings.timeout
        )
        await checks.run_commands()
        job = Job(agent, task, checks, assignment.request)
        if card.rewrites:
            findings = await rewrite(job, card.writes, card.rewrites)
        elif card.sought:
            rows, gaps = await gather(job, card.reads, card.sought)
            findings = f"{counted(len(rows), 'row')} from {', '.join(map(short_name, card.reads))}."
            if gaps:
                raise Unverified(" ".join(gaps), findings)
        else:
            findings = await work(agent, task, checks)
    except (Exception, asyncio.CancelledError) as failure:
        stop = as_stop(failure)
        findings = stop.answer if isinstance(stop, Unverified) else ""
        if stop.status in _ENDS_THE_TEAM or isinstance(failure, Spent | asyncio.CancelledError):
            raise
    finally:
        agent.dialogue.close_calls()
        agent.dialogue.close()
        log.append(Ended.of(stop))
    report = (await report_on(findings, workspace)).model_copy(update={"rows": tuple(rows)})
    card = moved(card, "blocked", str(stop)) if stop else moved(card, "completed")
    return card.model_copy(update={"report": report})


def _reply_tokens(config: AgentConfig) -> int:
    """A small model's reply that runs on would otherwise take the whole team's time."""
    settings = config.settings
    is_bounded = config.guided and not (settings.max_tokens or settings.thinking or config.model.thinks)
    return min(config.reply_tokens, _GUIDED_REPLY_TOKENS) if is_bounded else config.reply_tokens


async def _owed(card: Card, lead: Agent, checks: Checks) -> list[str]:
    """A file that exists may need no change, unless the user required it."""
    files = [path for path in card.writes if not path.endswith("/")]
    present = await lead.workspace.existing(files)
    # What an earlier try left behind may be empty, or half written.
    changes = lead.workspace.ledger.changes(jobs(lead.log.events)[-1].steps)
    required = {*map(in_jail, checks.required), *(each.path for each in changes if each.kind == "added")}
    return [short_name(path) for path in files if path not in present or path in required]


def _own_checks(assignment: Assignment, checks: Checks) -> list[str]:
    """The user's checks that fail and name this card's files alone. Any other is the coordinator's."""

    def names(words: set[str], card: Card) -> bool:
        stems = {PurePosixPath(path).stem for path in card.writes}
        return any(stems & {word, *re.split(r"[._-]", word), PurePosixPath(word).stem} for word in words)

    return [
        check.command
        for check in checks.failing
        if check.command in checks.commands
        and names(words := words_in(f"{check.command}\n{check.output}"), assignment.card)
        and not any(names(words, sibling) for sibling in assignment.siblings)
    ]
