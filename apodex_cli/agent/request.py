"""What the user is asking for now, for an agent that has not followed the conversation."""

from collections.abc import Sequence
from itertools import takewhile

from apodex_cli.agent.asking import ask_whether
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import MAIN, Declined, Ended, Event, Message, Notice, Replied, Task
from apodex_cli.session.log import Log
from apodex_cli.session.status import Status
from apodex_cli.tools.clipping import clip

CARRY_ON = "Carry on with the task."
"""The task of the command that apodex prints for resuming."""


async def standing_task(events: Sequence[Event], log: Log, config: AgentConfig, budget: Budget) -> Task:
    """The user's last request that did more than ask to go on with an unfinished one. `events` hold one."""
    own = [event for event in events if event.agent == MAIN]
    *earlier, (task, _) = (pair for pair in history.by_task(own) if not pair[0].is_command)
    for before, during in reversed(earlier):
        ended = next((event for event in during if isinstance(event, Ended)), None)
        if task.text != CARRY_ON:
            texts = [clip(each.text, config.model.window // 4) for each in (before, task)]
            question = prompt("carries_on", earlier=texts[0], later=texts[1])
            if ended and ended.status is Status.DONE:
                break
            log.show(Notice(text="Asking whether this only carries on the task that was stopped."))
            if not await ask_whether(question, log, config, budget):
                break
        task = before
    return task


def request_text(events: Sequence[Event], standing: Task) -> str:
    """With what the user has added since, and for an approved plan, the plan and its task."""
    later = history.since(events, standing.id)
    steering = (event.text for event in later if isinstance(event, Message) and event.by_user)
    return "\n".join([*_plan_behind(standing, events), standing.text, *steering])


def _plan_behind(task: Task, events: Sequence[Event]) -> list[str]:
    """The tasks that were planned just before this one, and their last plan."""
    leading_here = history.branch([*history.before(events, task.id), task])[:-1]
    earlier = [pair for pair in history.by_task(leading_here) if not pair[0].is_command]

    def counts(pair: tuple[Task, Sequence[Event]]) -> bool:
        # What the user declined may be planned again, but is never carried out.
        return pair[0].planning and (task.planning or not history.last(pair[1], Declined))

    if not (planned := [*takewhile(counts, reversed(earlier))]):
        return []
    plan = history.last(planned[0][1], Replied)
    return [*(each.text for each, _ in reversed(planned)), prompt("planned", plan=plan.text if plan else "")]
