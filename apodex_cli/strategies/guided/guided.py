"""Sees a task through with a small model, which describes work unless it is made to do it."""

import asyncio
from collections.abc import Sequence
from functools import partial

from apodex_cli.agent.briefing.briefing import brief, unheard
from apodex_cli.agent.loop import Agent, stuck
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Replied
from apodex_cli.session.failures import as_stop
from apodex_cli.session.status import Status, Stop
from apodex_cli.strategies.guided import intent
from apodex_cli.strategies.guided.attempts import Attempts
from apodex_cli.strategies.guided.computing import computation
from apodex_cli.strategies.guided.dictation import dictate, written_by_hand
from apodex_cli.strategies.guided.mending import MOST_FAILED_TURNS, mend
from apodex_cli.strategies.guided.tactics import EDITING, Tactics
from apodex_cli.strategies.react import confirm_pushing, is_accepted
from apodex_cli.tools.read import READ_FILE
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.deliverables import shortfall
from apodex_cli.verify.tampering.policy import ChangesRefused
from inference.conversation import Request, RequiredCall

_TRIES_AT_AN_EDIT = 4


async def guided(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    pushes = not task.follow_up and task.role != "correction"
    mends = intent.mends(task.gist if task.request else unheard(task.text, agent.workspace))
    has_read_all = await brief(agent, task, checks.failing, checks.required, guided=pushes, mends=mends)
    missing = [
        path
        for path in checks.required
        if task.role != "coordinator" or await shortfall(agent.workspace, path)
    ]
    if script := await computation(task, missing, agent.workspace) if pushes else None:
        await checks.look_for_files()
    attempts = Attempts(agent, checks, is_worker=task.role == "worker")
    tactics = Tactics(attempts, task.gist, script)
    try:
        if checks.failing and pushes:
            await mend(attempts, tactics)
            acted = True
        else:
            dictated = (
                await written_by_hand(task.gist, missing, agent.workspace) if pushes and has_read_all else ()
            )
            acted = await _dictate(attempts, dictated) if dictated else await _carry_out(attempts, task)
        while True:
            answer = await _answer(attempts, terse=task.role == "worker", acted=acted)
            if await is_accepted(answer, checks):
                return answer
            if task.follow_up and not attempts.ended:
                await confirm_pushing(agent, task, checks)
            await mend(attempts, tactics, under_way=True)
            acted = True
    except (Stop, asyncio.CancelledError) as failure:
        if as_stop(failure).status in (Status.BUDGET, Status.UNVERIFIED) and not isinstance(
            failure, ChangesRefused
        ):
            agent.dialogue.close_calls()
            await attempts.settle()
        raise


async def _dictate(attempts: Attempts, paths: Sequence[str]) -> bool:
    """Each of the first replies writes one of the files. Returns whether any did."""
    wrote = False
    for path in paths:
        if await attempts.catch_up():
            break
        turn = await attempts.turn(author=partial(dictate, path, attempts.agent.dialogue))
        wrote |= turn.changed
        if turn.declined:
            break
    return wrote


async def _carry_out(attempts: Attempts, task: TaskSpec) -> bool:
    """Holds the replies to calls until a plain order is carried out. Returns whether a file changed."""
    agent, order = attempts.agent, intent.ordered(task.text) if task.role in ("alone", "worker") else None
    form = RequiredCall(0, (*EDITING, READ_FILE.basic_spec()) if order == "edit" else None)
    for _ in range({"edit": _TRIES_AT_AN_EDIT, "action": 1, None: 0}[order]):
        if await attempts.catch_up():
            break
        turn = await attempts.turn(Request(agent.budget.reply_tokens, form))
        if turn.changed:
            agent.dialogue.say(prompt("acted"))
            return True
        if turn.declined or turn.is_answer:
            break
    return False


async def _answer(attempts: Attempts, *, terse: bool, acted: bool) -> str:
    """Free turns, up to an answer. A `terse` agent needs none once it has `acted` and its checks pass."""
    agent, checks = attempts.agent, attempts.checks
    may_remind, failed = True, 0
    while True:
        form, last = None, history.context(agent.log.events)[-1]
        answer = last.text if isinstance(last, Replied) and not last.calls else None
        if answer and may_remind and intent.announces(answer):
            agent.dialogue.say(prompt("announced"))
            form, may_remind = RequiredCall(preamble_tokens=0), False
        elif answer is not None and not agent.steering:
            return answer
        elif terse and acted and (checks.commands or checks.required):
            return ""
        await attempts.catch_up()
        turn = await attempts.turn(Request(agent.budget.reply_tokens, form))
        acted, failed = turn.changed, failed + 1 if turn.fault else 0
        if turn.fault and failed >= MOST_FAILED_TURNS:
            raise stuck(turn.fault.value)
