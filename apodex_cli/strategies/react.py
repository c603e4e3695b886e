"""ReAct for a capable model: it works as it sees fit, and the checks run when it wants to finish."""

from apodex_cli.agent.briefing.briefing import brief
from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Checked, CheckKind, Task
from apodex_cli.session.jobs import jobs
from apodex_cli.session.status import Unverified
from apodex_cli.tools.workspace import Proposal
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.diagnosis import diagnose
from apodex_cli.verify.score import fails_as_before, failure_signature
from apodex_cli.verify.tampering.policy import ChangesRefused

_ATTEMPTS = 12


async def react(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    diagnosis = await diagnose(agent.workspace, checks, task.text)
    await brief(agent, task, checks.failing, checks.required, diagnosis.fault if diagnosis else None)
    reported: set[tuple[str, str]] = set()
    remark = ""
    while True:
        answer = await agent.work()
        if await is_accepted(answer, checks):
            return answer
        # The model stops again on a failure that it has been shown: it is explaining, and not claiming.
        state = await agent.workspace.ledger.now(), failure_signature(checks.results)
        if not agent.steering:
            if state in reported or len(reported) >= (agent.config.settings.attempts or _ATTEMPTS):
                earlier = [remark] if state in reported and remark not in answer else []
                raise Unverified(
                    still_failing(agent, checks.failing[0]), "\n\n".join([*earlier, answer]).strip()
                )
            if not reported:
                await confirm_pushing(agent, task, checks)
        reported.add(state)
        remark, job = answer, jobs(agent.log.events)[-1]
        as_before = [check for check in checks.failing if fails_as_before(check, job)]
        agent.dialogue.say(
            prompt("failing", failing=checks.failing, as_before=as_before, files=(), guided=False)
        )


async def is_accepted(answer: str, checks: Checks) -> bool:
    """Runs the checks for a model that wants to finish."""
    try:
        await checks.run(patiently=True)
    except ChangesRefused:
        raise ChangesRefused(answer) from None
    return not checks.failing


async def confirm_pushing(agent: Agent, task: TaskSpec, checks: Checks) -> None:
    """At the prompt a later message may be a mere question, so the user says whether work is to follow."""
    if task.follow_up and not _has_changed_files(agent):
        await agent.workspace.approve(Proposal("go_on", checks.failing[0].command))


def still_failing(agent: Agent, check: Checked) -> str:
    if check.kind is not CheckKind.COMMAND:
        return check.headline
    same = fails_as_before(check, jobs(agent.log.events)[-1])
    return f"`{check.command}` " + ("fails in the same way as before the task." if same else "fails.")


def _has_changed_files(agent: Agent) -> bool:
    task = history.last(agent.log.events, Task)
    return any(
        step.by_model for step in history.steps(history.since(agent.log.events, task.id if task else 0))
    )
