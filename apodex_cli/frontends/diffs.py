"""Colours a unified diff."""

import re

from rich.text import Text

from apodex_cli.frontends.safe import printable

_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_BINARY = re.compile(r"^GIT binary patch\n.*?(?=^diff --git |\Z)", re.MULTILINE | re.DOTALL)


def coloured(diff: str, most_lines: int | None = None) -> Text:
    lines = printable(_BINARY.sub("(binary file)\n", diff)).rstrip("\n").split("\n")
    shown = [
        Text(line, style="bold" if line.startswith(("--- ", "+++ ", "diff ")) else _STYLES.get(line[:1], ""))
        for line in lines[:most_lines]
        if not line.startswith("index ")
    ]
    if most_lines and len(lines) > most_lines:
        shown.append(Text(f"… {len(lines) - most_lines} more lines", style="dim"))
    return Text("\n").join(shown)
