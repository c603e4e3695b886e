"""Prints the score of a task from team_tasks.py: F1 over rows, JSON values or changed modules."""

import ast
import csv
import json
import re
from pathlib import Path


def plain(value):
    text = str(value).strip().lower().lstrip(">= ")
    # 3.10 is a version, and so only a long fraction is rounded.
    return f"{float(text):.1f}" if re.fullmatch(r"\d{3,}(\.\d+)?", text) else text


def code(text):
    """Without its docstrings, which a change may or may not follow."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.dump(tree)


def items(name, text, before):
    try:
        if name.endswith(".csv"):
            header, *rows = csv.reader(text.splitlines())
            return {(name, *sorted(zip(map(plain, header), map(plain, row), strict=False))) for row in rows}
        if name.endswith(".json"):
            return {(name, key, plain(value)) for key, value in json.loads(text).items()}
        return {(name, code(text))} - {(name, code(before))}
    except (ValueError, SyntaxError, AttributeError):
        return {(name, "malformed")}


task = json.loads(Path("/tests/wanted.json").read_text())
before, after = task["before"], task["after"]
wanted, found = set(), set()
for name in {*after, *(name for name in before if name.endswith(".py"))}:
    wanted |= items(name, after.get(name, before.get(name)), before.get(name))
    found |= items(name, Path(name).read_text() if Path(name).exists() else "", before.get(name))
print(2 * len(wanted & found) / (len(wanted) + len(found)))
