"""A conversation as a chat-completions request, and an estimate of its tokens."""

import base64
import json
import math
from collections.abc import Collection, Sequence
from typing import Any

from inference.conversation import (
    Request,
    RequiredCall,
    Schema,
    ToolResult,
    ToolSpec,
    Turn,
    UserTurn,
    pictures_in,
)
from inference.endpoint_servers import ServedModel
from inference.model_cards import card_named
from inference.picture import Picture
from inference.prompts import prompt

BYTES_PER_TOKEN = 3.5
_HOTTEST = 2.0
"""The most that OpenAI's protocol allows."""


def request_body(
    served: ServedModel,
    system: str,
    tools: Sequence[ToolSpec],
    turns: Sequence[Turn],
    thinking: bool | None,
    request: Request,
    refused: Collection[str],
) -> dict[str, Any]:
    """It leaves out the optional fields that the server has `refused`."""
    if request.thinking_tokens == 0:
        thinking = False
    if isinstance(request.form, RequiredCall) and not served.server.forces_calls:
        turns = (*turns, UserTurn(prompt("call_now")))
    # Apodex's own agent sends reasoning back in tags, saying that the template reads no field for it.
    in_tags = served.server.reads_template_options and "apodex" in _names(served).lower()
    fields = [name for name in served.server.reasoning_fields if name not in refused and not in_tags]
    body: dict[str, Any] = {
        "model": served.id,
        "messages": [
            {"role": "system", "content": system},
            *(_message(turn, fields, in_tags=in_tags) for turn in turns),
        ],
        "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    form = request.form
    # Narrowing the list is the one way to narrow the choice that every server understands.
    offered = form.tools if isinstance(form, RequiredCall) and form.tools else tools
    if offered:
        body["tools"] = [_tool(tool) for tool in offered]
        if isinstance(form, RequiredCall):
            body |= {"tool_choice": "required", "parallel_tool_calls": False}
        elif isinstance(form, Schema):
            body["tool_choice"] = "none"
    if isinstance(form, Schema):
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": form.schema},
        }
    if request.seed is not None:
        body["seed"] = request.seed
    body |= _thinking(served, thinking, request.thinking_tokens) | _sampling(served, thinking, request)
    return {key: value for key, value in body.items() if key not in refused}


def optional_fields(served: ServedModel, body: dict[str, Any]) -> list[str]:
    """Those in the body without which a reply is still of use."""
    server = served.server
    tuning = ("chat_template_kwargs", "reasoning_effort", "top_k", "top_p", "temperature")
    return [
        *(name for name in (*server.budget_fields, *tuning) if name in body),
        *(name for name in server.reasoning_fields if any(name in each for each in body["messages"])),
    ]


def _thinking(served: ServedModel, thinking: bool | None, budget: int | None) -> dict[str, Any]:
    server = served.server
    fields: dict[str, Any] = dict.fromkeys(server.budget_fields if budget is not None else (), budget)
    if server.reads_template_options:
        # Otherwise a template drops the reasoning before each user message, which a check's report is too.
        options = fields["chat_template_kwargs"] = {"preserve_thinking": True}
        if thinking is not None:
            options["enable_thinking"] = thinking
    # Ollama lets a model think if it can, and refuses any other effort for one that cannot.
    if thinking is False and server.reads_effort:
        fields["reasoning_effort"] = "none"
    return fields


def _sampling(served: ServedModel, thinking: bool | None, request: Request) -> dict[str, float]:
    """A card's penalties are not sent: vLLM and SGLang apply theirs to far more than the last 64 tokens."""
    fields = dict(served.fallback_sampling)
    if card := card_named(_names(served)):
        settings = card.thinking if served.thinks and thinking is not False else card.direct
        fields |= {"temperature": settings.temp, "top_p": settings.top_p, "top_k": settings.top_k}
    fields |= served.sampling
    if request.extra_temperature:
        wanted = fields.get("temperature", served.temperature) + request.extra_temperature
        fields["temperature"] = round(min(max(wanted, 0.0), _HOTTEST), 3)
    return fields


def _names(served: ServedModel) -> str:
    """Not the folders above it, which may be named for anything."""
    return " ".join(name.rstrip("/").rpartition("/")[2] for name in (served.id, served.origin))


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=dict)


def estimate(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def estimate_opening(system: str, tools: Sequence[ToolSpec]) -> int:
    return estimate(system) + sum(estimate(to_json(_tool(tool))) for tool in tools)


def estimate_turns(turns: Sequence[Turn]) -> int:
    worded = (UserTurn(turn.text) if isinstance(turn, UserTurn) else turn for turn in turns)
    return sum(estimate(to_json(_message(turn))) for turn in worded) + estimate_pictures(turns)


def estimate_pictures(turns: Sequence[Turn]) -> int:
    return sum(picture.estimated_tokens for picture in pictures_in(turns))


def _image(picture: Picture) -> dict[str, Any]:
    url = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _tool(tool: ToolSpec) -> dict[str, Any]:
    # A server prints the schema in the prompt, where a list of allowed values costs more than it helps.
    parameters = {key: value for key, value in tool.parameters.items() if key != "anyOf"}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _message(turn: Turn, reasoning_fields: Sequence[str] = (), *, in_tags: bool = True) -> dict[str, Any]:
    if isinstance(turn, UserTurn):
        parts = [*map(_image, turn.pictures), {"type": "text", "text": turn.text}]
        return {"role": "user", "content": parts if turn.pictures else turn.text}
    if isinstance(turn, ToolResult):
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    message: dict[str, Any] = {"role": "assistant", "content": turn.text}
    if turn.thinking:
        message |= dict.fromkeys(reasoning_fields, turn.thinking)
        if in_tags:
            message["content"] = f"<think>\n{turn.thinking}\n</think>\n\n{turn.text}"
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": to_json(call.arguments)},
            }
            for call in turn.calls
        ]
    return message
