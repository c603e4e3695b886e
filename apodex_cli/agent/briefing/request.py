"""What the user is asking for now, for an agent that has not followed the conversation."""

from collections.abc import Sequence
from itertools import takewhile

from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import MAIN, Declined, Event, Message, Replied, Task
from apodex_cli.strategies.guided import intent


def standing_task(events: Sequence[Event]) -> Task | None:
    """The user's last request that was not just a word to carry on."""
    tasks = [each for each in events if isinstance(each, Task) and each.agent == MAIN and not each.is_command]
    requests = [task for task in tasks if not intent.carries_on(task.text)] or tasks[:1]
    return requests[-1] if requests else None


def current_request(events: Sequence[Event]) -> str:
    """On the conversation's current branch."""
    return last_request(history.branch(events))


def last_request(events: Sequence[Event]) -> str:
    """A word to carry on stands for the task before it, and an approval for the plan and its task."""
    if not (standing := standing_task(events)):
        return ""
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
