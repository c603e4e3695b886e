"""Finds the Python functions that say what they are for, and gives one a new body."""

import ast
import sys
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from apodex_cli.documents.lines import bare_lines, indent_of

_LONGEST_BODY = 40
Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    path: str
    lines: tuple[str, ...]
    """Of the whole file."""
    node: Definition

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def body(self) -> str:
        return "\n".join(self.lines[self._start : self.node.end_lineno])

    def file_without_body(self) -> str:
        hole = f"{self._indent}..."
        return "\n".join([*self.lines[: self._start], hole, *self.lines[self.node.end_lineno :]]).strip()

    def edit_from(self, code: str) -> list[dict[str, str]]:
        """The arguments of an edit that puts in the body of this function's namesake in some code."""
        module = parsed(code)
        twin = next((node for node in definitions(module) if node.name == self.name), None)
        if not twin or _parameters(twin) != _parameters(self.node) or not _has_own_lines(twin):
            return []
        lines = bare_lines(code)
        parts = self._needs(code, module, twin)
        parts.append(textwrap.dedent("\n".join(lines[_body_start(twin, lines) : twin.end_lineno])))
        body = textwrap.indent("\n".join(parts).strip("\n"), self._indent)
        once = "\n".join(self.lines).count(self.body) == 1
        head = () if once else self.lines[self.node.lineno - 1 : self._start]
        return [
            {
                "path": self.path,
                "old_str": "\n".join([*head, self.body]),
                "new_str": "\n".join([*head, body]),
            }
        ]

    def _needs(self, code: str, module: ast.Module, twin: Definition) -> list[str]:
        """The imports, helpers and constants that the file lacks. They go inside the function."""
        own = parsed("\n".join(self.lines)).body
        others = [
            node for node in module.body if node is not twin and isinstance(node, Definition | ast.Assign)
        ]
        missing = _unbound(ast.Module([*own, twin], []))
        helpers = [node for node in others if _bound(node) & missing]
        imports = imports_needed(ast.Module([*own, twin, *helpers], []), module)
        return imports + [ast.get_source_segment(code, node) or "" for node in helpers]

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
        for node in definitions(parsed(text))
        if ast.get_docstring(node) and _has_own_lines(node)
    ]
    return [function for function in found if function.body.count("\n") < _LONGEST_BODY]


def imports_needed(module: ast.Module, offered: ast.Module) -> list[str]:
    """For the names that it lacks: the offered imports, and the standard library's that were forgotten."""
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


def parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def definitions(scope: ast.Module | ast.ClassDef) -> Iterator[Definition]:
    for node in scope.body:
        if isinstance(node, Definition):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from definitions(node)


def _statements(node: Definition) -> list[ast.stmt]:
    return node.body[ast.get_docstring(node) is not None :]


def _has_own_lines(node: Definition) -> bool:
    code = _statements(node)
    above = node.lineno if code == node.body else node.body[0].end_lineno or 0
    return bool(code) and code[0].lineno > above


def _body_start(node: Definition, lines: list[str]) -> int:
    """How many lines come before the body and the comments that open it."""
    first = _statements(node)[0]
    start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    while lines[start - 1].lstrip().startswith("#") and start > (node.body[0].end_lineno or 0):
        start -= 1
    return start


def _parameters(node: Definition) -> list[str]:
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
