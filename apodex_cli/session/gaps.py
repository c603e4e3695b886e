"""Makes a coherent history of what is left of a damaged log, and marks where steps may be missing."""

from collections.abc import Collection, Sequence

from apodex_cli.session import history
from apodex_cli.session.events import (
    MAIN,
    Ended,
    Event,
    Message,
    Notice,
    Observed,
    Opened,
    Replied,
    Stepped,
    Stepping,
    Task,
)

_DAMAGED = "Part of the session's log is damaged."
_GONE = "The checkpoints of some of the session's steps are gone."
_SHORTEST_STEP_BYTES = 400
"""Less than the two lines of any step."""


class Gap(Notice):
    """Stands for events that are lost. It is never written to a log."""

    hides_steps: bool = False
    """Whether a step, or the start of a task, may be among them."""


def bridge_gaps(readable: list[Event], unread: int, last_step: int, mtime: float) -> list[Event]:
    """`unread` counts the damaged bytes after the last readable event, and `mtime` is the log's.

    `last_step` is the id of a step's start that the log is known to have held.
    """
    unbroken = all(event.id == number for number, event in enumerate(readable))
    if unbroken and not unread and last_step < len(readable):
        return readable
    events: list[Event] = []
    for event in _in_order(readable):
        if missing := event.id - _next_id(events):
            events.append(_stand_in(events, missing, event, event.time))
        events.append(event)
    if last_step >= _next_id(events):
        events.append(_stand_in(events, last_step + 2 - _next_id(events), None, mtime))
    elif unread:
        events.append(_stand_in(events, 1 if unread < _SHORTEST_STEP_BYTES else 2, None, mtime))
    return _linked(_with_calls_paired(_without_unclosed_steps(events)))


def checkpoints_of(event: Event) -> tuple[str, ...]:
    if isinstance(event, Stepped):
        return event.before, event.after
    return (event.before,) if isinstance(event, Stepping) else ()


def without_lost_steps(events: Sequence[Event], lost: Collection[str]) -> list[Event]:
    """Puts gaps in the place of both ends of each step that needs one of these checkpoints."""
    kept, started = list(events), None
    for at, event in enumerate(events):
        if any(checkpoint in lost for checkpoint in checkpoints_of(event)):
            matters = not isinstance(event, Stepped) or bool(event.changed or event.undoes or event.artifacts)
            kept[at] = _gap_for(event, _GONE, hides_steps=matters)
            if isinstance(event, Stepped) and started is not None:
                kept[started] = _gap_for(events[started], _GONE, hides_steps=False)
        if isinstance(event, Stepping | Stepped):
            started = at if isinstance(event, Stepping) else None
    return kept


def _in_order(readable: Sequence[Event]) -> list[Event]:
    """Leaves out a line that is repeated, or whose id is spoilt."""
    events: list[Event] = []
    for at, event in enumerate(readable):
        expected, following = _next_id(events), readable[at + 1 : at + 2]
        if event.id == expected or (
            event.id > expected and not any(expected <= each.id < event.id for each in following)
        ):
            events.append(event)
    return events


def _next_id(events: Sequence[Event]) -> int:
    return events[-1].id + 1 if events else 0


def _stand_in(earlier: Sequence[Event], missing: int, following: Event | None, moment: float) -> Event:
    """For the next `missing` events. It takes the id of the last of them."""
    number = _next_id(earlier) + missing - 1
    bounds = (each for each in reversed(earlier) if each.agent == MAIN)
    bound = next((each for each in bounds if isinstance(each, Opened | Task | Ended)), None)
    goes_on_with_task = following and not isinstance(following, Opened | Task)
    reverts = isinstance(following, Stepping | Stepped) and following.undoes
    if missing == 1 and not isinstance(bound, Task) and goes_on_with_task and not reverts:
        # Without its start, a task's steps would count as the previous task's.
        return Task(id=number, parent=number - 1, time=moment, text="(a task whose text is lost)")
    # A step has two lines, so the loss of one line is seen from the other.
    # Without `opened`, the folder that the steps call /outputs is only a guess.
    hides_steps = missing > 1 or (bound is None and isinstance(following, Task))
    return Gap(id=number, parent=number - 1, time=moment, text=_DAMAGED, hides_steps=hides_steps)


def _gap_for(event: Event, text: str, *, hides_steps: bool) -> Gap:
    agent = MAIN if hides_steps else event.agent
    return Gap(
        id=event.id, parent=event.parent, agent=agent, time=event.time, text=text, hides_steps=hides_steps
    )


def _without_unclosed_steps(events: Sequence[Event]) -> list[Event]:
    """A step that has lost its end is closed as after a crash, unless the session has since gone on."""
    kept, started = list(events), None
    for at, event in enumerate(events):
        if started is not None and isinstance(event, Stepping | Task) and _has_gap(events[started:at]):
            kept[started], started = _gap_for(events[started], _DAMAGED, hides_steps=True), None
        if isinstance(event, Stepping):
            started = at
        elif isinstance(event, Stepped):
            started = None
    return kept


def _has_gap(events: Sequence[Event]) -> bool:
    return history.last(events, Gap) is not None


def _with_calls_paired(events: Sequence[Event]) -> list[Event]:
    """A server refuses a conversation with a call that has no result, or a result that has no call."""
    kept: dict[int, Event] = {}
    replies: dict[str, tuple[Replied, list[str]]] = {}
    last_gap = -1

    def drop_unanswered(agent: str) -> None:
        reply, answered = replies.pop(agent)
        calls = tuple(call for call in reply.calls if call.id in answered)
        if last_gap > reply.id and calls != reply.calls:
            kept[reply.id] = reply.model_copy(update={"calls": calls, "tokens": None})

    for event in events:
        if isinstance(event, Gap):
            last_gap = event.id
        elif isinstance(event, Observed) and event.agent in replies:
            reply, answered = replies[event.agent]
            expected = {call.id for call in reply.calls}.difference(answered)
            if last_gap > reply.id and event.call_id not in expected:
                continue
            answered.append(event.call_id)
        elif isinstance(event, Observed) and last_gap >= 0:
            continue
        elif isinstance(event, Replied | Message):
            if event.agent in replies:
                drop_unanswered(event.agent)
            if isinstance(event, Replied):
                replies[event.agent] = event, []
        kept[event.id] = event
    for agent in list(replies):
        drop_unanswered(agent)
    return list(kept.values())


def _linked(events: Sequence[Event]) -> list[Event]:
    """An event whose parent is lost follows its agent's last one instead."""
    agents = {event.id: event.agent for event in events}
    linked, heads = [], dict[str, int]()
    for event in events:
        if event.parent is not None and agents.get(event.parent) != event.agent:
            event = event.model_copy(update={"parent": heads.get(event.agent, heads.get(MAIN))})
        heads[event.agent] = event.id
        linked.append(event)
    return linked
