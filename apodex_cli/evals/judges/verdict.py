"""What every judge is given, and what it says."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from apodex_cli.evals.stage import Stage
from inference.conversation import Model

_PASS_ABOVE = 0.999


class JudgeError(Exception):
    """No verdict was reached, which says nothing about the work."""


@dataclass(frozen=True)
class Verdict:
    score: float | None
    """From 0 to 1, unless an environment gives more. None where an outside scorer has yet to give it."""
    passed: bool
    reason: str = ""

    @classmethod
    def of(cls, passed: bool, reason: str = "") -> "Verdict":
        return cls(float(passed), passed, reason)

    @classmethod
    def scored(cls, score: float, reason: str = "") -> "Verdict":
        return cls(score, score > _PASS_ABOVE, reason)


@dataclass(frozen=True)
class Submission:
    answer: str
    stage: Stage
    evidence: Path
    """A folder in which the judge may leave its own output."""
    model: Model | None = None
    """The one that judges."""
    seed: int | None = None


Grade = Callable[[Submission], Awaitable[Verdict]]


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    async def prepare(self, stage: Stage) -> Grade:
        """Called before the agent starts, so that nothing it writes can shape the judge's jail."""
