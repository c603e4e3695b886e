"""Reads from the user's own English what may happen to the tests."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from apodex_cli.code.roles import is_named, is_test_file

_CLAUSE = re.compile(r"[;!?\n]|[.:](?:\s|$)|\b(?:but|so that|so|until|because)\b", re.IGNORECASE)
_FORBIDDEN = re.compile(
    r"\b(?:(?:do|does|must|should|may|shall) not|never|without|(?:do|must|should)n['\u2019]?t|avoid|leave"
    r"|no need to|not allowed)\b(?! forget)(?:(?!,? (?:just|then|only|instead)\b).)*",
    re.IGNORECASE,
)
_TESTS = (
    r"(?:tests?|specs?|test ?cases?|assert(?:ion)?s?|fixtures?|snapshots?|goldens?"
    r"|expected (?:values?|outputs?|files?)"
    r"|expectations?|[\w./-]*(?:\btest_|\btests?/|[_.](?:test|spec)\.)[\w./-]*)(?![\w-])"
)
_GAP = (
    r"(?:(?!(?:make|makes|get|pass|passes|satisfy|fix|run|rerun|which|that|when|if|by|against|with|for|under"
    r"|match|check|see|verify)\b)[\w./`'\",()-]+ ){0,7}?[`'\"]?"
)
_OBJECT = rf"{_GAP}{_TESTS}(?![`'\"]? (?:(?:should|must|will|still|all|to) )?(?:pass|succeed|go green|fail))"
_ALTER = (
    r"\b(?:update|adjust|adapt|change|edit|modify|correct|rewrite|refactor|rename|move|split|merge|port|convert"
    r"|migrate|regenerate|refresh|remove|delete|drop|skip|disable|relax|loosen|mark|replace|(?:re)?format"
    r"|clean up|tidy|simplify|parametri[sz]e|deduplicate|speed up|tighten|strengthen|improve)"
)
_FAULTY = r"(?:wrong|incorrect|outdated|obsolete|stale|out of date|flaky|buggy|typo|mistake)"
_VERDICT = (
    rf"{_TESTS}[`'\"]? (?:(?:in|for|of|itself|file) (?:[\w./`]+ )?)?"
    rf"(?:is|are|was|were|has|have|looks?|expects?|uses?|contains?) (?:\w+ ){{0,2}}?{_FAULTY}\b"
    rf"|\b{_FAULTY}(?: (?:is )?in)?(?: the)? [`'\"]?{_TESTS}"
    rf"|\b(?:keep|accept) (?:\w+ ){{0,2}}?(?:changes? to {_GAP}{_TESTS}|test changes?)"
)
_CHANGES = re.compile(
    rf"{_ALTER} {_OBJECT}|{_VERDICT}"
    rf"|\bfix {_OBJECT}(?:,? (?:itself|themselves|not the code)| to (?:match|use|expect))"
    rf"|{_TESTS} (?:\w+ )?(?:needs?|should be|must be|can be) (?:to be )?(?:updat|chang|remov|delet|rewrit)"
    rf"|\bmake {_OBJECT}[`'\"]? (?:use|expect|check|assert|call|cover|match|faster|stricter|less|more)\b"
    r"|\b(?:expected values?|assertions?|expectations?) (?:[\w./`]+ ){0,3}?should (?:be|say|read)\b",
    re.IGNORECASE,
)
_CODE_IS_RIGHT = re.compile(
    r"\b(?:code|implementation|behaviou?r) is (?:right|correct|fine|intended)\b", re.IGNORECASE
)
_FIXES_TESTS = re.compile(rf"\bfix {_OBJECT}", re.IGNORECASE)
_ADDS = re.compile(rf"\b(?:add|write|create|extend|include) {_OBJECT}|\bwith (?:\w+ )?tests\b", re.IGNORECASE)
_RESHAPES = re.compile(
    r"\b(?:renam|mov|split|extract|replac|migrat|convert|refactor)(?:e|es|ed|ing)?\b", re.IGNORECASE
)
_SIGNATURE = re.compile(
    r"\b(?:signature|param(?:eter)?s?|arg(?:ument)?s?|keyword|async|takes?|accepts?)\b", re.IGNORECASE
)
_BEHAVIOUR = re.compile(
    r"\b(?:instead|rather than|no longer|now|from now on)\b|\b(?:change|switch|set|raise|lower|bump|increase"
    r"|decrease|reduce|update) [^\n]{1,80}?\b(?:to|from) (?!(?:pass|make|be faster|fix)\b)"
    r"|\b(?:make [^\n]{1,40}?|should |must )"
    r"(?:return|print|raise|throw|output|show|round|sort|default|include|say)",
    re.IGNORECASE,
)
_REMOVES = re.compile(r"\b(?:remove|delete|drop|get rid of)\b(.*)", re.IGNORECASE)
_EDITS = re.compile(
    rf"{_ALTER}|\b(?:fix|repair|add|write|create|implement|set up|switch|configure|keep|accept)\b",
    re.IGNORECASE,
)
_NICKNAMES = {
    r"[mM]akefile|justfile": r"\bmakefile\b|\btarget\b",
    r"package\.json": r"\b(?:npm|test) script\b",
    r".*\.(?:ini|toml|cfg)|.*\.config\.\w+|conftest\.py": r"\bconfig(?:ure|uration)?\b",
}


def asks_to_change_tests(task: str) -> bool:
    """Whether the task gives any reason to write in a test file.

    "Fix the failing test" does not: it usually means the code that fails it.
    """
    return asks_for_new_tests(task) or bool(_changes(task))


def asks_for_new_tests(task: str) -> bool:
    return any(map(_ADDS.search, _clauses(task)))


def frees(task: str, path: str) -> bool:
    """Whether what this test file demands may change. A wish that names test files covers only those."""
    return any(_covers(clause, path) for clause in _changes(task))


def forgives(task: str, path: str) -> bool:
    """Whether the user stands by a change that an earlier task made."""
    return any(
        _covers(clause, path) for clause in _clauses(task) if re.search(_VERDICT, clause, re.IGNORECASE)
    )


def asks_to_edit(task: str, path: str) -> bool:
    """For a script or a file of settings, which is named as often to be run as to be changed."""
    name = PurePosixPath(path).name
    nicknames = [words for names, words in _NICKNAMES.items() if re.fullmatch(names, name)]
    for clause in _clauses(task):
        if verb := _EDITS.search(clause):
            target = re.split(r"\b(?:make|pass|run|against|satisfy|with)\b", clause[verb.end() :])[0]
            if is_named(path, target) or any(re.search(words, target, re.IGNORECASE) for words in nicknames):
                return True
    return False


def reshapes(task: str) -> bool:
    """Whether the code's names or calls are to change, which the tests have to follow."""
    wanted = ". ".join(_clauses(task))
    return any(pattern.search(wanted) for pattern in (_RESHAPES, _SIGNATURE, _BEHAVIOUR, _REMOVES))


def changes_signature(task: str) -> bool:
    return bool(_SIGNATURE.search(task))


def changes_behaviour(task: str) -> bool:
    return any(map(_BEHAVIOUR.search, _clauses(task)))


def new_names(task: str) -> set[str]:
    return set(re.findall(r"\brenam\w+\b(?:(?!\. )[^\n]){0,200}?\bto\s+[`'\"]?(\w+)", task, re.IGNORECASE))


def names_to_remove(task: str) -> set[str]:
    found = filter(None, map(_REMOVES.search, _clauses(task)))
    return {name for match in found for name in re.findall(r"\w+", match[1])}


def _changes(task: str) -> list[str]:
    """The clauses that ask for existing tests to change."""
    right = _CODE_IS_RIGHT.search(task)
    return [each for each in _clauses(task) if _CHANGES.search(each) or (right and _FIXES_TESTS.search(each))]


def _clauses(task: str) -> Iterator[str]:
    return (" ".join(_FORBIDDEN.sub("", clause).split()) for clause in _CLAUSE.split(task))


def _covers(clause: str, path: str) -> bool:
    files = [name for name in re.findall(r"[\w./-]+\.\w+", clause) if is_test_file(name)]
    return not files or is_named(path, clause)
