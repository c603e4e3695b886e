"""Puts a question whose answer the runtime has to read."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.log import Log
from inference.conversation import Model, Request, Schema

Json = Mapping[str, Any]
_TRIES = 2
_MOST_TOKENS = 3000
# A decision should be the model's likeliest one, but at no temperature at all a thinking model loops.
_COOLNESS = -0.5


async def ask(
    dialogue: Dialogue, budget: Budget, question: str, schema: Json, seed: int | None
) -> Json | None:
    """The conversation forgets both. None if no answer fits, since a server may ignore the schema."""
    for tried in range(_TRIES):
        most = min(budget.next_reply(), _MOST_TOKENS)
        request = Request(most, Schema(schema), extra_temperature=0 if tried else _COOLNESS, seed=seed)
        reply = await dialogue.aside(question, request)
        budget.spend(reply.usage)
        with suppress(ValueError):
            return dict(conforming(reply.text, schema))
    return None


def conforming(reply: str, schema: Json) -> Any:
    """The value that a reply spells. Raises ValueError, with a fault that the model can be told."""
    # They are slow to import, and few runs need them.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(reply)
        # The default registry would fetch a $ref over the network.
        jsonschema.validate(value, schema, registry=Registry())
    except jsonschema.ValidationError as error:
        raise ValueError(f"{error.json_path}: {error.message[:200]}") from None
    except (Unresolvable, RecursionError) as error:
        raise ValueError(str(error)) from None
    return value


def reviewer(log: Log, model: Model, thinking: bool | None) -> Dialogue:
    """A new agent, with no tools and nothing in its context."""
    return Dialogue(log.newcomer("reviewer"), model, prompt("reviewer"), (), thinking)


def record(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}


def one_of(choices: Sequence[str] | Sequence[int]) -> Json:
    return {"enum": list(choices)}


def text(most: int) -> Json:
    return {"type": "string", "minLength": 1, "maxLength": most}


def several(item: Json, most: int, least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}
