"""A model's chat template, run in a sandbox with what transformers gives to templates."""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Literal, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.nodes import Node
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from inference.conversation import ModelUnusable, ToolCall, ToolResult, ToolSpec, UserTurn
from inference.vocabulary import Markup, Part, text_of


class TemplateRefused(ModelUnusable):
    def __init__(self, reason: object) -> None:
        line = " ".join(str(reason).split())
        super().__init__(f"The model's chat template failed: {line}. Choose another model.")


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    parts: Sequence[Part]


def content(turn: UserTurn | ToolResult) -> list[Part]:
    return [*turn.pictures, turn.text] if isinstance(turn, UserTurn) else [turn.text]


class _GenerationBlock(Extension):
    """`{% generation %}` marks what a trainer should learn from, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


class ChatTemplate:
    def __init__(self, source: str, bos: str, eos: str) -> None:
        self.source = source
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationBlock, loopcontrols]
        )
        environment.filters["tojson"] = _tojson
        environment.globals.update(
            bos_token=bos,
            eos_token=eos,
            raise_exception=_raise_exception,
        )
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise TemplateRefused(error) from error
        # Some vision models' templates drop a message unless its content is a list of typed parts.
        self._wants_lists = False
        self._wants_lists = self.probe([Message("user", [])]) is None

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        thinking: bool | None = None,
        today: date | None = None,
        marker: re.Pattern[str] | None = None,
    ) -> list[Part]:
        """The prompt for a reply. After an assistant's message, only what follows the last such one.

        The template sees placeholders, so it can neither alter a text nor be steered by one. Of a
        tool's description, it sees all but what spells a `marker`.
        """
        stem = f"slot{uuid.uuid4().hex}"
        slots = [message.parts for message in messages]

        def set_aside(found: re.Match[str]) -> str:
            slots.append([found[0]])
            return f"{stem}x{len(slots) - 1}x"

        variables: dict[str, Any] = {
            "messages": [
                {"role": m.role, "content": self._content(f"{stem}x{i}x")} for i, m in enumerate(messages)
            ],
        }
        if tools:
            listed = [_describe(tool) for tool in tools]
            variables["tools"] = _map_texts(listed, partial(marker.sub, set_aside)) if marker else listed
        if thinking is not None:
            variables["enable_thinking"] = thinking
        text = self._run(variables, today)
        first = max((i + 1 for i, message in enumerate(messages) if message.role == "assistant"), default=0)
        for index in range(max(first - 1, 0), len(messages)):
            if f"{stem}x{index}x" not in text:
                raise TemplateRefused(f"it drops a message whose role is {messages[index].role}")
        parts: list[Part] = []
        for index, fragment in enumerate(re.split(rf"{stem}x(\d+)x", text.split(f"{stem}x{first - 1}x")[-1])):
            parts += slots[int(fragment)] if index % 2 else [Markup(fragment)]
        return parts

    def probe(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec] = (), thinking: bool | None = None
    ) -> str | None:
        """The text of a rendering, or None where the template refuses."""
        try:
            parts = self.render(messages, tools, thinking)
        except TemplateRefused:
            return None
        return text_of(parts)

    def example(self, tool: ToolSpec, call: ToolCall) -> str:
        """A conversation in which the model has made this call, or "" where the template refuses."""
        function = {"name": call.name, "arguments": call.arguments}
        calls = [{"id": call.id, "type": "function", "function": function}]
        messages = [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": "", "tool_calls": calls},
        ]
        try:
            return self._run({"messages": messages, "tools": [_describe(tool)]})
        except TemplateRefused:
            return ""

    def _content(self, text: str) -> object:
        return [{"type": "text", "text": text}] if self._wants_lists else text

    def _run(self, variables: dict[str, Any], today: date | None = None) -> str:
        try:
            now = (today or date.today()).strftime
            return self._template.render(variables, add_generation_prompt=True, strftime_now=now)
        except Exception as error:
            raise TemplateRefused(error) from error


def _describe(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_map_texts(key, change): _map_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
