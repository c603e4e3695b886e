"""Holds the final answer, and nothing before it, to the user's JSON Schema."""

import json
from collections.abc import Mapping
from typing import Any

from apodex_cli.agent.asking import conforming
from apodex_cli.agent.budget import Budget
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.status import Status, Stop
from inference.conversation import Request, Schema

_TRIES = 2


async def structured_answer(dialogue: Dialogue, budget: Budget, schema: Mapping[str, Any]) -> str:
    """A server may ignore the schema, and a grammar cannot express all of one, so the reply is validated."""
    fault = None
    for _ in range(_TRIES):
        dialogue.say(prompt("structured", schema=json.dumps(schema, ensure_ascii=False), fault=fault))
        reply = await dialogue.reply(Request(budget.next_reply(), Schema(schema)))
        dialogue.close_calls()
        budget.spend(reply.usage)
        try:
            return json.dumps(conforming(reply.text, schema), ensure_ascii=False, allow_nan=False)
        except ValueError as error:
            fault = str(error)
    raise Stop(Status.UNVERIFIED, f"The answer does not fit the schema. {fault}")
