"""What a tool is, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from apodex_cli.tools.workspace import Workspace
from inference.conversation import ToolSpec


class ToolError(Exception):
    """The call did nothing. The message tells the model why, and what to do instead."""


@dataclass(frozen=True)
class Observation:
    text: str
    ok: bool = True
    changed: bool = False
    """Whether any file changed."""
    declined: bool = False
    partial: bool = False
    """Whether there is more to read."""


class Tool(BaseModel):
    """A subclass's fields are the arguments, and an instance is one call."""

    model_config = ConfigDict(frozen=True)

    name: ClassVar[str]
    description: ClassVar[str]

    @classmethod
    def spec(cls, **narrowed: Mapping[str, Any]) -> ToolSpec:
        """`narrowed` gives some arguments a stricter schema, for one required call."""
        # Titles, defaults and null branches would cost prompt tokens and tell the model nothing.
        schema = cls.model_json_schema()
        properties: dict[str, Any] = {
            key: {"type": value.get("anyOf", [value])[0]["type"]}
            for key, value in schema["properties"].items()
        }
        return ToolSpec(
            cls.name,
            cls.description,
            {"type": "object", "properties": properties | narrowed, "required": schema["required"]},
        )

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        """`char_budget` is how many characters of result the context can spare."""
        raise NotImplementedError
