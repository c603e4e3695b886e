"""Sees a task through with a small model: by a workflow for its kind, or else with forced calls."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from apodex_cli.agent import rewind
from apodex_cli.agent.briefing.briefing import brief, unheard
from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.loop import Agent, stuck
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.session.events import Replied
from apodex_cli.session.failures import as_stop
from apodex_cli.session.status import Status, Stop, Unverified
from apodex_cli.strategies.guided.answering import answer_from_text, answer_question
from apodex_cli.strategies.guided.attempts import Attempts, most_attempts
from apodex_cli.strategies.guided.browsing import browse
from apodex_cli.strategies.guided.changing import change
from apodex_cli.strategies.guided.composing import compose, overlooks_document, wants_documents
from apodex_cli.strategies.guided.creating import create
from apodex_cli.strategies.guided.dictation import dictate, written_by_hand
from apodex_cli.strategies.guided.failing_tests import failing_tests
from apodex_cli.strategies.guided.job import Job, Redirected, last_exchange
from apodex_cli.strategies.guided.mcp_calls import call_mcp_tool
from apodex_cli.strategies.guided.mending import EDITING, MOST_FAILED_TURNS, mend
from apodex_cli.strategies.guided.pictures import pictures_meant, pictures_named
from apodex_cli.strategies.guided.renaming import rename
from apodex_cli.strategies.guided.repairing import Repair
from apodex_cli.strategies.guided.routing import Kind, routed
from apodex_cli.strategies.guided.scripting import compute, has_data, run_script
from apodex_cli.strategies.guided.tabulating import deliverables, tables_meant, tabulate
from apodex_cli.strategies.react import confirm_pushing, is_accepted
from apodex_cli.tables.records import DRAWN, TableFile
from apodex_cli.tools.read import READ_FILE
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.deliverables import shortfall
from apodex_cli.verify.diagnosis import Diagnosis, diagnose
from apodex_cli.verify.tampering.policy import ChangesRefused
from inference.conversation import Request, RequiredCall

Workflow = Callable[[Job], Awaitable[str | None]]
"""Returns the answer, or None to leave the task to the model and its tools."""

_WORKFLOWS: Mapping[Kind, Workflow] = {
    Kind.QUESTION: answer_question,
    Kind.TEXT: answer_from_text,
    Kind.EDIT: change,
    Kind.DOCUMENT: change,
    Kind.FIX: change,
    Kind.RENAME: rename,
    Kind.CREATE: create,
    Kind.COMPUTE: compute,
    Kind.FILES: run_script,
}
_EDITS = (Kind.EDIT, Kind.DOCUMENT, Kind.FIX, Kind.RENAME, Kind.CREATE, Kind.COMPOSE)
_SCRIPTED = (Kind.COMPUTE, Kind.FILES)
_TRIES_AT_AN_EDIT = 4


async def guided(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    request = task.gist if task.request else unheard(task.text, agent.workspace)
    job, kind, rounds = Job(agent, task, checks, request, last_exchange(agent)), None, 0
    start, owes_document = rewind.mark(agent), False
    pushes = not task.follow_up and task.role != "correction"
    diagnosis = await diagnose(agent.workspace, checks, request)
    has_read_all = await brief(
        agent, task, checks.failing, checks.required, diagnosis.fault if diagnosis else None
    )
    job = replace(job, pictures=await pictures_meant(job))
    is_planning = agent.workspace.read_only and task.choice != "ask"
    while task.role != "correction" and not is_planning:
        try:
            kind, job = await routed(job)
            owes_document = await overlooks_document(job, kind)
            if await browse(job, kind):
                # Reading a page does not make the change that was asked for, as a download may.
                has_saved = any(step.changed for step in rewind.steps_since(agent, start))
                kind = kind if kind in _EDITS and not has_saved else None
                break
            if await call_mcp_tool(job, kind):
                # With the result in sight, the model goes on by itself.
                kind = None
                break
            if owes_document and kind is not Kind.COMPUTE:
                kind = Kind.COMPOSE
            rounds = await _follow_workflow(job, kind, diagnosis, pushes=pushes, composes=owes_document)
            break
        except Redirected as said:
            job = job.redirected(str(said))
    if not (is_answered := _last_answer(agent) is not None):
        await checks.run_commands()
    attempts = Attempts(agent, checks, is_worker=task.role == "worker", ended=rounds)
    try:
        acted = is_answered
        if not is_answered and checks.failing and pushes:
            await mend(attempts)
            acted = True
        elif not is_answered:
            by_hand = pushes and has_read_all and kind not in _SCRIPTED
            dictated = (
                await written_by_hand(task.gist, await _missing(job), agent.workspace) if by_hand else ()
            )
            acted = await _dictate(attempts, dictated) if dictated else await _carry_out(attempts, task, kind)
        while True:
            answer = await _answer(attempts, terse=task.role == "worker", acted=acted)
            if await is_accepted(answer, checks):
                is_owed = (owes_document or kind in _EDITS) and task.role == "alone" and not checks.commands
                if is_owed and not any(step.changed for step in rewind.steps_since(agent, start)):
                    raise Unverified("The model took this for a change, and made none.", answer)
                return answer
            if task.follow_up and not attempts.ended:
                await confirm_pushing(agent, task, checks)
            await mend(attempts, under_way=True)
            acted = True
    except (Stop, asyncio.CancelledError) as failure:
        if as_stop(failure).status in (Status.BUDGET, Status.UNVERIFIED) and not isinstance(
            failure, ChangesRefused
        ):
            agent.dialogue.close_calls()
            await attempts.settle()
        raise


async def _follow_workflow(
    job: Job, kind: Kind, diagnosis: Diagnosis | None, *, pushes: bool, composes: bool
) -> int:
    """Its answer, if it has one, is the conversation's last reply. Returns how many attempts it took."""
    if kind is Kind.FIX and not job.checks.commands:
        diagnosis = await failing_tests(job)
    composes = composes or (kind in (Kind.CREATE, Kind.COMPUTE) and await wants_documents(job))
    if (kind is Kind.COMPOSE or composes) and await compose(job, computes=kind is Kind.COMPUTE):
        return 0
    kind = Kind.CREATE if kind is Kind.COMPOSE else kind
    is_delivery = kind in (Kind.CREATE, Kind.FILES) and job.checks.required and job.task.role != "coordinator"
    if is_delivery and await has_data(job):
        kind = Kind.COMPUTE
    if kind is Kind.COMPUTE and await _is_only_about_pictures(job):
        kind = Kind.QUESTION
    if (tables := await _tables_for(job, kind)) and await tabulate(job, tables):
        return 0
    is_judged = diagnosis is not None and (pushes or kind in _EDITS)
    # Before a failing check, only a workflow that needs no search comes first.
    has_own_way = not is_judged or kind in (Kind.RENAME, Kind.CREATE, *_SCRIPTED)
    if has_own_way and not tables and kind in _WORKFLOWS and await _WORKFLOWS[kind](job):
        return 0
    if not (diagnosis and is_judged):
        return 0
    repair = Repair(job, diagnosis, builds=kind in (Kind.EDIT, Kind.RENAME, Kind.CREATE))
    # The rest are for the model and its tools, since the cause may lie in no function.
    most = most_attempts(job.agent, is_worker=job.task.role == "worker")
    if await repair.run(0 if kind in _SCRIPTED else max(most * 2 // 3, 1)):
        job.conclude(repair.answer)
    elif not job.checks.commands:
        raise Stop(
            Status.UNVERIFIED, f"`{diagnosis.commands[0]}` still fails after {repair.rounds} attempts."
        )
    return repair.rounds


async def _tables_for(job: Job, kind: Kind) -> list[TableFile]:
    """Those that the request is to be computed from. One that also names code or a document is not."""
    if kind is Kind.OTHER and await _wants_chart(job):
        # To a small model, drawing is running a plotting script, which does not exist.
        kind = Kind.CREATE
    if kind not in (Kind.QUESTION, Kind.TEXT, Kind.CREATE, Kind.COMPUTE) or job.task.role == "coordinator":
        return []
    if kind is not Kind.CREATE and await _is_only_about_pictures(job):
        return []
    if any(
        is_code(word) or kinds.suffix(word) in kinds.BINARY - kinds.TABLES for word in words_in(job.request)
    ):
        return []
    tables = await tables_meant(job, computes=kind is Kind.COMPUTE)
    return tables if kind is not Kind.CREATE or await deliverables(job) else []


async def _wants_chart(job: Job) -> bool:
    return not job.checks.commands and any(kinds.suffix(name) in DRAWN for name in await deliverables(job))


async def _is_only_about_pictures(job: Job) -> bool:
    """Figures in a chart are read off it, unless the request also names a table or wants a file."""
    names_table = any(
        kinds.suffix(word) in kinds.TABLES for word in (*words_in(job.request), *job.task.inputs)
    )
    return bool(job.pictures or pictures_named(job)) and not (names_table or job.checks.required)


async def _missing(job: Job) -> list[str]:
    is_coordinator, workspace = job.task.role == "coordinator", job.agent.workspace
    return [path for path in job.checks.required if not is_coordinator or await shortfall(workspace, path)]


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


async def _carry_out(attempts: Attempts, task: TaskSpec, kind: Kind | None) -> bool:
    """Holds the replies to calls, since it would only describe the work. Returns whether a file changed."""
    agent = attempts.agent
    if task.role not in ("alone", "worker") or kind in (None, Kind.QUESTION, Kind.TEXT):
        return False
    is_edit = kind in _EDITS and kind is not Kind.RENAME
    form = RequiredCall(0, (*EDITING, READ_FILE.basic_spec()) if is_edit else None)
    for _ in range(_TRIES_AT_AN_EDIT if is_edit else 1):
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
    agent, checks, failed = attempts.agent, attempts.checks, 0
    while True:
        if (answer := _last_answer(agent)) is not None and not agent.steering:
            return answer
        if terse and acted and (checks.commands or checks.required):
            return ""
        if acted and checks.required and not agent.steering and await _has_delivered(checks):
            # It would go on until its time is up.
            return agent.dialogue.adopt((), prompt("scripted", required=checks.required)).text
        await attempts.catch_up()
        turn = await attempts.turn()
        acted, failed = turn.changed, failed + 1 if turn.fault else 0
        if turn.fault and failed >= MOST_FAILED_TURNS:
            raise stuck(turn.fault.value)


async def _has_delivered(checks: Checks) -> bool:
    await checks.look_for_files()
    return not checks.commands and not checks.failing


def _last_answer(agent: Agent) -> str | None:
    last = history.context(agent.log.events)[-1]
    return last.text if isinstance(last, Replied) and not last.calls else None
