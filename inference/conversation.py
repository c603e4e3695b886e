"""The seam between the product and a model: what a conversation is made of and what it can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Protocol

from inference.picture import Picture

THINKING_TOKENS = 1024
"""The reasoning that a reply may take by default, however slow the machine is."""
REPLY_TOKENS = 8192
"""The default limit of a reply, before any room for reasoning."""


class InferenceError(Exception):
    """The model failed. The message is one line for the user."""


class ModelUnusable(InferenceError):
    """The model cannot be loaded, or the server does not have it or refuses the key."""


class ContextFull(InferenceError):
    """The conversation leaves no room for a reply. Nothing was generated."""


class CannotSee(InferenceError):
    """The conversation has a picture, and the model takes none. Nothing was generated."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema of type object."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    """Includes the cached ones."""
    cached_tokens: int = 0
    completion_tokens: int = 0

    @property
    def computed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.cached_tokens + other.cached_tokens,
            self.completion_tokens + other.completion_tokens,
        )


@dataclass(frozen=True)
class Tokens:
    """A reply exactly as a local model wrote it, so that replaying it gives the same context."""

    source: str
    """Identifies the vocabulary and template. A model with another one renders the reply afresh."""
    ids: tuple[int, ...]


@dataclass(frozen=True)
class UserTurn:
    text: str
    pictures: tuple[Picture, ...] = ()
    """The model sees them before the text."""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    name: str
    text: str


@dataclass(frozen=True)
class Reply:
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    """Complete calls only."""
    stop: Literal["end", "length", "interrupted"] = "end"
    broken_call: str | None = None
    """Set when a call was cut off or could not be parsed: the tool's name, or "" if it is unknown."""
    usage: Usage = Usage()
    tokens: Tokens | None = None


Turn = UserTurn | ToolResult | Reply


def pictures_in(turns: Sequence[Turn]) -> list[Picture]:
    return [picture for turn in turns if isinstance(turn, UserTurn) for picture in turn.pictures]


@dataclass(frozen=True)
class RequiredCall:
    """The reply is at most `preamble_tokens` of prose, then exactly one call.

    The call opens when the model opens it, tries to end its turn or starts a code fence, or at
    the end of the line on which the allowance runs out.
    """

    preamble_tokens: int = 80
    tools: tuple[ToolSpec, ...] | None = None
    """Narrows the choice, or the schemas, for this reply. The prompt does not change."""


@dataclass(frozen=True)
class Schema:
    """The reply's text is JSON that fits this JSON Schema."""

    schema: Mapping[str, Any]


@dataclass(frozen=True)
class Pattern:
    """The reply's text matches this regular expression. No server can be held to one, so ask in words too."""

    regex: str


@dataclass(frozen=True)
class Request:
    max_tokens: int = 4096
    form: RequiredCall | Schema | Pattern | None = None
    """None leaves the reply free; a call is still held to its schema once it opens."""
    thinking_tokens: int | None = None
    """Caps thinking, in a conversation that has it. None is what suits the model and the machine."""
    extra_temperature: float = 0.0
    """Added to the model's recommended temperature."""
    seed: int | None = None


@dataclass(frozen=True)
class Reading:
    """Progress through the tokens that must be computed before the reply can start."""

    done: int
    total: int


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Speech:
    text: str


@dataclass(frozen=True)
class Calling:
    """Progress through a tool call that is being written."""

    tokens: int


Delta = Reading | Thought | Speech | Calling


@dataclass(frozen=True)
class Mark:
    turns: int


class Conversation(Protocol):
    @property
    def turns(self) -> Sequence[Turn]: ...

    @property
    def free_tokens(self) -> int:
        """What is left of the window after every turn so far."""

    def append(self, turn: Turn) -> None:
        """Add a turn. Nothing is computed before the next `generate`."""

    async def generate(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        """Stream a reply and append it.

        Cancelling returns at once. If the model had begun to write, `turns` then ends with that
        part as a reply whose `stop` is "interrupted" and which has no calls.
        """

    def answer_now(self) -> None:
        """End the thinking of the reply being written, which keeps that thinking and goes on to its answer.

        It does nothing once the answer has begun, or between replies.
        """

    def mark(self) -> Mark:
        """Name the present end of the conversation as a place that may be returned to."""

    def rewind(self, mark: Mark) -> None:
        """Drop every turn after the mark."""

    def fork(self) -> "Conversation":
        """An independent conversation with the same turns, which shares their computed state."""

    def close(self) -> None: ...


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def window(self) -> int: ...

    @property
    def reply_tokens(self) -> int:
        """The default limit of one reply, with room for its reasoning. It is at most the window."""

    @property
    def parameters(self) -> int | None:
        """None where it is not known."""

    @property
    def thinks(self) -> bool:
        """Whether it may think before a reply, unless it is told not to."""

    @property
    def why_blind(self) -> str | None:
        """None if it takes pictures, as far as is known. It has a reason after any `CannotSee`."""

    def count(self, text: str) -> int:
        """Tokens in a text; an estimate where the tokenizer is out of reach."""

    def start(
        self,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        thinking: bool | None = None,
        today: date | None = None,
        transient: bool = False,
    ) -> Conversation:
        """Open a conversation. `thinking=None` is what suits the model.

        Some templates print the date. A resumed conversation gives its first day, to keep its state valid.
        Of a `transient` one, only the state of the system text is worth saving.
        """

    async def close(self) -> None: ...
