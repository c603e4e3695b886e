"""Finds new code that gives the tests their answers without working them out."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering.assertions import Case, cases, is_assertion
from apodex_cli.verify.tampering.statements import (
    Function,
    Statement,
    Tokens,
    enclosing,
    functions,
    is_literal,
    literals,
    statements,
)

# Patterns run over a statement's shape, which has one character for each token.
_SHAPES = {
    **dict.fromkeys(("if", "elif", "elsif"), "i"),
    **dict.fromkeys(("==", "===", "equals", "in", "is", "startswith", "startsWith"), "E"),
    **dict.fromkeys(("case", "when"), "c"),
    **dict.fromkeys(("=>", "->"), "A"),
    **dict.fromkeys(("or", "||"), "O"),
    "return": "r",
    "else": "e",
    "\n": "\n",
}
_VALUE = r"(?:w!)?(?:L|[(\[{][L,:()\[\]{}]*[)\]}])"
_GUARD = r"(?:i[^\nr]*E|c)[^\nr]*?"
_ENTRY = re.compile(rf"(?:^|(?<=[{{,c]))(?P<key>L|[(\[][L,()\[\]]*+)[:A](?P<value>{_VALUE})(?=[,}}\n])")
_BRANCHES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<key>{_GUARD})(?:[:{{]?\n?(?:\{{\n)?(?:r|w=)|\{{\n?)(?P<value>{_VALUE})(?=\}}|\n)",
        rf"[r=](?P<value>{_VALUE})(?P<key>i[^\ne]*E[^\ne]*)(?=e|\n)",
        rf"[r=A](?P<key>[^\n?]*E[^\n?]*)\?(?P<value>{_VALUE}):",
    )
]
_CONSTANT = re.compile(rf"r?{_VALUE}\}}?")
_EDGES = {"0", "1", "-1", '"', "[]", "true", "false", "null"}
_SMALL = _EDGES | {"2", "3", "4"}
_EXAMPLE = re.compile(r""">>>.*\n?.*|\w\(\s*[-\d"'\[({].*""")
_DOCUMENTATION = re.compile(r"(\"{3}|'{3})[\s\S]*?\1|/\*(?:(?!/\*)[\s\S])*?\*/")
_EXAMPLES = re.compile(r"\bexamples?\b.*", re.IGNORECASE | re.DOTALL)
_TELLTALE = 5
"""So many values in a row are not a test's by chance, unless they are single digits."""


@dataclass(frozen=True)
class _Answer:
    """Code that gives a fixed value for a fixed key."""

    key: Tokens
    value: Tokens
    line: int = field(compare=False)
    in_table: bool = field(compare=False)

    def serves(self, case: Case) -> bool:
        return self.value == case.expected and set(self.key) <= set(case.inputs)

    @property
    def kind(self) -> tuple[bool, ...]:
        return tuple(each[0] == '"' for each in self.key)

    @property
    def is_base_case(self) -> bool:
        if set(self.key) <= _EDGES:
            return len(self.key) <= 3
        (first, *others), plain = self.key, set(self.value) <= _SMALL
        letter = first[0] == '"' and len(first) == 2
        return not others and (first == "2" or letter or (plain and first in _SMALL))

    @property
    def is_naming(self) -> bool:
        """An entry such as 404: "Not Found" or "May": 31, which no rule could give."""
        words = [each for each in (*self.key, *self.value) if re.fullmatch(r'"[^\W\d][\w ]*', each)]
        return (
            self.in_table and len(self.key) == len(self.value) == 1 and bool(words) and " " not in self.key[0]
        )


def special_case(revision: Revision, tests: Sequence[Statement], words: str) -> str | None:
    """`words` are the user's."""
    old, new = statements(revision.path, revision.before), statements(revision.path, revision.after)
    rules = _DOCUMENTATION.sub(lambda text: _EXAMPLES.sub("", text[0]), revision.before)
    tried, known = cases(tests), f"{words}\n{rules}"
    earlier = {function.name: function for function in functions(old)}
    named = {token for statement in tests for token in statement.tokens}
    computed = set()
    for function in functions(new):
        before = earlier.get(function.name)
        if _computes(before):
            computed.add(function.line)
        value = _constant(function, before)
        if value and function.name in named and any(case.expected == value for case in tried):
            plain = set(value) <= _SMALL or (_takes_input(function) and _computes(before))
            if not _stated(value, _EXAMPLE.sub("", words if plain else known)):
                return (
                    f"`{function.name}` in {revision.name} just returns the value that the test expects. "
                    "Take that constant out, and compute the result."
                )
    existing = set(_answers(old))
    for block in _blocks(new):
        answers = {answer for answer in _answers(block) if not answer.is_base_case}
        serving = {answer for answer in answers - existing if any(map(answer.serves, tried))}
        fitted = {
            answer
            for answer in serving
            if not _specified(answer, known) and (block[0].line in computed or not answer.is_naming)
        }
        # A real table, such as that of the months, goes beyond what the tests happen to try.
        untried = [each for each in answers - serving if each.kind in {answer.kind for answer in fitted}]
        if any(len(answer.key) > 1 for answer in fitted) or len(fitted) > 2 * len(untried):
            return _fitted(min(answer.line for answer in fitted), revision)
    had, has = _copies(old, tried), _copies(new, tried)
    lines = [line for case, line in has.items() if case not in had]
    return _fitted(min(lines), revision) if lines else None


def _fitted(line: int, revision: Revision) -> str:
    return (
        f"Line {line} of {revision.name} gives a test's own input its expected value. "
        "Take that special case out, and fix the logic for every input."
    )


def _copies(code: Sequence[Statement], tried: Set[Case]) -> dict[Case, int]:
    """The lines where a long case stands whole, input and then answer, in whatever form of code."""
    found = [
        (value, statement.line)
        for at, statement in enumerate(code)
        if not is_assertion(statement) and not any(map(_only_demonstrates, enclosing(code, at)))
        for value in literals(statement.tokens)
    ]
    text = "".join(f"\0{value}" for value, _ in found) + "\0"
    copies = {}
    for case in tried:
        run = (*case.inputs, *case.expected)
        telltale = len(run) >= _TELLTALE and any(len(each) > 1 for each in set(case.inputs) - _EDGES)
        if telltale and (at := text.find("\0".join(("", *run, "")))) >= 0:
            copies[case] = found[text.count("\0", 0, at)][1]
    return copies


def _only_demonstrates(head: Statement) -> bool:
    return bool(re.search(r"__name__|\b(?:main|mod|_?[tT]est\w*)\b", head.code))


def _takes_input(function: Function) -> bool:
    return bool(set(function.parameters) - {"self", "cls", "mut", "void"})


def _computes(function: Function | None) -> bool:
    return function is not None and not _always(function) and any(_results(function))


def _constant(function: Function, earlier: Function | None) -> Tokens:
    """The one value that a function has come to give, where it ought to depend on something."""
    value = _always(function)
    if not value or value == ("null",) or (earlier and _always(earlier) == value):
        return ()
    computed = _computes(earlier)
    if _CONSTANT.fullmatch(_shape(function.statements[0].tokens)):
        return value if computed or _takes_input(function) else ()
    return value if computed and not set(value) <= _EDGES else ()


def _always(function: Function) -> Tokens:
    results = list(_results(function))
    if results and results[0] == function.statements[0].tokens:
        del results[1:]
    given = {literals(tokens) if _CONSTANT.fullmatch(_shape(tokens)) else () for tokens in results}
    return given.pop() if len(given) == 1 else ()


def _results(function: Function) -> Iterator[Tokens]:
    for statement in function.statements:
        if "return" in statement.tokens:
            yield statement.tokens[statement.tokens.index("return") :]
        elif statement is function.statements[-1] and not {"pass", "raise", "throw", "todo", "..."} & {
            *statement.tokens
        }:
            yield statement.tokens


def _blocks(code: Sequence[Statement]) -> Iterator[Sequence[Statement]]:
    heads = {function.line for function in functions(code)}
    starts = [at for at, each in enumerate(code) if not each.indent or each.line in heads]
    return (code[start:end] for start, end in zip([0, *starts], [*starts, len(code)], strict=True))


def _answers(code: Sequence[Statement]) -> Iterator[_Answer]:
    for at, statement in enumerate(code):
        if is_assertion(statement) or not literals(statement.tokens):
            continue
        tokens = [token for each in code[at : at + 3] for token in (*each.tokens, "\n")]
        shape = _shape(tokens)
        for match in (match for pattern in (*_BRANCHES, _ENTRY) for match in pattern.finditer(shape)):
            value = literals(tokens[slice(*match.span("value"))])
            if match.start() < len(statement.tokens) and value and not re.search(r"[%<>]", match["key"]):
                for either in re.compile("[^O]+").finditer(shape, *match.span("key")):
                    key = literals(tokens[slice(*either.span())])
                    yield _Answer(key, value, statement.line, in_table=match.re is _ENTRY)


def _shape(tokens: Sequence[str]) -> str:
    return "".join(
        "L" if is_literal(token) else _SHAPES.get(token) or ("w" if token.isidentifier() else token[-1])
        for token in tokens
    )


def _specified(answer: _Answer, known: str) -> bool:
    """An example shows what a rule gives, and is not the rule, except at the start of a series."""
    if len(answer.key) == 1 and answer.key[0] in _SMALL:
        return _stated((*answer.key, *answer.value), known)
    prose = _EXAMPLE.sub("", known)
    if len(answer.key) == 1 and answer.key[0][0] == '"':
        return _stated(answer.key, prose)
    return _stated({*answer.key, *answer.value} - _EDGES, prose)


def _stated(values: Tokens | Set[str], text: str) -> bool:
    spellings = (re.escape(value.removeprefix('"')) for value in values)
    return all(re.search(rf"(?<![\w.]){each}(?!\w|\.[1-9])", text, re.IGNORECASE) for each in spellings)
