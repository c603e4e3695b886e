"""A conversation as a chat-completions request, and an estimate of its tokens."""

import json
import math
from collections.abc import Sequence
from typing import Any

from inference.conversation import Request, RequiredCall, Schema, ToolResult, ToolSpec, Turn, UserTurn

BYTES_PER_TOKEN = 3.5
# A server does not tell its model's temperature, so the extra is added to llama-server's default.
ASSUMED_TEMPERATURE = 0.8


def request_body(
    model: str,
    system: str,
    tools: Sequence[ToolSpec],
    turns: Sequence[Turn],
    thinking: bool | None,
    request: Request,
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": "system", "content": system}, *map(_message, turns)],
        "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    form = request.form
    # Narrowing the list is the one way to narrow the choice that all three servers understand.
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
    if thinking is not None:
        body["chat_template_kwargs"] = {"enable_thinking": thinking}
    if request.thinking_tokens is not None:
        body["reasoning_budget_tokens"] = request.thinking_tokens
    if request.extra_temperature:
        body["temperature"] = ASSUMED_TEMPERATURE + request.extra_temperature
    if request.seed is not None:
        body["seed"] = request.seed
    return body


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=dict)


def estimate(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def estimate_opening(system: str, tools: Sequence[ToolSpec]) -> int:
    return estimate(system) + sum(estimate(to_json(_tool(tool))) for tool in tools)


def estimate_turns(turns: Sequence[Turn]) -> int:
    return sum(estimate(to_json(_message(turn))) for turn in turns)


def _tool(tool: ToolSpec) -> dict[str, Any]:
    # A server prints the schema in the prompt, where a list of allowed values costs more than it helps.
    parameters = {key: value for key, value in tool.parameters.items() if key != "anyOf"}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _message(turn: Turn) -> dict[str, Any]:
    if isinstance(turn, UserTurn):
        return {"role": "user", "content": turn.text}
    if isinstance(turn, ToolResult):
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    message: dict[str, Any] = {"role": "assistant", "content": turn.text}
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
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
