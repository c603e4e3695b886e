"""Tells whether a file parses, for the languages that can be parsed without running anything."""

import json
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath
from xml.parsers import expat

from apodex_cli.code.source import Source


def _json(text: str) -> None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    json.loads(text, parse_constant=refuse)


def _json_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                _json(line)
        except ValueError as error:
            raise ValueError(f"line {number}: {getattr(error, 'msg', error)}") from None


def _yaml(text: str) -> None:
    import yaml

    try:
        # Composing builds no objects, so a project's own tags are no error.
        list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _xml(text: str) -> list[str]:
    """The names of its elements."""
    names: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda name, attributes: names.append(name)
    parser.Parse(text, True)
    return names


def _svg(text: str) -> None:
    if (root := _xml(text)[0]).rpartition(":")[2] != "svg":
        raise ValueError(f"its root is <{root}>, not <svg>")


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": lambda text: compile(text, "the file", "exec", dont_inherit=True),
    ".toml": tomllib.loads,
    ".xml": _xml,
    ".svg": _svg,
    **dict.fromkeys((".json", ".geojson"), _json),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
}


def syntax_error(path: str, text: str) -> str | None:
    if parse := _PARSERS.get(PurePosixPath(path).suffix.lower()):
        try:
            with warnings.catch_warnings(action="ignore"):
                parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError, expat.ExpatError) as error:
            return str(error)
    return None


def new_syntax_error(path: str, before: str, after: str) -> str | None:
    """One that an edit has brought in. It also knows the languages whose grammars refuse some sound files."""
    if PurePosixPath(path).suffix.lower() in _PARSERS:
        return None if syntax_error(path, before) else syntax_error(path, after)
    errors = Source(path, after).errors
    if not errors or len(errors) <= len(Source(path, before).errors):
        return None
    pairs = enumerate(zip(before.split("\n"), after.split("\n"), strict=False), 1)
    changed = next((number for number, (old, new) in pairs if old != new), errors[-1])
    return f"there seems to be a syntax error near line {min(errors, key=lambda line: abs(line - changed))}"
