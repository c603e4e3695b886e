"""Makes a tool of a program's own function."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from apodex_cli.tools.clipping import clip_pageable
from apodex_cli.tools.tool import Effect, Json, Observation, Tool, bad_arguments
from apodex_cli.tools.workspace import Workspace


def tool(function: Callable[..., object], *, ask: bool = True) -> Tool:
    """The model reads its name, docstring and signature. It runs outside the jail, so a call is approved."""
    fields: dict[str, Any] = {}
    for name, each in inspect.signature(function, eval_str=True).parameters.items():
        if each.annotation is each.empty or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f"{function.__name__}: `{name}` needs a type, and must be passed by its name.")
        fields[name] = (each.annotation, ... if each.default is each.empty else each.default)
    signature = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)

    async def run(given: Json, workspace: Workspace, char_budget: int) -> Observation:
        try:
            arguments = dict(signature.model_validate(given))
        except ValidationError as error:
            return bad_arguments(error)
        try:
            result = await asyncio.to_thread(function, **arguments)
            result = await result if inspect.isawaitable(result) else result
            text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except Exception as error:
            return Observation(f"Error: {type(error).__name__}: {error}"[:char_budget], ok=False)
        return Observation(await clip_pageable(workspace.jail.mask(text), workspace, char_budget))

    effect = Effect.NETWORK if ask else Effect.READS
    description, schema = inspect.getdoc(function) or "", signature.model_json_schema()
    return Tool(function.__name__, description, schema, effect, run, is_users=True)
