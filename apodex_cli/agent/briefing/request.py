"""What the user is asking for now, for an agent that has not followed the conversation."""

from collections.abc import Sequence
from itertools import takewhile

from apodex_cli.agent import intent
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import Event, Message, Replied, Task


def current_request(events: Sequence[Event]) -> str:
    """A word to carry on stands for the task before it, and an approval for the plan and its task."""
    tasks = [pair for pair in history.by_task(history.branch(events)) if not pair[0].text.startswith("!")]
    first = max((at for at, (task, _) in enumerate(tasks) if not intent.carries_on(task.text)), default=0)
    parts = []
    if planned := [*takewhile(lambda pair: pair[0].planning, reversed(tasks[:first]))]:
        plan = history.last(planned[0][1], Replied)
        parts = [
            *(task.text for task, _ in reversed(planned)),
            prompt("planned", plan=plan.text if plan else ""),
        ]
    said = [event for _, during in tasks[first:] for event in during]
    parts += [
        event.text
        for event in said
        if (isinstance(event, Task) and event is said[0]) or (isinstance(event, Message) and event.by_user)
    ]
    return "\n".join(parts)
