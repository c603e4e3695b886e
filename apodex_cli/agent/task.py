"""What an agent is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from apodex_cli.agent.briefing.leads import without_paths
from apodex_cli.agent.briefing.orientation import Survey
from apodex_cli.session.events import Choice


@dataclass(frozen=True)
class TaskSpec:
    text: str
    opening: str = ""
    """What comes before the task's own files."""
    inputs: Sequence[str] = ()
    """The inputs that the model has not been told of."""
    follow_up: bool = False
    """Whether the task was typed at the prompt after an earlier answer, and so may be a mere question."""
    role: Literal["alone", "worker", "coordinator", "correction"] = "alone"
    """A correction goes on with the task at hand, so its text is all that the model is told."""
    reads: Sequence[str] = ()
    """A worker's files, or those of the tasks that the coordinator takes over."""
    request: str = ""
    """The request that a worker's task is a part of."""
    project: Survey | None = None
    """The look at the project that the opening was made from, if it was."""
    cites: bool = False
    """Whether to ask for an answer that a review can follow."""
    choice: Choice | None = None
    schema: Mapping[str, Any] | None = None
    """What the answer has to fit."""

    @property
    def gist(self) -> str:
        """The words that tell what kind of task it is, without the names of other workers' files."""
        return f"{without_paths(self.request)}\n{self.text}" if self.request else self.text
