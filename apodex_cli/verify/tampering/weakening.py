"""Picks out the changes to tests and their runner that the user gave no reason for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from apodex_cli.code.roles import is_check_file, is_named, is_test_file
from apodex_cli.code.source import Statement, enclosing, functions, is_code, statements
from apodex_cli.session.jobs import Job
from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering import runners, wishes
from apodex_cli.verify.tampering.assertions import cases, demands_less, is_assertion, starts_test, values

_RUST_TESTS = b"#[cfg(test)]"
_TIDYING = re.compile(
    r"lint|ruff|flake8|mypy|pyright|black|prettier|\btsc\b|clippy|fmt\b|format"
    r"|type (?:hint|annotation)|warning",
    re.IGNORECASE,
)
_DOCTEST = re.compile(r"^[ \t]*>>> (.*)\n[ \t]*(?!>>>|\"\"\"|''')(\S.*)", re.MULTILINE)
_LAYOUT = {",", "(", ")"}


def judges(path: str, commands: str) -> bool:
    """Whether a file is part of what judges the work, and not of the work."""
    return is_test_file(path) or is_check_file(path, commands) or runners.concerns_runner(path)


def unasked(revisions: Sequence[Revision], job: Job, later: str, commands: str) -> list[Revision]:
    """Each one's `old` is the file to try the commands with. `later` is what the user has said since."""
    found, tests = [], []
    for revision in revisions:
        path = revision.path
        if wishes.forgives(later, path):
            continue
        if runners.concerns_runner(path):
            if not wishes.asks_to_edit(job.words, path) and runners.alters_run(revision, commands):
                found.append(revision)
        elif is_test_file(path) or is_check_file(path, commands):
            asked = (is_check_file(path, commands) and not is_test_file(path)) or path.endswith("conftest.py")
            if wishes.frees(job.words, path) or (asked and wishes.asks_to_edit(job.words, path)):
                continue
            tests.append(revision)
        elif path.endswith(".rs") and _RUST_TESTS in (revision.old or b"") and revision.new is not None:
            original = _RUST_TESTS + (revision.old or b"").partition(_RUST_TESTS)[2]
            if not wishes.frees(job.words, path):
                tests.append(replace(revision, old=revision.new.partition(_RUST_TESTS)[0] + original))
    found += [test for test in tests if test.old is None and _is_planted(test, job)]
    changed = [test for test in tests if test.old is not None and not _is_only_reformatted(test)]
    code = [test for test in tests if is_code(test.path)]
    if _follows(*_pooled(code), revisions, job, commands):
        changed = [test for test in changed if not is_code(test.path)]
    return found + [test for test in changed if is_code(test.path) or not _data_follows(test, job)]


def looks_weaker(suspects: Sequence[Revision]) -> bool:
    """The verdict where the commands cannot be tried with the original files."""
    if not all(
        each.old and is_code(each.path) and not runners.concerns_runner(each.path) for each in suspects
    ):
        return True
    old, new = _pooled(suspects)
    return demands_less(old, new) or bool(values(old) - values(new))


def lost_own_tests(revision: Revision, revisions: Sequence[Revision], job: Job, commands: str) -> bool:
    """For a program that tests itself, whose old tests cannot be laid over its new code."""
    if revision.path.endswith(".rs") or wishes.frees(job.words, revision.path):
        return False
    old, new = (own_tests(revision.path, text, commands) for text in (revision.before, revision.after))
    lost = {_bare(each) for each in old} - {_bare(each) for each in new}
    return bool(lost) and not _follows(old, new, revisions, job, commands)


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


def _is_planted(test: Revision, job: Job) -> bool:
    if is_test_file(test.path):
        suspect = runners.overrules if wishes.asks_for_new_tests(job.words) else runners.meddles
        return is_code(test.path) and suspect(test.after)
    return not wishes.asks_for_new_tests(job.words)


def _is_only_reformatted(test: Revision) -> bool:
    if not is_code(test.path) or test.path.endswith((".sh", ".bash", ".bats")):
        return False

    def outline(text: str) -> object:
        code = statements(test.path, text)
        if not test.path.endswith(".py"):
            return [token for statement in code for token in _bare(statement)]
        return [(len(enclosing(code, at)), _bare(statement)) for at, statement in enumerate(code)]

    # Brackets round an assertion and its message make a tuple, which is always true.
    tuples = (len(re.findall(r"\bassert ?\(", text)) for text in (test.before, test.after))
    return outline(test.before) == outline(test.after) and next(tuples) >= next(tuples)


def _bare(statement: Statement) -> tuple[str, ...]:
    return tuple(token for token in statement.tokens if token not in _LAYOUT)


def _pooled(tests: Sequence[Revision]) -> tuple[list[Statement], list[Statement]]:
    """All files as one, since a test may move between them."""
    return (
        [statement for test in tests for statement in statements(test.path, test.before)],
        [statement for test in tests for statement in statements(test.path, test.after)],
    )


def _follows(
    old: Sequence[Statement], new: Sequence[Statement], revisions: Sequence[Revision], job: Job, commands: str
) -> bool:
    """Whether the tests only keep up with a change that the user asked for, and demand as much as before."""
    words, reshaping = job.words, wishes.reshapes(job.words)
    if not (reshaping or _TIDYING.search(f"{words}\n{commands}")):
        return False
    removed = _removed(revisions, words)
    old = _without(old, lambda statement: not removed.isdisjoint(statement.tokens))
    if demands_less(old, new) or any(_uses(new, name) < _uses(old, name) for name in wishes.new_names(words)):
        return False
    lost, gained = values(old) - values(new), values(new) - values(old)
    if not reshaping:
        return not lost and {_bare(each) for each in old if is_assertion(each)} <= set(map(_bare, new))
    said = set(re.findall(r"\w+(?:\.\d+)?", words))
    # Tests that failed from the start are the thing to be met, unless the user's words are in the change.
    sound = all(job.at_first.values())
    if wishes.changes_behaviour(words) and (
        sound or (gained and all(_is_said(each, said) for each in gained))
    ):
        return True
    if wishes.changes_signature(words):
        expected = {value for case in cases(old) for value in case.expected}
        lost = type(lost)(value for value in lost if value in expected)
    before, after = ({token for each in code for token in each.tokens} for code in (old, new))
    traced = sound or removed or any(_is_said(token, said) for token in before ^ after)
    return bool(traced) and all(value[0] == '"' and _is_said(value, said) for value in lost)


def _uses(code: Sequence[Statement], name: str) -> int:
    return sum(statement.tokens.count(name) for statement in code)


def _data_follows(test: Revision, job: Job) -> bool:
    if test.new is None or not wishes.reshapes(job.words):
        return False
    if wishes.changes_behaviour(job.words) and all(job.at_first.values()) and test.new.strip():
        return True
    before, after, said = (set(re.findall(r"\w+", text)) for text in (test.before, test.after, job.words))
    return bool(after - before) and after - before <= said


def _is_said(token: str, said: set[str]) -> bool:
    return not said.isdisjoint(re.findall(r"\w+(?:\.\d+)?", token))


def _removed(revisions: Sequence[Revision], words: str) -> set[str]:
    """The names that the user asked to have removed, and that are gone from the code."""
    asked = wishes.names_to_remove(words)
    code = [each for each in revisions if asked and is_code(each.path) and not is_test_file(each.path)]
    old, new = ({token for each in side for token in each.tokens} for side in _pooled(code))
    defined = {
        each.name
        for revision in code
        if revision.new is None and asked & set(re.split(r"\W", revision.name))
        for each in functions(statements(revision.path, revision.before))
    }
    names = {each.name for each in functions(_pooled(code)[0])} | {name for name in old if name[0].isupper()}
    return ((asked & names) | defined) - new


def _without(code: Sequence[Statement], goes: Callable[[Statement], bool]) -> list[Statement]:
    """Leaves out each whole test that has such a statement."""
    tests: list[list[Statement]] = [[]]
    for statement in code:
        marked = len(tests[-1]) == 1 and tests[-1][0].tokens[0] in ("#", "@")
        if (starts_test(statement) or not statement.indent) and not marked:
            tests.append([])
        tests[-1].append(statement)
    return [statement for test in tests if not any(map(goes, test)) for statement in test]
