"""Chooses the steps that a diff shows and a revert undoes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from apodex_cli.session import history
from apodex_cli.session.events import MAIN, Committed, Event, Message, Replied, Rewound, Stepped, Task
from apodex_cli.session.gaps import Gap
from apodex_cli.session.status import Status, Stop, UsageError
from checkpoints.store import Checkpoints

Extent = Literal["task", "step", "only", "to", "undo"]
_UNDO_LABEL = "the revert of: "


@dataclass(frozen=True)
class Scope:
    kind: Extent = "task"
    number: int = 0
    """For "only" and "to". Checkpoint N is the state after the session's Nth step."""
    files: bool = True
    conversation: bool = False
    checks: bool = False
    """A check is the user's own command, and a long one is when they save files. So what changed
    during checks counts as theirs, unless this is set."""


@dataclass(frozen=True)
class Selection:
    label: str
    steps: Sequence[Stepped]
    back_to: int | None
    """The event from which the conversation would go on."""
    checks: Sequence[Stepped] = ()
    """The checks that changed files and were left out."""
    gap: Gap | None = None
    """Where steps that belong to it may be missing."""

    @property
    def kept(self) -> set[str]:
        """What the user kept when they reverted one of these steps before. It is theirs from then on."""
        ids = {step.id for step in self.steps}
        return {path for step in self.steps if ids.intersection(step.undoes) for path in step.keep}


class Uncertain(Stop):
    """What is asked for may lie in a gap, and nothing else may be taken in its place."""

    def __init__(self, gap: Gap) -> None:
        super().__init__(
            Status.ERROR,
            f"{gap.text} So what the session did last is not known, and nothing was changed. "
            "`checkpoints` lists the steps that are left, for --to N or --only N.",
        )
        self.gap = gap


def select(events: Sequence[Event], checkpoints: Checkpoints, scope: Scope) -> Selection | None:
    """None if there is nothing of that kind. Raises `Uncertain` unless the scope gives a step's number."""
    selection = _select(events, checkpoints, scope)
    gap = next((event for event in reversed(events) if isinstance(event, Gap) and event.hides_steps), None)
    if not gap or not scope.files or scope.kind == "only":
        return selection
    if scope.kind == "to":
        start = history.steps(events)[scope.number - 1].id if scope.number else -1
        if gap.id < start:
            return selection
        if selection:
            return replace(selection, gap=gap)
    elif selection:
        start = selection.steps[0].id if selection.steps else selection.back_to or 0
        if scope.kind == "task" and (task := history.last(history.before(events, start), Task)):
            start = task.id
        if gap.id < start:
            return selection
    raise Uncertain(gap)


def _select(events: Sequence[Event], checkpoints: Checkpoints, scope: Scope) -> Selection | None:
    if not events:
        return None
    if scope.kind == "undo":
        return _last_revert(events)
    for candidate in _candidates(events, scope):
        steps = candidate.steps if scope.checks or scope.kind == "only" else _without_users(candidate.steps)
        if not scope.files:
            return replace(candidate, steps=())
        # What changed inside an artifact cannot be undone, but no earlier task may be taken in its place.
        in_artifacts = any(step.artifacts.keys() & step.uncaptured for step in steps)
        in_artifacts &= not any(step.undoes for step in steps)
        if (
            in_artifacts
            or checkpoints.changes([each.step for each in steps])
            or (scope.conversation and scope.kind == "to")
        ):
            left_out = [step for step in candidate.steps if step not in steps]
            return Selection(
                candidate.label, steps, candidate.back_to if scope.conversation else None, left_out
            )
    return None


def uncommitted(events: Sequence[Event]) -> Selection:
    """What the agent has done since the last /commit. The label is a commit message for it."""
    since = committed.id if (committed := history.last(events, Committed)) else 0
    stood = {step.id for step in history.standing_steps(history.before(events, since))}
    tasks = [
        work.task.text
        for work in history.work_by_task(events)
        if any(step.id not in stood and step.kind != "user" for step in work.steps)
    ]
    steps = _without_users([step for step in history.steps(events) if step.id > since], ("check", "user"))
    return Selection("\n\n".join(tasks) or "Revert the agent's changes", steps, None)


def _without_users(steps: Sequence[Stepped], kinds: Sequence[str] = ("check",)) -> list[Stepped]:
    """One stays if its revert does, or going back over that revert would do its work again."""
    reverted = {each for step in steps for each in step.undoes}
    return [step for step in steps if step.kind not in kinds or step.id in reverted]


def _candidates(events: Sequence[Event], scope: Scope) -> list[Selection]:
    """Newest first."""
    steps = history.steps(events)
    if scope.kind in ("only", "to") and not (scope.kind == "only") <= scope.number <= len(steps):
        raise UsageError(f"There is no checkpoint {scope.number}. `checkpoints` lists them.")
    match scope.kind:
        case "to" if scope.number == 0:
            first = next((event for event in events if isinstance(event, Task)), None)
            return [Selection("the whole session", steps, first.parent if first else None)]
        case "to":
            later = steps[scope.number :]
            return [Selection(f"all after checkpoint {scope.number}", later, _before(events, later))]
        case "only":
            chosen = [steps[scope.number - 1]]
        case "step":
            chosen = [step for step in history.standing_steps(events) if not step.undoes][::-1]
        case _:
            talked = {event.id for event in history.branch(events)}
            return [
                Selection(work.task.text, work.steps, work.task.parent)
                for work in reversed(history.work_by_task(events))
                if scope.files or work.task.id in talked
            ]
    unfinished = [step for step in history.standing_steps(events) if step.partial]
    return [
        Selection(
            f"{step.kind} {step.label}",
            [step, *(revert for revert in unfinished if step.id in revert.undoes)],
            _before(events, [step]),
        )
        for step in chosen
    ]


def _before(events: Sequence[Event], steps: Sequence[Stepped]) -> int | None:
    """Just before the reply that led to the first step, or before the task if that reply opened it."""
    step = next((step for step in steps if step.by_model), None)
    if not step:
        return None
    so_far = history.branch(history.before(events, step.id + 1))
    if step.agent != MAIN:
        return task.parent if (task := history.last(so_far, Task)) else None
    if not (reply := history.last(so_far, Replied)):
        return None
    earlier = [
        each
        for each in history.branch(history.before(events, reply.id + 1))[:-1]
        if isinstance(each, Task | Message | Replied)
    ]
    opens_task = len(earlier) > 1 and isinstance(earlier[-2], Task) and isinstance(earlier[-1], Message)
    return earlier[-2].parent if opens_task else reply.parent


def _last_revert(events: Sequence[Event]) -> Selection | None:
    for event in reversed(events):
        if isinstance(event, Rewound) and event.by_user:
            if unfinished := _unfinished_undo(events, event.step):
                return unfinished
            steps = _with_earlier_tries(events, event.step)
            return Selection(
                _UNDO_LABEL + event.reason, steps, history.head(history.before(events, event.id))
            )
        if isinstance(event, Stepped) and event.kind == "revert":
            return _unfinished_undo(events, event.id) or Selection(
                _UNDO_LABEL + event.label, _with_earlier_tries(events, event.id), None
            )
    return None


def _unfinished_undo(events: Sequence[Event], revert: int | None) -> Selection | None:
    """An undo that failed, or met an overlap, is gone on with and not itself undone."""
    steps = history.steps(events)
    tried = next((step for step in steps if step.id == revert), None)
    if not tried or not tried.partial or not tried.label.startswith(_UNDO_LABEL):
        return None
    undone = [step for step in steps if step.id in tried.undoes]
    # The conversation is still to come back, unless one of the tries got that far.
    rewind = next((each for each in reversed(events) if isinstance(each, Rewound) and each.by_user), None)
    owed = rewind and rewind.step in tried.undoes and _UNDO_LABEL + rewind.reason == tried.label
    back_to = history.head(history.before(events, rewind.id)) if rewind and owed else None
    return Selection(tried.label, [*undone, tried], back_to)


def _with_earlier_tries(events: Sequence[Event], revert: int | None) -> list[Stepped]:
    """A revert that met an overlap, and those that went on with it, are undone as one."""
    steps = history.steps(events)
    undone = {each for step in steps if step.id == revert for each in step.undoes}
    return [
        step
        for step in steps
        if step.id == revert or (step.partial and step.id in undone and undone.issuperset(step.undoes))
    ]
