"""What the agents of a session have in common."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from apodex_cli.agent.preferences import Preferences
from apodex_cli.session.events import Attached
from apodex_cli.tools.registry import ToolRegistry
from inference.conversation import Model

_LEAST_RESULT_CHARS = 12_000
_LEAST_SUMMARY_TOKENS = 250


@dataclass(frozen=True)
class AgentConfig:
    model: Model
    tools: ToolRegistry
    settings: Preferences
    seed: int | None = None
    network: bool = False
    """Whether commands can reach it. If so, none is run a second time to see what it does."""
    read_picture: Callable[[Attached, int], Awaitable[str]] | None = None
    """Gives the text in a picture that the session keeps, within so many characters."""

    @property
    def guided(self) -> bool:
        """Whether the model gets the guided strategy, which would hold a capable one back."""
        return self.settings.guides(self.model.parameters)

    @property
    def reply_tokens(self) -> int:
        return self.settings.max_tokens or self.model.reply_tokens

    @property
    def result_chars(self) -> int:
        """The most for one tool result. A small model gets lost in more, however large its window."""
        return _LEAST_RESULT_CHARS if self.guided else max(_LEAST_RESULT_CHARS, self.model.window * 3 // 8)

    @property
    def check_chars(self) -> int:
        """The most for a check's output."""
        return self.result_chars // 8 if self.guided else self.model.window // 8

    @property
    def summary_tokens(self) -> int:
        """The most for the notes of a compaction, and for a worker's report."""
        return _LEAST_SUMMARY_TOKENS if self.guided else max(_LEAST_SUMMARY_TOKENS, self.model.window // 32)
