"""For a template that knows no tools, or has a call format of which we know nothing.

The system text teaches the tagged JSON format, and results come back in the user's turn.
"""

import json
from collections.abc import Sequence

from inference.conversation import ToolResult, ToolSpec, UserTurn
from inference.dialects.tagged_json import TaggedJson
from inference.prompts import prompt
from inference.template import Message, content
from inference.vocabulary import Markup, Part


class Plain(TaggedJson):
    def introduce(self, system: str, tools: Sequence[ToolSpec]) -> tuple[list[Part], Sequence[ToolSpec]]:
        if not tools:
            return [system], ()
        listing = "\n".join(
            f"- {tool.name}: {tool.description} {json.dumps(dict(tool.parameters), ensure_ascii=False)}"
            for tool in tools
        )
        before, after = prompt("plain_calls").split("$tools")
        return [system, "\n\n", Markup(before), listing, Markup(after)], ()

    def messages(self, turns: Sequence[UserTurn | ToolResult]) -> list[Message]:
        """One message for them all, because many templates insist that the roles alternate."""
        parts: list[Part] = []
        for turn in turns:
            if parts:
                parts.append("\n\n")
            if isinstance(turn, UserTurn):
                parts += content(turn)
            else:
                parts += [Markup("<tool_response>\n"), turn.text, Markup("\n</tool_response>")]
        return [Message("user", parts)] if parts else []
