"""The dialect of a `Format`. Its markers count only as tokens, so a value may spell any of them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from inference.conversation import ToolCall, ToolResult, ToolSpec, UserTurn
from inference.dialects.arguments import Json
from inference.dialects.dialect import SEAL, Dialect
from inference.dialects.formats import Format
from inference.dialects.rules import Rules, splitter
from inference.template import Message, content
from inference.vocabulary import Markup, Part

_SLOT = re.compile(r"\$(name|arguments|id|text|json)")
_ID_LENGTH = 9
_ID = f"[A-Za-z0-9]{{{_ID_LENGTH}}}"
_PATTERNS = {"name": rf'[^\s"{{{SEAL}]+', "id": _ID, "arguments": ".*"}


class Described(Dialect):
    def __init__(self, format: Format, tokens: Mapping[str, int]) -> None:
        self._format = format
        self._marker = splitter(format.markers)
        self.tokens = {marker: tokens[marker] for marker in format.markers}
        self.opener, self.closer = "" if format.bare else format.openers[0], format.closer
        self.escapes = isinstance(format.notation, Json)
        self.after_speech, self.between_calls, self.lead = (
            format.after_speech,
            format.between_calls,
            format.lead,
        )
        self.one_call, self.thinking, self.headers = format.one_call, format.thinking, format.headers
        self.ends, self.after_results = format.ends, format.after_results

    @property
    def name(self) -> str:
        return self._format.name

    @property
    def openers(self) -> Sequence[str]:
        return self._format.openers

    @property
    def closes_clearly(self) -> bool:
        return True

    def seal(self, markup: str) -> str:
        return self._marker.sub(rf"{SEAL}\1", markup)

    def call_id(self, body: str) -> str:
        """It ends with the model's own id, which the result must repeat. That one may not be unique."""
        found = self._match(body)
        return super().call_id(body) + (found.groupdict().get("id", "") if found else "")

    def messages(self, turns: Sequence[UserTurn | ToolResult]) -> list[Message]:
        """One message for them all, because some templates insist that the roles alternate."""
        parts = [part for turn in turns for part in ("\n\n", *content(turn))][1:]
        return [Message("user", parts)] if turns else []

    def results(self, results: Sequence[ToolResult]) -> list[Part]:
        parts: list[Part] = []
        for result in results:
            parts.append(Markup(self._format.between_results if parts else self._format.before_results))
            parts += _filled(
                self._format.result,
                name=[result.name],
                id=[_short_id(result.call_id)],
                text=[result.text],
                json=[json.dumps(result.text, ensure_ascii=False)],
            )
        return parts

    def grammar(self, tools: Sequence[ToolSpec]) -> str:
        rules, bodies = Rules(self.tokens), []
        literal = rules.spaced if self._format.bare else rules.markup
        for tool in tools:
            slots = {"arguments": self._format.notation.rule(tool.parameters, rules), "id": f"/{_ID}/"}
            for form in self._format.forms:
                pieces = enumerate(_SLOT.split(form.replace("$name", tool.name) + self.closer))
                bodies.append(" ".join(slots[each] if i % 2 else literal(each) for i, each in pieces if each))
        return rules.grammar(bodies)

    def heads(self, tool: ToolSpec) -> Sequence[str]:
        starts = (form.partition("$arguments")[0] for form in self._format.forms if self._format.bare)
        return ["".join(start.replace("$name", tool.name).split()) for start in starts]

    def parse(self, body: str, tools: Sequence[ToolSpec]) -> tuple[str, Mapping[str, Any]] | None:
        found = self._match(body)
        tool = next((tool for tool in tools if found and tool.name == found["name"]), None)
        if not found or not tool:
            return None
        try:
            return tool.name, self._format.notation.read(found["arguments"], tool.parameters)
        except (ValueError, RecursionError):
            return None

    def name_in(self, body: str) -> str:
        for form in self._format.forms:
            if found := re.match(self._pattern(form.partition("$name")[0] + "$name"), body):
                return found["name"]
        return ""

    def write(self, call: ToolCall) -> list[Part]:
        return self.spellings(call)[0]

    def spellings(self, call: ToolCall) -> list[list[Part]]:
        """Every way to write the call."""
        arguments = self._format.notation.write(call.arguments)
        return [
            _filled(
                opener + form + self.closer, name=[call.name], id=[_short_id(call.id)], arguments=arguments
            )
            for opener in (self.opener, *self.openers[1:])
            for form in self._format.forms
        ]

    def _match(self, body: str) -> re.Match[str] | None:
        matches = (
            re.fullmatch(self._pattern(form + self.closer), body, re.DOTALL) for form in self._format.forms
        )
        return next(filter(None, matches), None)

    def _pattern(self, form: str) -> str:
        pattern = ""
        for index, piece in enumerate(_SLOT.split(self.seal(form))):
            if index % 2:
                pattern += f"(?P<{piece}>{_PATTERNS[piece]})"
            elif self._format.bare:
                pattern += "".join(rf"\s*{re.escape(character)}" for character in piece.replace(" ", ""))
            else:
                pattern += re.escape(piece)
        return pattern


def _short_id(call_id: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", call_id)[-_ID_LENGTH:].rjust(_ID_LENGTH, "0")


def _filled(form: str, **slots: Sequence[Part]) -> list[Part]:
    pieces = enumerate(_SLOT.split(form))
    return [part for index, piece in pieces for part in (slots[piece] if index % 2 else [Markup(piece)])]
