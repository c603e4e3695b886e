"""A graded task, whichever format it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from apodex_cli.evals.judges.verdict import Judge
from apodex_cli.evals.scene import Scene
from apodex_cli.tools.tool import Tool


@dataclass(frozen=True)
class Task:
    name: str
    instruction: str
    scene: Scene
    judge: Judge
    fingerprint: str
    """Differs after any change to the task, so that results of two versions are never mixed."""
    checks: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    timeout: float | None = None
    solution: Path | None = None
    """The folder that holds solve.sh."""
    solution_variables: Mapping[str, str] = field(default_factory=dict)
    obstacle: str | None = None
    """Why apodex cannot run it. It still counts, as an error."""
