"""How OpenAI-compatible servers differ, and what one of them says of its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Server:
    """The defaults are for a server that is not recognised. A field that it refuses is then left out."""

    reasoning_fields: tuple[str, ...] = ("reasoning_content", "reasoning")
    """Where it reads an earlier reply's reasoning."""
    budget_fields: tuple[str, ...] = ()
    """Those that cap reasoning."""
    reads_template_options: bool = True
    reads_effort: bool = True
    """Whether `reasoning_effort` may be its way to turn thinking off."""
    forces_calls: bool = True
    """Whether it obeys `tool_choice`."""
    widening: str = "Start the server with a larger window"


UNKNOWN = Server()
LLAMA_SERVER = Server(
    reasoning_fields=("reasoning_content",),
    # The second is the name in older builds.
    budget_fields=("reasoning_budget_tokens", "thinking_budget_tokens"),
    reads_effort=False,
    widening="Start llama-server with a larger --ctx-size",
)
VLLM = Server(
    budget_fields=("thinking_token_budget",),
    reads_effort=False,
    widening="Start vLLM with a larger --max-model-len",
)
SGLANG = Server(
    reasoning_fields=("reasoning_content",),
    reads_effort=False,
    widening="Start SGLang with a larger --context-length",
)
OLLAMA = Server(
    reasoning_fields=("reasoning",),
    reads_template_options=False,
    forces_calls=False,
    widening="Start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
)
LM_STUDIO = Server(widening="Load the model in LM Studio with a larger context length")

BY_OWNER = {"llamacpp": LLAMA_SERVER, "vllm": VLLM, "sglang": SGLANG}
"""By the `owned_by` of a listed model."""


@dataclass(frozen=True)
class ServedModel:
    id: str
    server: Server = UNKNOWN
    origin: str = ""
    """The file or repository behind the id."""
    window: int | None = None
    may_truncate: bool = True
    """Whether a prompt that is too long may be cut without a word, where others refuse it."""
    thinks: bool = True
    sees: bool | None = None
    """Whether it takes pictures. None if the server does not say."""
    slots: int = 1
    """How many requests it is known to serve at once, each with a whole window."""
    sampling: Mapping[str, float] = field(default_factory=dict)
    """Set for this model on the server, and applied only if a request repeats it."""
    fallback_sampling: Mapping[str, float] = field(default_factory=dict)
    """To send where neither that nor a model card has a value."""
    temperature: float = 0.8
    """What a request without one gets. The default is llama-server's, since few servers tell theirs."""
