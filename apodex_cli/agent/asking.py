"""Puts a question whose answer the runtime has to read."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from apodex_cli.agent.budget import Budget
from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.events import Notice
from apodex_cli.session.log import Log
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.tool import Json as Json
from inference.conversation import Reply, Request, Schema

_TRIES = 2
_MOST_TOKENS = 3000
_REASON_CHARS = 1000
# A decision should be the model's likeliest one, but at no temperature at all a thinking model loops.
_COOLER = -0.5


class Misfit(Stop):
    """No reply fitted the schema."""


async def ask(
    dialogue: Dialogue, budget: Budget, question: str, schema: Json, seed: int | None, tries: int = _TRIES
) -> Json | None:
    """The conversation forgets both. None if no answer fits."""

    async def attempt(fault: str | None) -> Reply:
        most = min(budget.next_reply(), max(_MOST_TOKENS, dialogue.window // 8))
        request = Request(most, Schema(schema), extra_temperature=0 if fault else _COOLER, seed=seed)
        reply = await dialogue.aside(question, request)
        budget.spend(reply.usage)
        # A server that ignores the schema lets the model put a code fence round the object.
        return replace(reply, text=reply.text.strip().removeprefix("```json").strip("`"))

    with suppress(Misfit):
        return dict(await first_that_fits(attempt, schema, tries))
    return None


async def ask_whether(question: str, log: Log, config: AgentConfig, budget: Budget) -> bool:
    """Asks once, in a fresh context. Anything but a clear yes is a no."""
    schema = record(reason=text(_REASON_CHARS), answer=one_of(["yes", "no"]))
    with closing(reviewer(log, config)) as dialogue:
        found = await ask(
            dialogue, budget, prompt("whether", question=question), schema, config.seed, tries=1
        )
    verdict = (
        f"{found['answer']}. {found['reason']}" if found else "nothing that can be read, which counts as no."
    )
    log.append(Notice(text=f"The model says {verdict}"))
    return found is not None and found["answer"] == "yes"


async def structured_answer(dialogue: Dialogue, budget: Budget, schema: Json) -> str:
    """Holds the final answer, and nothing before it, to the user's JSON Schema."""

    async def attempt(fault: str | None) -> Reply:
        dialogue.say(schema_prompt(schema, fault))
        reply = await dialogue.reply(Request(budget.next_reply(), Schema(schema)))
        dialogue.close_calls()
        budget.spend(reply.usage)
        return reply

    return json.dumps(await first_that_fits(attempt, schema), ensure_ascii=False)


def schema_prompt(schema: Json, fault: str | None) -> str:
    return prompt("structured", schema=json.dumps(schema, ensure_ascii=False), fault=fault)


async def first_that_fits(
    attempt: Callable[[str | None], Awaitable[Reply]], schema: Json, tries: int = _TRIES
) -> Any:
    """A server may ignore the schema, and a grammar cannot express all of one, so each reply is validated."""
    fault = None
    for _ in range(tries):
        reply = await attempt(fault)
        try:
            return conforming(reply.text, schema)
        except ValueError as error:
            fault = str(error)
    raise Misfit(Status.UNVERIFIED, f"The answer does not fit the schema. {fault}")


def conforming(reply: str, schema: Json) -> Any:
    """The value that a reply spells. Raises ValueError, with a fault that the model can be told."""
    # They are slow to import, and few runs need them.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(reply)
        json.dumps(value, allow_nan=False)
        # The default registry would fetch a $ref over the network.
        jsonschema.validate(value, schema, registry=Registry())
    except jsonschema.ValidationError as error:
        raise ValueError(f"{error.json_path}: {error.message[:200]}") from None
    except (Unresolvable, RecursionError) as error:
        raise ValueError(str(error)) from None
    return value


def reviewer(log: Log, config: AgentConfig) -> Dialogue:
    """A new agent, with no tools and nothing in its context."""
    return Dialogue(log.newcomer("reviewer"), config, prompt("reviewer"), ())


def record(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}


def one_of(choices: Sequence[str] | Sequence[int]) -> Json:
    return {"enum": list(choices)}


def text(most: int) -> Json:
    return {"type": "string", "minLength": 1, "maxLength": most}


def several(item: Json, most: int, least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}
