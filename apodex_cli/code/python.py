"""The names that Python code uses and does not define, and the imports and helpers that supply them."""

import ast
import sys
import warnings

from apodex_cli.documents.lines import bare_lines

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


def parsed(text: str) -> ast.Module:
    """An empty module for a text that is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def dependencies(function: str, text: str, code: str) -> list[str]:
    """The imports, helpers and constants of some code that a function needs, and a file's text lacks."""
    offered, present = parsed(code), [*parsed(text).body, *parsed(function).body]
    missing = _unbound(ast.Module(present, []))
    helpers = [
        node for node in offered.body if isinstance(node, _Definition | ast.Assign) and _bound(node) & missing
    ]
    imports = _imports_needed(ast.Module([*present, *helpers], []), offered)
    return imports + [ast.get_source_segment(code, node) or "" for node in helpers]


def with_imports(text: str, code: str) -> str:
    """A file's text with the imports that it lacks, taken from some code or from the standard library."""
    module, lines = parsed(text), bare_lines(text)
    if not (needed := _imports_needed(module, parsed(code))):
        return text
    head = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    after = head[-1:] or module.body[: ast.get_docstring(module) is not None]
    at = (after[0].end_lineno or 0) if after else int(text.startswith("#!"))
    return "\n".join([*lines[:at], *needed, *lines[at:], ""])


def with_definition(text: str, source: str) -> str:
    """The new definition goes after the file's last, and so before any code that runs the file."""
    lines, body = bare_lines(text), parsed(text).body
    ends = [node.end_lineno or 0 for node in body if isinstance(node, _Definition | ast.ClassDef)]
    end = max(ends, default=len(lines))
    return "\n".join([*lines[:end], "", "", source, *lines[end:], ""])


def _imports_needed(module: ast.Module, offered: ast.Module) -> list[str]:
    missing = _unbound(module)
    given = [
        node
        for node in offered.body
        if isinstance(node, ast.Import | ast.ImportFrom) and _bound(node) & missing
    ]
    forgotten = missing.difference(*map(_bound, given)) & sys.stdlib_module_names
    return [*map(ast.unparse, given), *(f"import {name}" for name in sorted(forgotten))]


def _unbound(module: ast.Module) -> set[str]:
    nodes = list(ast.walk(module))
    return {node.id for node in nodes if isinstance(node, ast.Name)}.difference(*map(_bound, nodes))


def _bound(node: ast.AST) -> set[str]:
    match node:
        case ast.Import(names) | ast.ImportFrom(names=names):
            return {each.asname or each.name.partition(".")[0] for each in names}
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.arg(name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.Assign(targets):
            return {name for target in targets for name in _bound(target)}
    return set()
