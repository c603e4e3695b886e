"""Finds the Python functions that say what they are for, and gives one a new body."""

import ast
import sys
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from apodex_cli.tools.files import bare_lines
from apodex_cli.tools.indentation import indent_of

_LONGEST_BODY = 40
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    path: str
    lines: tuple[str, ...]
    """Of the whole file."""
    node: _Definition

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def body(self) -> str:
        return "\n".join(self.lines[self._start : self.node.end_lineno])

    def file_without_body(self) -> str:
        hole = f"{self._indent}..."
        return "\n".join([*self.lines[: self._start], hole, *self.lines[self.node.end_lineno :]]).strip()

    def edit_from(self, code: str) -> dict[str, str] | None:
        """The arguments of an edit that puts in the body of this function's namesake in some code."""
        module = _parsed(code)
        twin = next((node for node in _definitions(module) if node.name == self.name), None)
        if not twin or _parameters(twin) != _parameters(self.node) or not _has_own_lines(twin):
            return None
        lines = bare_lines(code)
        parts = self._needs(code, module, twin)
        parts.append(textwrap.dedent("\n".join(lines[_body_start(twin, lines) : twin.end_lineno])))
        body = textwrap.indent("\n".join(parts).strip("\n"), self._indent)
        once = "\n".join(self.lines).count(self.body) == 1
        head = () if once else self.lines[self.node.lineno - 1 : self._start]
        return {
            "path": self.path,
            "old_str": "\n".join([*head, self.body]),
            "new_str": "\n".join([*head, body]),
        }

    def _needs(self, code: str, module: ast.Module, twin: _Definition) -> list[str]:
        """The imports and helpers that the file lacks. They go inside the function."""
        known = {name for node in _parsed("\n".join(self.lines)).body for name in _bound(node)}
        nodes = [node for each in _definitions(module) for node in ast.walk(each)]
        used = {node.id for node in nodes if isinstance(node, ast.Name)} - known
        given = [node for node in module.body if node is not twin and _bound(node) & used]
        unbound = used - {name for node in (*nodes, *given) for name in _bound(node)}
        dotted = {name for name in unbound & sys.stdlib_module_names if f"{name}." in code}
        forgotten = [f"import {name}" for name in sorted(dotted)]
        return forgotten + [ast.get_source_segment(code, node) or "" for node in given]

    @property
    def _start(self) -> int:
        return _body_start(self.node, list(self.lines))

    @property
    def _indent(self) -> str:
        return indent_of(self.lines[self.node.body[0].lineno - 1])


def documented_functions(path: str, text: str) -> list[Function]:
    lines = tuple(bare_lines(text))
    found = [
        Function(path, lines, node)
        for node in _definitions(_parsed(text))
        if ast.get_docstring(node) and _has_own_lines(node)
    ]
    return [function for function in found if function.body.count("\n") < _LONGEST_BODY]


def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _definitions(scope: ast.Module | ast.ClassDef) -> Iterator[_Definition]:
    for node in scope.body:
        if isinstance(node, _Definition):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node)


def _statements(node: _Definition) -> list[ast.stmt]:
    return node.body[ast.get_docstring(node) is not None :]


def _has_own_lines(node: _Definition) -> bool:
    code = _statements(node)
    above = node.lineno if code == node.body else node.body[0].end_lineno or 0
    return bool(code) and code[0].lineno > above


def _body_start(node: _Definition, lines: list[str]) -> int:
    """How many lines come before the body and the comments that open it."""
    first = _statements(node)[0]
    start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    while lines[start - 1].lstrip().startswith("#") and start > (node.body[0].end_lineno or 0):
        start -= 1
    return start


def _parameters(node: _Definition) -> list[str]:
    return [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]


def _bound(node: ast.AST) -> set[str]:
    match node:
        case ast.Import(names) | ast.ImportFrom(names=names):
            return {each.asname or each.name.partition(".")[0] for each in names}
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.arg(name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.Assign(targets):
            return {name for target in targets for name in _bound(target)}
    return set()
