"""Reads any common language as tokens, also shell scripts and commands, which have no grammar here."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

_SLASHED = {
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".go", ".rs", ".java", ".kt", ".scala", ".swift"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".php", ".dart", ".zig"),
}
_REST = (
    r"""|(?:\b[rbfuRBFU]{1,2})?(?P<string>(?P<quotes>"{3}|'{3})(?:\\[\s\S]|[^\\])*?(?P=quotes)|"""
    r""""(?:\\[\s\S]|[^"\\\n])*+"|(?<![&<])'(?:\\[\s\S]|[^'\\\n])*+'|`[^`]*+`)|\\["'\n]"""
    r"|(?P<number>(?:(?<![\w)\]])-)?\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)\w*"
    r"|\w+|\[\]|[=!]==?|[<>]=|=>|->|:=|::|&&|\|\||\n|\S"
)
_TOKENS = {
    True: re.compile(r"(?P<comment>#.*)" + _REST),
    False: re.compile(r"(?P<comment>//.*|/\*[\s\S]*?(?:\*/|\Z))" + _REST),
}
_CONSTANTS = {"True": "true", "False": "false", "None": "null", "nil": "null", "undefined": "null"}
# Each form captures the function's name, and an empty group where its parameters start.
_HEADER = re.compile(
    r"(?<!for )\b(?:def|fn|func|function|fun|sub) (?:\( [^()]*\) (?=\w+ \())?(?:\w+ \. )?(\w+) [^(]*\( ()"
    r"|\b(\w+) = (?:async )?(?:function )?\( ()[^)]*\) (?:: \w+ )?(?==>|\{)"
    r"|\b(?!(?:if|for|while|switch|catch|function|match)\b)(\w+) \( ()[^()]*\) (?:: \w+ |throws \w+ )?(?=\{)"
)
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")
_LONGEST = 600

Tokens = tuple[str, ...]


@dataclass(frozen=True)
class File:
    path: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Statement:
    """A string token is its content after one quotation mark, so that 'a' and "a" are the same."""

    tokens: Tokens
    line: int
    indent: int
    file: File = field(compare=False, repr=False)
    last_line: int = field(compare=False)
    """Where the statement ends, with the string that documents it."""
    docstring: str = field(compare=False, default="")
    """The string that opens the statement's block, as it is written."""

    @property
    def code(self) -> str:
        """Without the contents of strings."""
        return " ".join('"' if token[0] == '"' else token for token in self.tokens)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: Tokens
    head: Statement
    statements: Sequence[Statement]
    last_line: int

    @property
    def path(self) -> str:
        return self.head.file.path

    @property
    def line(self) -> int:
        return self.head.line


def is_literal(token: str) -> bool:
    return token[0] == '"' or token.removeprefix("-")[:1].isdigit() or token in ("[]", *_CONSTANTS.values())


def literals(tokens: Iterable[str]) -> Tokens:
    return tuple(filter(is_literal, tokens))


def statements(path: str, text: str) -> list[Statement]:
    """The statements of a file's text, without comments and docstrings."""
    file, suffix = File(path, text.removesuffix("\n").split("\n")), PurePosixPath(path).suffix.lower()
    found: list[Statement] = []
    tokens: list[str] = []
    brackets: list[str] = []
    line = start = 1
    indent = line_start = 0
    written = ""
    for match in _TOKENS[suffix not in _SLASHED].finditer(text + "\n"):
        token = match[0]
        if token in ("\n", ";"):
            if tokens and (brackets[-1:] in ([], ["{"]) or len(tokens) > _LONGEST):
                if len(tokens) > 1 or tokens[0][0] != '"' or brackets:
                    found.append(Statement(tuple(tokens[:_LONGEST]), start, indent, file, line))
                elif found and found[-1].tokens[-1] == ":" and not found[-1].docstring:
                    found[-1] = replace(found[-1], last_line=line, docstring=written)
                elif found and 0 < found[-1].indent <= indent and "def" not in found[-1].tokens:
                    found[-1] = replace(found[-1], last_line=line)
                tokens = []
        elif not match["comment"] and token != "\\\n":
            if not tokens:
                start, indent, written = line, match.start() - line_start, token
                # Inside brackets, Python lets a line stand left of its block.
                if suffix == ".py" and brackets and found:
                    indent = max(indent, found[-1].indent)
            tokens.append(_normal(match))
            if token in OPENERS:
                brackets.append(token)
            elif token in CLOSERS and brackets:
                brackets.pop()
        line += token.count("\n")
        if token == "\n":
            line_start = match.end()
    return found


def functions(code: Sequence[Statement]) -> list[Function]:
    found = []
    for index, head in enumerate(code):
        if not (header := _HEADER.search(head.code)) or not header.lastindex:
            continue
        parameters, rest = _parameters(head.tokens[head.code.count(" ", 0, header.end(header.lastindex)) :])
        openers = [at for token in ("{", "=>", ":") for at, each in enumerate(rest) if each == token]
        inline = rest[openers[0] + 1 :] if openers else ()
        end = index + 1
        while end < len(code) and (code[end].indent > head.indent or code[end].tokens == ("{",)):
            end += 1
        body = [replace(head, tokens=inline, indent=head.indent + 1), *code[index + 1 : end]]
        body = [each for each in body if each.tokens not in ((), ("{",), ("}",))]
        name = header[header.lastindex - 1]
        found.append(Function(name, parameters, head, body, code[end - 1].last_line))
    return found


def enclosing(code: Sequence[Statement], index: int) -> list[Statement]:
    """The heads of the blocks around a statement, innermost first."""
    heads, indent = [], code[index].indent
    for statement in (code[at] for at in reversed(range(index))):
        if not indent:
            break
        if statement.indent < indent and statement.tokens != ("{",):
            heads.append(statement)
            indent = statement.indent
    return heads


def _parameters(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """The names before the closing bracket, without annotations and defaults, and the tokens after it."""
    names: list[str] = []
    depth, naming = 0, True
    for at, token in enumerate(tokens):
        if (depth := depth + (token in OPENERS) - (token in CLOSERS)) < 0:
            return tuple(names), tokens[at + 1 :]
        if not depth and token in (",", ":", "="):
            naming = token == ","
        elif naming and token.isidentifier():
            names.append(token)
    return tuple(names), ()


def _normal(match: re.Match[str]) -> str:
    if string := match["string"]:
        return '"' + string.strip(string[0])
    if number := match["number"]:
        return number.replace("_", "").removesuffix(".0")
    return _CONSTANTS.get(match[0], match[0])
