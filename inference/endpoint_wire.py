"""The parts of an OpenAI-compatible server's answers that are read. Servers send null for any of them."""

from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt, PositiveInt


class OfferedModel(BaseModel):
    id: str
    aliases: list[str] = []
    owned_by: str | None = None
    root: str | None = None
    window: NonNegativeInt | None = Field(
        default=None,
        validation_alias=AliasChoices("max_model_len", "context_length", AliasPath("meta", "n_ctx")),
    )
    modalities: list[str] | None = Field(
        default=None, validation_alias=AliasPath("architecture", "input_modalities")
    )

    @property
    def sees(self) -> bool | None:
        return None if self.modalities is None else "image" in self.modalities


class ModelList(BaseModel):
    data: list[OfferedModel] | None


class LlamaProperties(BaseModel):
    total_slots: PositiveInt = 1
    model_path: str = ""
    sees: bool | None = Field(default=None, validation_alias=AliasPath("modalities", "vision"))
    window: NonNegativeInt | None = Field(
        default=None, validation_alias=AliasPath("default_generation_settings", "n_ctx")
    )
    temperature: float | None = Field(
        default=None, validation_alias=AliasPath("default_generation_settings", "params", "temperature")
    )


class SglangInfo(BaseModel):
    has_image_understanding: bool


class OllamaProcess(BaseModel):
    name: str
    context_length: NonNegativeInt | None = None


class OllamaLoaded(BaseModel):
    models: list[OllamaProcess]


class OllamaDetails(BaseModel):
    capabilities: list[str] | None = None
    parameters: str = ""
    remote_host: str = ""

    def can(self, capability: str) -> bool:
        """An old Ollama lists no capabilities."""
        return self.capabilities is None or capability in self.capabilities


class StudioInstance(BaseModel):
    id: str
    window: PositiveInt = Field(validation_alias=AliasPath("config", "context_length"))


class StudioModel(BaseModel):
    key: str
    type: str
    sees: bool | None = Field(default=None, validation_alias=AliasPath("capabilities", "vision"))
    loaded_instances: list[StudioInstance] = []


class StudioModels(BaseModel):
    models: list[StudioModel]

    @property
    def windows(self) -> dict[str, int]:
        """Of the models that are loaded."""
        return {each.id: each.window for model in self.models for each in model.loaded_instances}

    def sees(self, instance: str) -> bool | None:
        loaded = ((each.id, model) for model in self.models for each in model.loaded_instances)
        return next((model.sees for name, model in loaded if name == instance), None)


class CallFragment(BaseModel):
    index: int | None = None
    id: str | None = None
    name: str | None = Field(default=None, validation_alias=AliasPath("function", "name"))
    arguments: str | dict[str, Any] | None = Field(
        default=None, validation_alias=AliasPath("function", "arguments")
    )


class Change(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[CallFragment] | None = None


class Choice(BaseModel):
    delta: Change | None = None
    finish_reason: str | None = None


class Counts(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = Field(
        default=None, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens")
    )


class Fault(BaseModel):
    message: str = ""
    code: int | str | None = None


class Chunk(Fault):
    """One event of a stream, or the body of a refusal. Some servers put a fault's fields at the top."""

    object: str | None = None
    error: Fault | str | None = None
    choices: list[Choice] | None = None
    usage: Counts | None = None

    @property
    def fault(self) -> Fault | None:
        if isinstance(self.error, str):
            return Fault(message=self.error)
        return self if self.object == "error" else self.error
