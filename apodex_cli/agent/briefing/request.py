"""What the user is asking for now, for an agent that has not followed the conversation."""

from collections.abc import Sequence
from itertools import takewhile

from apodex_cli.agent import intent
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import MAIN, Event, Message, Replied, Task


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
    earlier = [
        pair for pair in history.by_task(history.before(events, standing.id)) if not pair[0].is_command
    ]
    parts = []
    if planned := [*takewhile(lambda pair: pair[0].planning, reversed(earlier))]:
        plan = history.last(planned[0][1], Replied)
        parts = [
            *(task.text for task, _ in reversed(planned)),
            prompt("planned", plan=plan.text if plan else ""),
        ]
    later = history.since(events, standing.id)
    steering = (event.text for event in later if isinstance(event, Message) and event.by_user)
    return "\n".join([*parts, standing.text, *steering])
