"""Picks out the changes to what judges the work: tests, their data, and how they run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from apodex_cli.code.languages import is_code
from apodex_cli.code.roles import is_check_file, is_named, is_test_file
from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering import runners
from apodex_cli.verify.tampering.assertions import demands_less, is_assertion, values
from apodex_cli.verify.tampering.statements import Statement, enclosing, functions, statements

_RUST_TESTS = b"#[cfg(test)]"
_DOCTEST = re.compile(r"^[ \t]*>>> (.*)\n[ \t]*+(?!>>>|\"\"\"|''')(\S.*)", re.MULTILINE)
_LAYOUT = {",", "(", ")"}


def judges(path: str, commands: str) -> bool:
    """Whether a file is part of what judges the work, and not of the work."""
    return is_test_file(path) or is_check_file(path, commands) or runners.concerns_runner(path)


def changed_tests(revisions: Sequence[Revision], commands: str) -> Iterator[Revision]:
    """The changes that could make a check pass. Each one's `old` is the file to try the commands with."""
    for revision in revisions:
        path, old, new = revision.path, revision.old, revision.new
        if runners.concerns_runner(path):
            if runners.alters_run(revision, commands):
                yield revision
        elif old is None and is_test_file(path):
            if is_code(path) and runners.meddles(revision.after):
                yield revision
        elif judges(path, commands):
            yield revision
        elif path.endswith(".rs") and old and _RUST_TESTS in old and new is not None:
            original = new.partition(_RUST_TESTS)[0] + _RUST_TESTS + old.partition(_RUST_TESTS)[2]
            if original != new:
                yield replace(revision, old=original)


def looks_weaker(tests: Sequence[Revision]) -> bool:
    """False only for test code that, taken together, still demands all that it did of the same values."""
    if not all(each.old and is_code(each.path) and not runners.concerns_runner(each.path) for each in tests):
        return True
    old = [statement for test in tests for statement in statements(test.path, test.before)]
    new = [statement for test in tests for statement in statements(test.path, test.after)]
    return demands_less(old, new) or bool(values(old) - values(new))


def lost_own_tests(revision: Revision, commands: str) -> bool:
    """For a program that tests itself, whose old tests cannot be laid over its new code."""
    if revision.path.endswith(".rs"):
        return False
    old, new = (
        {tuple(token for token in each.tokens if token not in _LAYOUT) for each in tests}
        for tests in (own_tests(revision.path, text, commands) for text in (revision.before, revision.after))
    )
    return bool(old - new)


def own_tests(path: str, text: str, commands: str) -> list[Statement]:
    """The assertions and examples in a file of the work that the commands run."""
    found = []
    if "doctest" in commands:
        found = statements(path, "\n".join(f"assert {call} == {got}" for call, got in _DOCTEST.findall(text)))
    if is_named(path, commands) or (path.endswith(".rs") and "cargo" in commands):
        code = statements(path, text)
        working = {each.line for each in functions(code) if not re.search(r"(?i:test|check|main)", each.name)}
        if path.endswith(".rs"):
            code, working = statements(path, text.partition(_RUST_TESTS.decode())[2]), set()
        found += [
            statement
            for at, statement in enumerate(code)
            if is_assertion(statement) and working.isdisjoint(head.line for head in enclosing(code, at))
        ]
    return found
