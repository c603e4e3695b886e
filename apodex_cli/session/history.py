"""Questions about what has happened, answered from the events alone.

A list of events is one agent's view of the log, and begins with an event of that agent's.
"""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import TypeVar

from apodex_cli.session.events import (
    MAIN,
    Attached,
    Called,
    Compacted,
    Event,
    Message,
    Observed,
    Replied,
    Stepped,
    Stepping,
    Task,
)
from inference.conversation import Usage

E = TypeVar("E", bound=Event)
Spoken = Compacted | Message | Replied | Observed


def last(events: Sequence[Event], kind: type[E]) -> E | None:
    return next((event for event in reversed(events) if isinstance(event, kind)), None)


def concerns(event: Event, agent: str) -> bool:
    """Every agent sees its own events. The main one also sees all steps, since it answers for the files."""
    return event.agent == agent or (agent == MAIN and isinstance(event, Stepping | Stepped))


def since(events: Sequence[E], first: int) -> Sequence[E]:
    return events[bisect_left(events, first, key=lambda event: event.id) :]


def before(events: Sequence[Event], end: int) -> Sequence[Event]:
    return events[: bisect_left(events, end, key=lambda event: event.id)]


def head(events: Sequence[Event]) -> int:
    """The id of the agent's own newest event, or -1."""
    return next((event.id for event in reversed(events) if event.agent == events[0].agent), -1)


def branch(events: Sequence[Event]) -> list[Event]:
    """The events that lead to the agent's newest, without the attempts that were abandoned."""
    path: list[Event] = []
    wanted: int | None = head(events)
    for event in reversed(events):
        if event.id == wanted:
            path.append(event)
            wanted = event.parent
    return path[::-1]


def by_task(events: Sequence[Event]) -> list[tuple[Task, Sequence[Event]]]:
    """Each task, with the events from it up to the next."""
    starts = [(at, event) for at, event in enumerate(events) if isinstance(event, Task)]
    ends = [*(at for at, _ in starts[1:]), len(events)]
    return [(task, events[at:end]) for (at, task), end in zip(starts, ends, strict=False)]


def conversation(events: Sequence[Event]) -> list[Event]:
    """What was said on the current branch, without what happened to files."""
    return [event for event in branch(events) if isinstance(event, Spoken | Task | Called)]


def context(events: Sequence[Event]) -> list[Spoken]:
    """The turns that the model reads."""
    turns: list[Spoken] = []
    for event in branch(events):
        if isinstance(event, Compacted):
            kept = turns[max(len(turns) - event.kept, 0) :]
            # If a damaged log has lost a turn, the count may end between a call and its result.
            turns = [event, *dropwhile(lambda turn: isinstance(turn, Observed), kept)]
        elif isinstance(event, Spoken):
            turns.append(event)
    return turns


def pictures(events: Sequence[Event]) -> list[Attached]:
    return [each for event in events if isinstance(event, Message | Compacted) for each in event.pictures]


def usage(events: Sequence[Event]) -> Usage:
    return sum((event.usage for event in events if isinstance(event, Replied)), Usage())


def unfinished_step(events: Sequence[Event]) -> Stepping | None:
    started, ended = last(events, Stepping), last(events, Stepped)
    return started if started and (not ended or ended.id < started.id) else None


def steps(events: Sequence[Event]) -> list[Stepped]:
    """Files have one history, whichever way the conversation went."""
    return [
        event
        for event in events
        if isinstance(event, Stepped) and (event.changed or event.undoes or event.artifacts)
    ]


def standing_steps(events: Sequence[Event]) -> list[Stepped]:
    """The steps that no revert has undone, or whose revert was itself undone."""
    undone: set[int] = set()
    for step in reversed(steps(events)):
        if step.id not in undone and not step.partial:
            undone.update(step.undoes)
    return [step for step in steps(events) if step.id not in undone]


@dataclass
class Work:
    """A task, and those of its steps that still stand."""

    task: Task
    steps: list[Stepped] = field(default_factory=list)


def work_by_task(events: Sequence[Event]) -> list[Work]:
    tasks = [Work(event) for event in events if isinstance(event, Task)]
    starts = [work.task.id for work in tasks]
    for step in standing_steps(events):
        if step.partial or not step.undoes:
            owners = {bisect(starts, each) - 1 for each in step.undoes or [step.id]}
            # A check that the user ran before the first task belongs to none.
            for owner in owners - {-1}:
                tasks[owner].steps.append(step)
    return tasks
