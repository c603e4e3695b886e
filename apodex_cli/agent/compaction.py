"""Replaces a conversation that has filled the window with a digest of it.

Everything after the system text must then be computed again, so it happens late and frees much.
The runtime writes the digest, which keeps the user's words exact; the model only adds notes.
"""

from collections.abc import Sequence

from apodex_cli.agent.briefing.orientation import survey
from apodex_cli.agent.briefing.skills import Skill, called_skill
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import history
from apodex_cli.session.events import (
    Attached,
    Called,
    Checked,
    Compacted,
    Event,
    Message,
    Notice,
    Observed,
    Replied,
    Task,
)
from apodex_cli.session.history import Spoken
from apodex_cli.session.jail_paths import full_path, short_name
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.seen import Seen
from apodex_cli.tools.todo import unfinished_todos
from apodex_cli.tools.workspace import Workspace
from inference.conversation import ContextFull, Request

_RESERVE = 0.15
"""The share of the window that is kept free for a reply and its results."""
_FEWEST_NOTE_TOKENS = 250
_RECENT = 8


class Compactor:
    def __init__(self, dialogue: Dialogue, workspace: Workspace, note_tokens: int) -> None:
        self.reports: Sequence[str] = ()
        """Those of a team's workers, which a digest keeps."""
        self._note_tokens = note_tokens
        self._dialogue = dialogue
        self._workspace = workspace
        self._has_overflowed = False

    def note_overflow(self, overflow: ContextFull) -> None:
        """Makes the next `make_room` compact. Raises the `overflow` if that would drop nothing."""
        log = self._dialogue.log
        latest = history.last(history.context(log.events), Replied)
        compacted = history.last(history.branch(log.events), Compacted)
        if not latest or (compacted and compacted.id > latest.id):
            raise overflow
        log.show(Notice(text=str(overflow)))
        self._has_overflowed = True

    async def make_room(self) -> bool:
        """Whether it had to compact."""
        dialogue = self._dialogue
        reserve = _RESERVE * dialogue.window
        is_full = self._has_overflowed or dialogue.free_tokens < reserve
        compacted = is_full and await self.compact()
        self._has_overflowed = False
        if not compacted:
            return False
        if dialogue.free_tokens < 2 * reserve:
            raise Stop(
                Status.BUDGET,
                f"Compacting left only {dialogue.free_tokens} of {dialogue.window} tokens free. "
                "Split the task, or raise the `context` setting or the server's window.",
            )
        return True

    async def compact(self) -> bool:
        """False if the model has said nothing yet, so that there is nothing to drop."""
        dialogue, log = self._dialogue, self._dialogue.log
        turns = history.context(log.events)
        if not history.last(turns, Replied):
            return False
        used = dialogue.window - dialogue.free_tokens
        log.show(Notice(text=f"Compacting the conversation, which takes {used} of {dialogue.window} tokens."))
        kept, notes = self._tail(turns), await self._notes()
        project = await survey(self._workspace, dialogue.window)
        skills = await self._skills(project.skills, kept)
        dropped = [turn for turn in turns if turn not in kept]
        carried = self._pictures(dropped, kept)
        text = prompt(
            "digest",
            orientation=project.orientation(),
            notes=notes,
            pictures=[each.name for each in carried],
            unseen=[each.name for each in history.pictures(dropped) if each not in carried],
            **skills,
            **self._record(kept),
        )
        log.append(Compacted(text=text, kept=len(kept), dropped=len(dropped), pictures=carried))
        self._workspace.seen = Seen(conventions=self._workspace.seen.conventions)
        return True

    def _tail(self, turns: Sequence[Spoken]) -> Sequence[Spoken]:
        """The last results stay if they fit: without them the model would only read them again."""
        start = max(index for index, turn in enumerate(turns) if isinstance(turn, Replied))
        if self._dialogue.count(turns[start:]) <= self._dialogue.window // 5:
            return turns[start:]
        return [turn for turn in turns[start:] if isinstance(turn, Message)]

    def _pictures(self, dropped: Sequence[Spoken], kept: Sequence[Spoken]) -> tuple[Attached, ...]:
        """Those that were attached last stay if they fit, since no digest can stand for them."""
        latest = next(filter(None, (history.pictures([turn]) for turn in reversed(dropped))), [])
        room = self._dialogue.window // 3 - self._dialogue.count(kept)
        return tuple(latest) if sum(each.tokens for each in latest) <= room else ()

    async def _notes(self) -> str:
        dialogue = self._dialogue
        tokens = min(self._note_tokens, dialogue.free_tokens // 2)
        if self._has_overflowed or tokens < _FEWEST_NOTE_TOKENS:
            return ""
        try:
            reply = await dialogue.aside(prompt("notes"), Request(tokens, thinking_tokens=0))
        except ContextFull:
            return ""
        return clip(reply.text, 5 * tokens)

    async def _skills(self, skills: Sequence[Skill], kept: Sequence[Spoken]) -> dict[str, object]:
        """The one that the task calls is repeated, and those that the model chose for it are named."""
        task, during = history.by_task(history.branch(self._dialogue.log.events))[-1]
        calls = (event for event in during if isinstance(event, Called))
        read = {full_path(str(call.arguments.get("path"))) for call in calls}
        briefing = next((event for event in during if isinstance(event, Message)), None)
        is_dropped = briefing and briefing not in kept
        room = self._dialogue.window // 3
        return {
            "skill": await called_skill(task.text, self._workspace, room) if is_dropped else "",
            "skills_read": [skill.path for skill in skills if full_path(skill.path) in read],
        }

    def _record(self, kept: Sequence[Spoken]) -> dict[str, object]:
        ledger = self._workspace.ledger
        branch = history.branch(ledger.log.events)
        current = [event for event in branch if isinstance(event, Task)][-1]
        before = [event for event in branch if event.id < current.id]
        earlier = _requests([event for event in before if event not in kept])
        plan = history.last(before, Replied) if current.text == prompt("plan_approved") else None
        window = self._dialogue.window
        since = [event for event in branch if event.id > current.id]
        dropped = [event for event in since if isinstance(event, Message) and event not in kept]
        opened = bool(dropped) and dropped[0] is next(each for each in since if isinstance(each, Message))
        changes = ledger.changes(history.steps(ledger.log.events))
        checks = {event.command: event for event in since if isinstance(event, Checked)}
        return {
            "first": clip(earlier[0], window // 2) if earlier else None,
            "earlier": _fitted(earlier[1:][-_RECENT:], window // 4),
            "plan": clip(plan.text, window // 3) if plan and plan not in kept else None,
            "skipped": max(len(earlier) - 1 - _RECENT, 0),
            "task": current.text if opened else None,
            "steering": _requests([event for event in since if event not in kept]),
            "changed": clip(", ".join(short_name(change.path) for change in changes), max(600, window // 32)),
            "reports": _fitted(self.reports, window // 2),
            "calls": _calls(since)[-_RECENT:],
            "todos": clip("\n".join(map(str, unfinished_todos(ledger.log.events))), window // 4),
            "failing": [check.command for check in checks.values() if not check.passed],
            "planning": current.planning,
        }


def _requests(events: Sequence[Event]) -> list[str]:
    """What the user asked of the model, which a `!command` is not."""
    return [
        event.text
        for event in events
        if (isinstance(event, Task) and not event.is_command)
        or (isinstance(event, Message) and event.by_user)
        or (isinstance(event, Observed) and event.declined)
    ]


def _fitted(requests: Sequence[str], char_budget: int) -> list[str]:
    """The newest get the room first: "go on" and "shorter" mean nothing without the request before them."""
    fitted: list[str] = []
    for text in reversed(requests):
        fitted.insert(0, clip(text, max(char_budget, 200)))
        char_budget -= len(fitted[0])
    return fitted


def _calls(events: Sequence[Event]) -> list[str]:
    calls = (event for event in events if isinstance(event, Called))
    return [f"{call.name} {str(next(iter(call.arguments.values()), ''))[:80]!r}" for call in calls]
