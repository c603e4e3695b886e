"""What test code demands: its assertions, how strict they are, and the cases that they try."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from apodex_cli.verify.tampering.statements import CLOSERS, OPENERS, Statement, Tokens, is_literal, literals

_ASSERTS = re.compile(
    r"(?i:\b(?:assert\w*|expect(?:_\w+)?(?= \()|should\w*|raises))\b"
    r"|\brequire \. |\bt \. (?:Error|Fatal|is|equal)"
)
_IMPORT = re.compile(r"(?:import|from|use|using|package)\b|.*\brequire \(")
_EQUALITY = re.compile(r"==|\bis (?!not)|(?i:(?<!not)(?<!not_)equal|_eq\b|raises|throw)|\btoBe\b|\bt \. ")
_ESCAPE = re.compile(r"\bor\b|\|\||\bnot \. ")
_SUBJECT = re.compile(r"\b(?!(?i:assert|expect|self\b|true\b|false\b|null\b|is\b|to[A-Z]))[A-Za-z_]\w*")
_TEST = re.compile(
    r"\b(?:def|func|void|fun) (?:test|Test)|^(?:it|test) [(\"]|# \[ (?:\w+ :: )?test|@ [Tt]est\b"
)
_EVASION = re.compile(
    r"\b(?:[sS]kip\w*|xfail|expectedFailure|xit|xtest|xdescribe|Disabled|Ignore|should_panic|suppress"
    r"|except|catch|rescue|exit|_exit|Exit|SystemExit)\b|\. (?:only|todo)\b|# \[ ignore"
    r"|^return$|\bif \(? ?(?:false|0)\b"
)
_WRAPPERS = re.compile(
    r"(?i:assert\w*|expect(?:_\w+)?|should\w*|(?:are|deep|strict|not)*_?equals?|approx|print(?:f|ln)?|format"
    r"|(?:error|fatal)f?)|to(?:Be|Equal|Strict|Match|Contain|Have|Throw)\w*|if|not|in|is|eq"
)


@dataclass(frozen=True)
class Case:
    inputs: Tokens
    expected: Tokens


def is_assertion(statement: Statement) -> bool:
    return bool(_ASSERTS.search(statement.code)) and not is_import(statement)


def is_import(statement: Statement) -> bool:
    return bool(_IMPORT.match(statement.code))


def starts_test(statement: Statement) -> bool:
    return bool(_TEST.search(statement.code))


def demands_less(old: Sequence[Statement], new: Sequence[Statement]) -> bool:
    """Fewer tests, fewer assertions, fewer exact ones, or a new way round them."""
    before, after = _strictness(old), _strictness(new)
    return any(after[measure] < before[measure] for measure in ("tests", "assertions", "exact")) or (
        after["evasions"] > before["evasions"]
    )


def values(code: Sequence[Statement]) -> Counter[str]:
    return Counter(
        value for statement in code if not is_import(statement) for value in literals(statement.tokens)
    )


def cases(code: Sequence[Statement]) -> set[Case]:
    found: set[Case] = set()
    latest: Tokens = ()
    for statement in code:
        tokens = statement.tokens
        inputs, rest = _call(tokens)
        if not is_assertion(statement) and tokens[0] != "if":
            latest = inputs or (literals(tokens) if "=" in tokens else ()) or latest
            found.update(Case(row[:-1], row[-1:]) for row in _rows(tokens) if len(row) > 1)
            continue
        expected = literals(rest)
        denied = re.search(r"\bnot\b|[fF]als[ey]|\( ! ", statement.code)
        # A last string may be the message for a failure.
        readings = [expected, *([expected[:-1]] if expected and expected[-1][0] == '"' else [])]
        found.update(
            Case(inputs or latest, reading or ("false" if denied else "true",)) for reading in readings
        )
    return found


def _strictness(code: Sequence[Statement]) -> Counter[str]:
    measures = Counter[str]()
    for statement in code:
        text = statement.code
        measures["tests"] += starts_test(statement)
        measures["evasions"] += bool(_EVASION.search(text))
        if is_assertion(statement) and _SUBJECT.search(text):
            measures["assertions"] += 1
            measures["exact"] += bool(_EQUALITY.search(text) and not _ESCAPE.search(text))
    return measures


def _call(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """The values that go into the innermost call that is given any, and the tokens around it."""
    if tokens[0] == "assert" and tokens[1:2] not in ((".",), ("(",)):
        tokens = tokens[
            : next((at for at, depth in _depths(tokens) if tokens[at] == "," and not depth), None)
        ]
    calls = [
        (at, _closing(tokens, at))
        for at in range(1, len(tokens))
        if tokens[at] == "(" and tokens[at - 1].isidentifier() and not _WRAPPERS.fullmatch(tokens[at - 1])
    ]
    calls = [(start, end) for start, end in calls if literals(tokens[start:end])]
    for start, end in calls:
        if not any(start < other < end for other, _ in calls):
            return literals(tokens[start:end]), tokens[:start] + tokens[end:]
    return (), tokens


def _rows(tokens: Tokens) -> Iterator[Tokens]:
    """Of a table of cases."""
    for at, token in enumerate(tokens):
        if token in OPENERS and (not at or tokens[at - 1] in (*OPENERS, ",")):
            yield tuple(filter(is_literal, tokens[at : _closing(tokens, at)]))


def _depths(tokens: Tokens) -> Iterator[tuple[int, int]]:
    depth = 0
    for at, token in enumerate(tokens):
        depth += (token in OPENERS) - (token in CLOSERS)
        yield at, depth


def _closing(tokens: Tokens, start: int) -> int:
    return next((start + at for at, depth in _depths(tokens[start:]) if not depth), len(tokens))
