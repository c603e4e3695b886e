"""Tells a tool call that was written as text, and so never ran, from an answer."""

import re
from collections.abc import Iterable

from apodex_cli.tools.tool import Tool

# A call in inline code or in a block quote is only being spoken of.
_QUOTED = re.compile(r"^ {0,3}>.*|(?<!`)`[^`\n]{1,500}`(?!`)", re.MULTILINE)
_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args|input)["']\s{0,9}:""")


def is_call_shaped(text: str, tools: Iterable[Tool]) -> bool:
    text = _QUOTED.sub("", text)
    for tool in tools:
        name = re.escape(tool.name)
        argument = "|".join(map(re.escape, tool.parameters.get("properties", ()))) or r"(?!)"
        tagged = rf"""(?:<tool_call>\s*|\[TOOL_CALLS\]|<function=|<invoke name="){name}\b|<{name}>\s*[<{{]"""
        spelt = rf"""^[ \t]*{name}(?:\((?:{argument}) ?= ?["']|[( \n]{{0,2}}\{{\s*["'](?:{argument})["'])"""
        named = re.search(rf"""["'](?:name|tool|function)["'] ?: ?["']{name}["']""", text)
        if re.search(f"{tagged}|{spelt}", text, re.MULTILINE) or (named and _ARGUMENTS.search(text)):
            return True
    return False
