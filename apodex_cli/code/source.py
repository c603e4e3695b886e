"""Reads source code of any common language just far enough to see its statements, values and functions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

_HASHED = {".py", ".rb", ".sh", ".bash", ".bats", ".pl", ".t", ".r", ".jl", ".ex", ".exs", ".lua"}
_SLASHED = {
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".go", ".rs", ".java", ".kt", ".scala", ".swift"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".php", ".dart", ".zig"),
}
_REST = (
    r"""|(?:\b[rbfuRBFU]{1,2})?(?P<string>"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:\\.|[^"\\\n])*+"|"""
    r"""(?<![&<])'(?:\\.|[^'\\\n])*+'|`[^`]*+`)"""
    r"|(?P<number>(?:(?<![\w)\]])-)?\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)\w*"
    r"|\w+|\[\]|[=!]==?|[<>]=|=>|->|:=|::|&&|\|\||\n|\S"
)
_TOKENS = {
    True: re.compile(r"(?P<comment>#.*)" + _REST),
    False: re.compile(r"(?P<comment>//.*|/\*[\s\S]*?\*/)" + _REST),
}
_CONSTANTS = {"True": "true", "False": "false", "None": "null", "nil": "null", "undefined": "null"}
_HEADER = re.compile(
    r"\b(?:def|fn|func|function|fun|sub) (?:\( [^()]*\) (?=\w+ \())?(?:\w+ \. )?(\w+) [^(]*\( ([^)]*)\)"
    r"|(\w+) = (?:async )?(?:function )?\( ([^)]*)\) (?:: \w+ )?(?==>|\{)"
    r"|\b(?!(?:if|for|while|switch|catch|function|match)\b)(\w+) \( ([^()]*)\) (?:: \w+ |throws \w+ )?(?=\{)"
)
_LONGEST = 600

Tokens = tuple[str, ...]


@dataclass(frozen=True)
class Statement:
    """A string token is its content after one quotation mark, so that 'a' and "a" are the same."""

    tokens: Tokens
    line: int
    indent: int

    @property
    def code(self) -> str:
        """Without the contents of strings."""
        return " ".join('"' if token[0] == '"' else token for token in self.tokens)


@dataclass(frozen=True)
class Function:
    name: str
    line: int
    takes_input: bool
    body: Sequence[Statement]


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _HASHED | _SLASHED


def is_literal(token: str) -> bool:
    return token[0] == '"' or token.removeprefix("-")[:1].isdigit() or token in ("[]", *_CONSTANTS.values())


def literals(tokens: Iterable[str]) -> Tokens:
    return tuple(filter(is_literal, tokens))


def statements(path: str, text: str) -> list[Statement]:
    """Without comments and docstrings."""
    found: list[Statement] = []
    tokens: list[str] = []
    brackets: list[str] = []
    line = start = 1
    indent = line_start = 0
    for match in _TOKENS[PurePosixPath(path).suffix.lower() not in _SLASHED].finditer(text + "\n"):
        token = match[0]
        if token in ("\n", ";"):
            if tokens and (brackets[-1:] in ([], ["{"]) or len(tokens) > _LONGEST):
                if len(tokens) > 1 or tokens[0][0] != '"' or brackets:
                    found.append(Statement(tuple(tokens[:_LONGEST]), start, indent))
                tokens = []
        elif not match["comment"]:
            if not tokens:
                start, indent = line, match.start() - line_start
            tokens.append(_normal(match))
            if token in ("(", "[", "{"):
                brackets.append(token)
            elif token in (")", "]", "}") and brackets:
                brackets.pop()
        line += token.count("\n")
        if token == "\n":
            line_start = match.end()
    return found


def functions(code: Sequence[Statement]) -> list[Function]:
    found = []
    for index, statement in enumerate(code):
        if header := _HEADER.search(statement.code):
            name, parameters = (group for group in header.groups() if group is not None)
            rest = statement.tokens[len(statement.code[: header.end()].split()) :]
            openers = [at for token in ("{", "=>", ":") for at, each in enumerate(rest) if each == token]
            inline = rest[openers[0] + 1 :] if openers else ()
            body = [Statement(inline, statement.line, statement.indent + 1)] if inline else []
            for following in code[index + 1 :]:
                if following.indent <= statement.indent and following.tokens != ("{",):
                    break
                body.append(following)
            given = set(re.findall(r"\w+", parameters)) - {"self", "cls", "mut", "void"}
            body = [each for each in body if each.tokens not in (("{",), ("}",))]
            found.append(Function(name, statement.line, bool(given), body))
    return found


def enclosing(code: Sequence[Statement], index: int) -> list[Statement]:
    """The heads of the blocks around a statement, innermost first."""
    heads, indent = [], code[index].indent
    for statement in reversed(code[:index]):
        if not indent:
            break
        if statement.indent < indent and statement.tokens != ("{",):
            heads.append(statement)
            indent = statement.indent
    return heads


def _normal(match: re.Match[str]) -> str:
    if string := match["string"]:
        return '"' + string.strip(string[0])
    if number := match["number"]:
        return number.replace("_", "").removesuffix(".0")
    return _CONSTANTS.get(match[0], match[0])
