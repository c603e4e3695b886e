"""What the log's events hold about a team's work and its review. See docs/formats.md."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

State = Literal["pending", "active", "completed", "blocked", "cancelled"]
Verdict = Literal["holds", "unconfirmed", "disputed", "refuted"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Evidence(_Record):
    source: str
    """A file, or a command."""
    place: str
    """A line or a page of the file, or `output`."""
    text: str


class Claim(_Record):
    statement: str
    origin: str
    """`answer`, `task N` for a worker's report, a deliverable, or `request` for a point left undone."""
    verdict: Verdict = "holds"
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by: Literal["runtime", "reviewer"] = "runtime"
    against: str = ""
    """The statement of another report that it conflicts with."""


class Sought(_Record):
    """The facts that a task takes from its files."""

    thing: str
    """What a row stands for."""
    columns: dict[str, str]
    """Each with the question that it answers."""
    is_one_row: bool = False
    """Whether each file is one such thing, and so a long one need not be read whole."""
    lines: tuple[int, int] | None = None
    """The first and the last to read, if not all."""


class Row(_Record):
    source: str
    values: tuple[str, ...]


class Report(_Record):
    findings: str
    quoted: bool = False
    """Whether the worker said nothing, and the findings are the start of what it wrote."""
    changed: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()
    rows: tuple[Row, ...] = ()


class Card(_Record):
    """A task on the board."""

    number: int
    goal: str
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """Jail paths. A folder ends in a slash."""
    after: tuple[int, ...] = ()
    state: State = "pending"
    worker: str | None = None
    reason: str = ""
    """Why it is blocked or cancelled."""
    report: Report | None = None
    sought: Sought | None = None
    rewrites: str = ""
    """The name at whose uses the task makes its change."""


class Score(_Record):
    heading: str
    points: int
    steps: tuple[int, ...]
    """Ids of events."""
    reason: str
