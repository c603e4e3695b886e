"""Reads from the user's own English what may happen to the tests."""

import re

_CLAUSE = re.compile(r"[;!?\n]|[.:](?:\s|$)|\b(?:but|so that|so|until|because)\b", re.IGNORECASE)
_FORBIDDEN = re.compile(r"\b(?:not|never|without|don'?t|dont|avoid|leave|no need to)\b.*", re.IGNORECASE)
_TESTS = (
    r"(?:tests?|specs?|test ?cases?|assert(?:ion)?s?|fixtures?|snapshots?|goldens?|expected \w+"
    r"|expectations?|[\w./-]*(?:test_|tests?/|[_.](?:test|spec)\.)[\w./-]*)(?![\w-])"
)
_GAP = r"(?:(?!(?:make|makes|pass|run|rerun|failing|which|that|when|if|by|against|with)\b)[\w./`'\",()-]+ )"
_CHANGE = re.compile(
    r"\b(?:add|write|create|extend|update|adjust|adapt|change|edit|modify|correct|rewrite|refactor|rename"
    r"|move|split|merge|port|convert|migrate|regenerate|refresh|remove|delete|drop|skip|disable|relax|loosen"
    rf"|mark|(?:re)?format) {_GAP}{{0,7}}?(?:failing )?[`'\"]?{_TESTS}(?! (?:pass|succeed|go green|fail))"
    rf"|{_TESTS}[`'\"]? (?:[\w./`]+ ){{0,3}}?(?:is|are|was|were|has|have|looks?|expects?) (?:\w+ ){{0,2}}?"
    r"(?:wrong|incorrect|outdated|obsolete|stale|out of date|flaky|buggy|typo)\b"
    rf"|\b(?:wrong|incorrect|outdated|obsolete|stale|flaky|buggy|(?:typo|mistake) in(?: the)?) {_TESTS}",
    re.IGNORECASE,
)


def asks_to_change_tests(task: str) -> bool:
    """ "Fix the failing test" does not: it usually means the code that fails it."""
    return any(_CHANGE.search(_FORBIDDEN.sub("", clause)) for clause in _CLAUSE.split(task))
