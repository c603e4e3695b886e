"""The settings that shape how an agent works."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from apodex_cli.session.events import Mode

_SMALL_MODEL = 4e9


class Preferences(BaseModel):
    """What a project's file may set. It comes with the repository, so it is not trusted with more."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    max_turns: PositiveInt = 60
    max_tokens: PositiveInt | None = None
    budget_tokens: PositiveInt | None = None
    timeout: PositiveFloat | None = None
    command_timeout: PositiveFloat = 120
    max_command_timeout: PositiveFloat = 3600
    attempts: PositiveInt | None = None
    restarts: bool | None = None
    samples: int = Field(4, ge=1, le=16)
    thinking: bool | None = None
    thinking_tokens: PositiveInt | None = None
    mode: Mode = "react"
    review: bool | None = None
    workers: int = Field(3, ge=1, le=16)
    worker_turns: PositiveInt = 20
    worker_tokens: PositiveInt = 40_000

    def guides(self, parameters: int | None) -> bool:
        """Whether a model of that size gets the guided strategy."""
        if self.restarts is not None:
            return self.restarts
        return parameters is not None and parameters < _SMALL_MODEL

    @property
    def reviews(self) -> bool:
        return self.mode == "agent_team" if self.review is None else self.review

    @property
    def sequences(self) -> int:
        """How many conversations a local model must hold at once."""
        return self.workers if self.mode == "agent_team" else 1
