"""Everything that can happen in a session. These classes are the log's format: see docs/formats.md."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from apodex_cli.session.records import Card, Claim, Score
from apodex_cli.session.status import Status, Stop
from checkpoints.steps import Step
from inference.conversation import Delta, Reply, Tokens, ToolCall, Usage

FORMAT_VERSION = 2
"""The newest that can be read."""
PICTURES_VERSION = 2
MAIN = "main"
"""The agent that the user talks to. In a team it is the coordinator."""

StepKind = Literal["edit", "command", "user", "check", "rewind", "revert"]
Choice = Literal["ask", "edit"]
Mode = Literal["react", "agent_team"]


class Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: int = 0
    parent: int | None = None
    """The event that this one follows: its agent's last, except where the conversation went back."""
    agent: str = MAIN
    time: float = 0.0


class Started(Event):
    """A log states the oldest version that holds it whole, and another of these raises that when it must."""

    type: Literal["session"] = "session"
    version: int = 1
    session_id: str
    workspace: str


class Opened(Event):
    """What a process opened the session with, and so what comes back on resuming."""

    type: Literal["opened"] = "opened"
    interactive: bool
    model: str | None
    endpoint: str | None
    inputs: tuple[str, ...]
    outputs: str
    checks: tuple[str, ...]
    required: tuple[str, ...] = ()
    mode: Mode = "react"
    review: bool | None = None


class Task(Event):
    type: Literal["task"] = "task"
    text: str
    planning: bool = False
    advice: str = ""
    """From a review of an earlier run. A model wrote it, so it has none of the user's authority."""
    choice: Choice | None = None
    """What kind of request the user said that it is."""

    @property
    def is_command(self) -> bool:
        """Whether it is a `!command` that the user ran, and so nothing that the model was asked."""
        return self.text.startswith("!")

    @staticmethod
    def worded(request: str) -> str:
        """The text for a request, which a blank keeps from being taken for a command."""
        return f" {request}" if request.startswith("!") else request


class Attached(BaseModel):
    """A picture that the model sees before a text."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    """It names the session's copy."""
    tokens: int
    """An estimate."""


class Message(Event):
    """A user turn as the model reads it: a task with its briefing, or a word from the runtime."""

    type: Literal["message"] = "message"
    text: str
    by_user: bool = False
    """Typed while the task ran."""
    pictures: tuple[Attached, ...] = ()


class Compacted(Event):
    """From here on the model reads this text, the last `kept` turns, and what follows."""

    type: Literal["compaction"] = "compaction"
    text: str
    kept: int
    dropped: int
    pictures: tuple[Attached, ...] = ()


class Named(Event):
    type: Literal["name"] = "name"
    title: str


class Replied(Event):
    type: Literal["reply"] = "reply"
    text: str
    thinking: str
    calls: tuple[ToolCall, ...]
    stop: Literal["end", "length", "interrupted"]
    broken_call: str | None
    usage: Usage
    tokens: Tokens | None

    @classmethod
    def of(cls, reply: Reply) -> "Replied":
        return cls(**vars(reply))

    @property
    def reply(self) -> Reply:
        return Reply(
            self.text, self.thinking, self.calls, self.stop, self.broken_call, self.usage, self.tokens
        )


class Called(Event):
    type: Literal["tool_call"] = "tool_call"
    call_id: str
    name: str
    arguments: dict[str, Any]


class Observed(Event):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str
    text: str
    ok: bool
    declined: bool = False
    """The text holds the reason that the user gave."""


class _Mutation(Event):
    kind: StepKind
    label: str
    before: str
    paths: tuple[str, ...] | None
    undoes: tuple[int, ...] = ()
    """For going back: the steps that are to be undone, in all but the paths of `keep`."""
    keep: tuple[str, ...] = ()


class Stepping(_Mutation):
    """Written before files may change, so that a step cut short by a crash can still be undone."""

    type: Literal["step_start"] = "step_start"


class Stepped(_Mutation):
    type: Literal["step"] = "step"
    after: str
    changed: int = 0
    partial: bool = False
    """Something of `undoes` is left, so those steps still stand, and this is one more of them."""
    out_of_reach: tuple[str, ...] = ()
    """Paths whose change is the user's: .apodexignore hid them, or they were saved as writes landed."""
    uncaptured: tuple[str, ...] = ()
    """The caches and the other paths without a checkpoint that it changed."""
    artifacts: dict[str, str] = {}
    """What it made or changed that is the agent's own and too large to capture, each with a fingerprint."""

    @property
    def by_model(self) -> bool:
        """Whether a tool call made it, and not the user, a check or going back."""
        return self.kind in ("edit", "command")

    @property
    def step(self) -> Step:
        return Step(self.before, self.after, self.paths, self.out_of_reach, self.artifacts)


class CheckKind(Enum):
    """Each value is what the log and the JSON stream put in `command`, ahead of the check's subject."""

    FILE = "--require "
    TAMPERING = "honest pass"
    COMMAND = ""


class Checked(Event):
    type: Literal["check"] = "check"
    command: str
    passed: bool
    exit_code: int
    output: str

    @classmethod
    def of(cls, kind: CheckKind, fault: str | None, subject: str = "") -> "Checked":
        """For a check that runs no command."""
        return cls(command=kind.value + subject, passed=not fault, exit_code=bool(fault), output=fault or "")

    @property
    def kind(self) -> CheckKind:
        return next(kind for kind in CheckKind if self.command.startswith(kind.value))

    @property
    def subject(self) -> str:
        """The command, or the required file."""
        return self.command.removeprefix(self.kind.value)

    @property
    def headline(self) -> str:
        """For a check that runs no command: its fault, less the advice for the model that follows."""
        return self.output.partition(". ")[0].rstrip(".") + "."


class Declined(Event):
    """The user said no to the plan before it."""

    type: Literal["declined"] = "declined"


class Rewound(Event):
    """The conversation goes on from this event's parent."""

    type: Literal["rewind"] = "rewind"
    reason: str
    """Empty after an aside, which the user need not hear of."""
    by_user: bool = False
    step: int | None = None
    """The revert that took the files back with it."""


class Committed(Event):
    """The steps before this are on the user's branch."""

    type: Literal["commit"] = "commit"
    commit: str


class Notice(Event):
    type: Literal["notice"] = "notice"
    text: str


class Posted(Event):
    """The team's board, whole, after a change."""

    type: Literal["board"] = "board"
    cards: tuple[Card, ...]


class Reviewed(Event):
    """The statement review of a task's answer and deliverables."""

    type: Literal["review"] = "review"
    claims: tuple[Claim, ...]
    unreviewed: int = 0
    """How many more claims there were than a review takes."""


class Appraised(Event):
    """The process review of a task."""

    type: Literal["appraisal"] = "appraisal"
    task: int
    scores: tuple[Score, ...]
    note: str


class Ended(Event):
    type: Literal["task_end"] = "task_end"
    status: Status
    error: str | None

    @classmethod
    def of(cls, stop: Stop | None) -> "Ended":
        return cls(status=stop.status, error=str(stop)) if stop else cls(status=Status.DONE, error=None)


Logged = Annotated[
    Started
    | Opened
    | Task
    | Message
    | Compacted
    | Named
    | Replied
    | Called
    | Observed
    | Stepping
    | Stepped
    | Checked
    | Declined
    | Rewound
    | Committed
    | Notice
    | Posted
    | Reviewed
    | Appraised
    | Ended,
    Field(discriminator="type"),
]


@dataclass(frozen=True)
class Running:
    """A command has started."""

    command: str


@dataclass(frozen=True)
class Printed:
    """Output of the running command, raw and without limit."""

    text: str


@dataclass(frozen=True)
class Changed:
    """The diff of a step, for showing."""

    diff: str


@dataclass(frozen=True)
class Elsewhere:
    """What another agent than the main one is reading or writing."""

    agent: str
    delta: Delta


Live = Delta | Running | Printed | Changed | Elsewhere
"""Shown as it happens and not logged, because the log or the checkpoints hold it in another form."""
