"""A model behind an OpenAI-compatible server, such as vLLM, SGLang, llama-server or Ollama."""

from collections.abc import Sequence
from datetime import date

from inference.conversation import (
    ToolSpec,
)
from inference.endpoint_client import Client
from inference.endpoint_conversation import EndpointConversation
from inference.endpoint_discovery import discover
from inference.endpoint_request import (
    estimate,
)
from inference.endpoint_servers import ServedModel
from inference.endpoint_sight import Sight
from inference.endpoint_window import Window

# What Apodex's own agent allows. Half of it may be reasoning.
_REPLY_TOKENS = 32768


class EndpointModel:
    parameters = None

    def __init__(self, client: Client, served: ServedModel, window: int | None) -> None:
        self._client = client
        self._served = served
        self._window = Window(served, window)
        self._sight = Sight(served, client)
        self._refused: set[str] = set()
        self.name = served.id
        self.thinks = served.thinks
        self.slots = served.slots
        self.caveat = self._window.caveat

    @classmethod
    async def connect(
        cls, url: str, *, model: str | None, api_key: str | None, window: int | None
    ) -> "EndpointModel":
        client = Client(url, api_key)
        try:
            return cls(client, await discover(client, model), window)
        except BaseException:
            await client.close()
            raise

    @property
    def window(self) -> int:
        return self._window.tokens

    @property
    def reply_tokens(self) -> int:
        return min(_REPLY_TOKENS, self.window)

    @property
    def why_blind(self) -> str | None:
        return self._sight.fault

    def count(self, text: str) -> int:
        return estimate(text)

    def start(
        self,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        thinking: bool | None = None,
        today: date | None = None,
        transient: bool = False,
    ) -> EndpointConversation:
        return EndpointConversation(
            self._client, self._served, self._window, self._sight, self._refused, system, tools, thinking
        )

    async def close(self) -> None:
        await self._client.close()
