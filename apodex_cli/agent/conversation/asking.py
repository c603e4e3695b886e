"""Puts a question whose answer the runtime has to read."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.conversation.dialogue import Dialogue
from inference.conversation import Request, Schema

Json = Mapping[str, Any]
_TRIES = 2
_MOST_TOKENS = 3000
# A decision should be the model's likeliest one, but at no temperature at all a thinking model loops.
_COOLNESS = -0.5


async def ask(
    dialogue: Dialogue, budget: Budget, question: str, schema: Json, seed: int | None
) -> Json | None:
    """The conversation forgets both. None if no answer fits, since a server may ignore the schema."""
    # It is slow to import, and few runs need it.
    import jsonschema

    for tried in range(_TRIES):
        most = min(budget.next_reply(), _MOST_TOKENS)
        request = Request(most, Schema(schema), warmth=0 if tried else _COOLNESS, seed=seed)
        reply = await dialogue.aside(question, request)
        budget.spend(reply.usage)
        with suppress(ValueError, jsonschema.ValidationError):
            jsonschema.validate(answer := json.loads(reply.text), schema)
            return dict(answer)
    return None


def record(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}


def one_of(choices: Sequence[str] | Sequence[int]) -> Json:
    return {"enum": list(choices)}


def text(most: int) -> Json:
    return {"type": "string", "minLength": 1, "maxLength": most}


def several(item: Json, most: int, least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}
