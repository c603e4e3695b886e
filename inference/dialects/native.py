"""What the dialects have in common whose template lists the tools and shows their results itself."""

import re
from collections.abc import Sequence

from inference.conversation import ToolResult, ToolSpec, UserTurn
from inference.dialects.dialect import Dialect
from inference.template import ChatTemplate, Message, content


def teaches(template: ChatTemplate, example: str) -> bool:
    """True when the template lists tools, asks for calls that match this pattern, and shows results."""
    tool = ToolSpec("probed_tool", "A tool.", {"type": "object", "properties": {}})
    question = Message("user", [])
    opening = template.probe([question], [tool]) or ""
    return (
        tool.name in opening
        and re.search(example, opening) is not None
        and template.probe([question, Message("assistant", []), Message("tool", [])]) is not None
    )


class Native(Dialect):
    opener = "<tool_call>"
    closer = "</tool_call>"

    def messages(self, turns: Sequence[UserTurn | ToolResult]) -> list[Message]:
        return [Message("user" if isinstance(turn, UserTurn) else "tool", content(turn)) for turn in turns]
