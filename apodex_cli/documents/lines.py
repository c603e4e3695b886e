"""The lines of a text, as an editor counts them."""

import re

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """With their endings. Unlike `str.splitlines`, a form feed or U+2028 does not end a line."""
    return _LINE.findall(text)


def bare_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
