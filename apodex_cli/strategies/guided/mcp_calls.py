"""Leads a small model to one of the user's tools, from MCP or the Python API, which no workflow would reach.

It picks a tool in one question. The runtime loads that tool's schema, and holds the next reply to it.
"""

import re
from dataclasses import replace
from typing import Any

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.guided.routing import Kind
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.mcp.tool import NAME, McpTool
from apodex_cli.tools.tool import Json
from inference.conversation import Pattern, Request, RequiredCall

_USING, _WITHOUT = "I will use the tool ", "I will work with the project's files"
_ABOUT_CODE = (Kind.EDIT, Kind.DOCUMENT, Kind.FIX, Kind.RENAME, Kind.CREATE)
_REQUEST_CHARS, _LIST_CHARS, _SUMMARY_CHARS, _TOKENS = 700, 3000, 100, 60
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_DEEPEST = 4


async def call_mcp_tool(job: Job, kind: Kind) -> bool:
    """Whether the model took the request for a tool's job, and made the call."""
    agent = job.agent
    mcp = agent.config.tools.get(NAME)
    listed = [*mcp.catalogue.values()] if isinstance(mcp, McpTool) else []
    own = [tool for tool in agent.config.tools.values() if tool.is_users]
    if kind in _ABOUT_CODE:
        words = set(re.findall(r"[\w-]+", job.request))
        listed = [tool for tool in listed if words & {tool.server, tool.name}]
        own = [tool for tool in own if tool.name in words]
    offered = {tool.full_name: tool.description for tool in listed} | {
        tool.name: tool.description for tool in own
    }
    if job.task.role == "coordinator" or not (offered and (name := await _chosen(job, offered))):
        return False
    if isinstance(mcp, McpTool) and name in mcp.catalogue:
        if not (await job.act([(NAME, {"tool": name})])).observations[0].ok:
            return False
        arguments = _plain({**mcp.catalogue[name].schema, "type": "object"})
        spec = mcp.basic_spec(tool={"type": "string", "enum": [name]}, arguments=arguments)
        spec = replace(spec, parameters={**spec.parameters, "required": ["tool", "arguments"]})
    else:
        spec = agent.config.tools[name].basic_spec()
    await job.turn(Request(agent.budget.reply_tokens, RequiredCall(0, (spec,))))
    return True


async def _chosen(job: Job, descriptions: dict[str, str]) -> str | None:
    chars = min(_LIST_CHARS // len(descriptions), _SUMMARY_CHARS)
    summaries = {name: " ".join(text.split())[:chars] for name, text in descriptions.items()}
    question = Question(
        prompt("route", request=clip(job.request, _REQUEST_CHARS), earlier="", attached=(), required=()),
        prompt("choose_tool", tools=summaries, using=_USING, without=_WITHOUT),
        thinks=False,
    )
    names = "|".join(name.replace(".", r"\.") for name in summaries)
    request = Request(_TOKENS, Pattern(f"{_USING}({names})|{_WITHOUT}"), extra_temperature=COLDEST)
    (reply,) = await job.agent.sample(question, request)
    said = re.match(rf"{_USING}`?([\w./-]*\w)", reply.text.strip())
    return said[1] if said and said[1] in summaries else None


def _plain(schema: Any, depth: int = 0) -> Json:
    """The part of a server's schema that any grammar can hold. It may allow more than the whole does."""
    if not isinstance(schema, dict) or depth > _DEEPEST or schema.get("type") not in _TYPES:
        return {}
    plain: dict[str, Any] = {"type": schema["type"]}
    choices, properties, required = (schema.get(key) for key in ("enum", "properties", "required"))
    if schema["type"] == "string" and isinstance(choices, list) and {*map(type, choices)} == {str}:
        plain["enum"] = choices
    if schema["type"] == "array":
        plain["items"] = _plain(schema.get("items"), depth + 1)
    if schema["type"] == "object" and isinstance(properties, dict):
        plain["properties"] = {key: _plain(each, depth + 1) for key, each in properties.items()}
        plain["required"] = [key for key in properties if isinstance(required, list) and key in required]
        plain["additionalProperties"] = bool(schema.get("additionalProperties"))
    return plain
