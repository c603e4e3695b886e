"""One agent sees the task through, and its answer is reviewed if the settings ask for that."""

from collections.abc import Sequence
from contextlib import closing

from apodex_cli.agent.loop import Agent
from apodex_cli.agent.request import standing_task
from apodex_cli.agent.task import TaskSpec
from apodex_cli.session import history
from apodex_cli.session.events import Notice, Observed
from apodex_cli.session.records import Claim
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.guided import guided
from apodex_cli.strategies.react import react
from apodex_cli.strategies.team.material import exceeds_window
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.claims.delivery import reviewed_answer
from apodex_cli.verify.claims.review import Review

_SUGGESTION = (
    "These files are more than the window holds. If the task needs all of them, "
    "a team can share them out: --mode agent_team, or /mode agent_team."
)


async def solo(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    if task.project and await exceeds_window(task.text, task.project, agent.workspace, agent.dialogue.window):
        agent.log.append(Notice(text=_SUGGESTION))
    answer = await work(agent, task, checks)
    if not agent.config.settings.reviews:
        return answer
    standing = await standing_task(history.branch(agent.log.events), agent.log, agent.config, agent.budget)
    with closing(Review(agent.workspace, agent.config, agent.budget, standing)) as review:
        return await reviewed(answer, review, agent, checks)


async def work(agent: Agent, task: TaskSpec, checks: Checks) -> str:
    """In the way that suits the model."""
    start = agent.log.head
    answer = await (guided if agent.config.guided else react)(agent, task, checks)
    results = [
        each for each in history.since(history.branch(agent.log.events), start) if isinstance(each, Observed)
    ]
    if results and not results[-1].ok and not checks.results:
        # After failures alone, what a small model says is no answer, whatever its words.
        is_lost = agent.config.guided and len(results) > 1 and not any(each.ok for each in results)
        if is_lost or not answer.strip():
            raise Unverified("The last call failed, and there is no answer.", answer)
    return answer


async def reviewed(
    answer: str, review: Review, agent: Agent, checks: Checks, doubts: Sequence[Claim] = ()
) -> str:
    async def correct(message: str) -> str:
        return await work(agent, TaskSpec(message, role="correction"), checks)

    return await reviewed_answer(answer, review, agent.log, correct, checks.required, doubts)
