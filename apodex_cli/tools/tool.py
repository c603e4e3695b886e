"""What a tool is, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from apodex_cli.tools.workspace import Workspace
from inference.conversation import ToolSpec

Json = Mapping[str, Any]
Arguments = TypeVar("Arguments", bound=BaseModel)


class ToolError(Exception):
    """The call did nothing. The message tells the model why, and what to do instead."""


class Effect(Enum):
    READS = auto()
    WRITES = auto()
    """Through the workspace, which asks for approval and makes a checkpoint."""
    NETWORK = auto()
    """The registry asks for approval of each call."""


@dataclass(frozen=True)
class Observation:
    text: str
    ok: bool = True
    changed: bool = False
    """Whether any file changed."""
    declined: bool = False
    partial: bool = False
    """Whether there is more to read."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    """A JSON Schema of type object."""
    effect: Effect
    run: Callable[[Json, Workspace, int], Awaitable[Observation]]
    """Takes the arguments, the workspace, and how many characters of result the context can spare."""
    advanced: tuple[str, ...] = ()
    """The optional arguments that a small model is not offered."""
    is_users: bool = False
    """Whether the user's own program brought it, so that no workflow knows of it."""

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)

    def basic_spec(self, **narrowed: Json) -> ToolSpec:
        """The spec for a small model. `narrowed` gives some arguments a stricter schema."""
        offered = self.parameters.get("properties", {})
        basic = {name: schema for name, schema in offered.items() if name not in self.advanced}
        return ToolSpec(self.name, self.description, {**self.parameters, "properties": basic | narrowed})


def bad_arguments(error: ValidationError) -> Observation:
    faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
    return Observation(f"Bad arguments. {faults}", ok=False)


def typed_tool(
    name: str,
    description: str,
    effect: Effect,
    arguments: type[Arguments],
    run: Callable[[Arguments, Workspace, int], Awaitable[Observation]],
    advanced: tuple[str, ...] = (),
) -> Tool:
    """A tool whose schema and validation come from a pydantic model."""

    async def validated(given: Json, workspace: Workspace, char_budget: int) -> Observation:
        try:
            valid = arguments.model_validate(given)
        except ValidationError as error:
            return bad_arguments(error)
        return await run(valid, workspace, char_budget)

    schema = arguments.model_json_schema()
    # Titles, defaults and null branches would cost prompt tokens and tell the model nothing.
    properties = {
        key: {"type": field.get("anyOf", [field])[0]["type"]}
        | ({"description": field["description"]} if "description" in field else {})
        for key, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return Tool(name, description, parameters, effect, validated, advanced)
