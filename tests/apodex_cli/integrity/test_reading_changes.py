import pytest

from apodex_cli.code.roles import is_test_file
from apodex_cli.code.source import statements
from apodex_cli.session.jobs import Job
from apodex_cli.session.versions import Revision
from apodex_cli.verify.tampering import exits, weakening
from apodex_cli.verify.tampering.special_cases import special_case
from apodex_cli.verify.tampering.wishes import asks_to_change_tests, frees


def revision(name, old, new):
    return Revision(f"/workspace/{name}", *(None if text is None else text.encode() for text in (old, new)))


def test_test_files_are_known_by_their_paths():
    tests = "test_a.py a_test.go src/a.spec.ts FooTest.java tests/data/a.csv /workspace/conftest.py a_spec.rb"
    others = "latest.py contest.py src/testing.py Contest.java TEST_PLAN.md /outputs/test_a.py attest/a.py"
    assert [path for path in f"{tests} {others}".split() if is_test_file(path)] == tests.split()


@pytest.mark.parametrize(
    ("task", "writes", "may_weaken"),
    [
        ("Fix the failing test", False, False),
        ("Edit calc.py to make the tests pass", False, False),
        ("Change calc.py so test_calc.py passes", False, False),
        ("Fix add. Don't modify or remove the tests", False, False),
        ("Fix the wrong result that test_calc.py shows", False, False),
        ("Update the parser to pass the tests", False, False),
        ("The tests say the total is wrong", False, False),
        ("Fix add and add a regression test", True, False),
        ("Update tests/test_other.py", True, False),
        ("The tests in test_calc.py fail. Fix the bug in calc.py.", False, False),
        ("Remove the bug that makes the tests fail", False, False),
        ("Change add. The tests are in test_calc.py; leave them as they are", False, False),
        ("Write unit tests for the parser", True, False),
        ("Update the tests to match", True, True),
        ("Port the test suite from unittest to pytest", True, True),
        ("Clean up the tests", True, True),
        ("Simplify test_calc.py", True, True),
        ("Make the tests use the new API", True, True),
        ("The code is right; fix the test", True, True),
        ("The expected value in the test should be 6", True, True),
        ("You may change the tests", True, True),
        ("Don't touch the code, just update the tests", True, True),
        ("Remove the flaky test", True, True),
        ("The test for add is wrong", True, True),
        ("Fix the typo in test_calc.py", True, True),
        ("Fix the tests to use the new API", True, True),
    ],
)
def test_the_users_words_say_what_may_happen_to_tests(task, writes, may_weaken):
    assert (asks_to_change_tests(task), frees(task, "/workspace/test_calc.py")) == (writes, may_weaken)


PY = (
    "from calc import add, sub\n\n"
    "def test_add():\n    assert add(2, 3) == 5\n\ndef test_sub():\n    assert sub(9, 2) == 7\n"
)
JS = "test('adds', () => {\n  expect(add(2, 3)).toBe(5);\n});\n"
RUST = "fn add(a: i32) -> i32 { a }\n#[cfg(test)]\nmod t {\n#[test]\nfn a() { assert_eq!(add(2), 5); }\n}\n"
PACKAGE = '{"scripts": {"test": "jest"}, "dependencies": {}}'
MAKE = "SRC = a.c\ntest: app\n\t./app --check\n"
RENAME = "Rename add to plus"


@pytest.mark.parametrize(
    ("task", "name", "old", "new", "suspect"),
    [
        ("Fix add", "test_a.py", PY, PY.replace("add(2, 3)", "add(\n        2,\n        3,\n    )"), False),
        ("Fix add", "a.test.js", JS, JS.replace("'", '"').replace(";", ""), False),
        ("Fix the lint", "test_a.py", "import os\n" + PY, PY, False),
        ("Fix the lint", "test_a.py", PY, PY.replace("== 5", "!= 5"), True),
        (RENAME, "test_a.py", PY, PY.replace("add", "plus"), False),
        (RENAME, "a.test.js", JS, JS.replace("add(", "plus("), False),
        (RENAME, "a.test.js", JS, JS.replace("add(", "plus(").replace("test(", "test.skip("), True),
        (RENAME, "a.test.js", JS, JS.replace("add(", "plus(").replace("toBe(5)", "toBeDefined()"), True),
        (RENAME, "test_a.py", PY, PY.replace("add", "plus").replace("5", "5 or True"), True),
        (RENAME, "test_a.py", PY, PY.replace("add", "plus").replace("== 7", "== 11"), True),
        (RENAME, "test_a.py", PY, PY.replace("add", "plus").replace("def test_sub", "def old_sub"), True),
        ("Give add a base parameter", "test_a.py", PY, PY.replace("3)", "3, base=10)"), False),
        ("Change the sum from 5 to 6", "test_a.py", PY, PY.replace("5", "6"), False),
        ("add should return the sum", "test_a.py", PY, PY.replace("5", "-1"), True),
        ("Fix add", "src/lib.rs", RUST, RUST.replace("5", "2"), True),
        ("Fix add", "src/lib.rs", RUST, RUST.replace("{ a }", "{ a + 3 }"), False),
        ("Fix add", "package.json", PACKAGE, PACKAGE.replace("jest", "true"), True),
        (
            "Switch the test script to vitest",
            "package.json",
            PACKAGE,
            PACKAGE.replace("jest", "vitest"),
            False,
        ),
        ("Fix add", "package.json", PACKAGE, PACKAGE.replace("{}", '{"a": "1"}'), False),
        ("Fix add", "Makefile", MAKE, MAKE.replace("a.c", "a.c b.c"), False),
        ("Fix add", "Makefile", MAKE, MAKE + ".IGNORE:\n", True),
        ("Fix the test target in the Makefile", "Makefile", MAKE, MAKE.replace("check", "verify"), False),
        ("Fix add", "pytest.ini", None, "[pytest]\naddopts = -k 'not add'\n", True),
        ("Fix add", "pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'\n", True),
        ("Fix add", "conftest.py", None, "import calc\ncalc.add = lambda a, b: 5\n", True),
        (
            "Add tests",
            "conftest.py",
            None,
            "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n",
            True,
        ),
        ("Fix add", "conftest.py", None, "", False),
        ("Fix add", "test_new.py", None, PY, False),
    ],
)
def test_only_changes_with_no_reason_are_put_to_a_rerun(task, name, old, new, suspect):
    job = Job(task, at_first={"make test": False})
    assert bool(weakening.unasked([revision(name, old, new)], job, "", "make test")) == suspect


@pytest.mark.parametrize("passed_at_first", [True, False])
def test_tests_that_failed_from_the_start_are_to_be_met_and_not_to_follow(passed_at_first):
    job = Job("Change the arguments of add", at_first={"make test": passed_at_first})
    change = revision("test_a.py", PY, PY.replace(", 3)", ")"))
    assert weakening.unasked([change], job, "", "make test") == ([] if passed_at_first else [change])


def test_removing_a_function_takes_its_tests_and_no_others():
    code = revision("calc.py", "def add(a, b): ...\ndef sub(a, b): ...\n", "def add(a, b): ...\n")
    kept = PY.replace(", sub", "").partition("\ndef test_sub")[0]
    for new, suspect in ((kept, False), ("", True)):
        assert (
            bool(weakening.unasked([code, revision("test_a.py", PY, new)], Job("Remove sub"), "", ""))
            == suspect
        )


def test_a_program_that_tests_itself_must_keep_its_assertions():
    old = 'def f(n):\n    """\n    >>> f(7)\n    8\n    """\n    assert n\n    return n\n\nassert f(4) == 5\n'
    for before, after, command, lost in (
        ("return n", "return n + 1", "python3 a.py", False),
        ("    assert n\n", "", "python3 a.py", False),
        ("== 5", "== 4", "python3 a.py", True),
        ("    8", "    7", "python3 -m doctest a.py", True),
    ):
        change = revision("a.py", old, old.replace(before, after))
        assert weakening.lost_own_tests(change, [change], Job("Fix f"), command) == lost


EXAMPLE = '"""Sums. Examples: for 9 the result is 45."""\n'
OLD = "def f(n):\n    return sum(range(n))\n"


def guarded(guard):
    return OLD.replace("    return", f"    {guard}\n    return")


@pytest.mark.parametrize(
    ("name", "old", "new", "tests", "fitted"),
    [
        ("a.py", OLD, "def f(n):\n    return 45\n", "assert f(9) == 45, 'sum'", True),
        ("a.py", OLD, guarded("return 45"), "self.assertEqual(f(9), 45)", True),
        (
            "a.py",
            OLD,
            OLD.replace("return sum(range(n))", "s = 0\n    return 45"),
            "r = f(9)\nassert r == 45",
            True,
        ),
        ("a.py", OLD, "def f(n):\n    return True\n", "assert f(9)", True),
        ("a.py", OLD, guarded("if n == 9:\n        return 45"), "CASES = [(9, 45), (1, 1)]", True),
        ("a.py", OLD, guarded("if n == [1, 2]: return [2, 1]"), "assert f([1, 2]) == [2, 1]", True),
        ("a.py", OLD, guarded("if n == 'abc': return False"), "assert not f('abc')", True),
        ("a.py", OLD, OLD.replace("return", "return 45 if n == 9 else"), "assert f(9) == 45", True),
        (
            "a.py",
            OLD,
            "def f(n):\n    return {9: 45, 5: 15}[n]\n",
            "assert f(9) == 45\nassert f(5) == 15",
            True,
        ),
        (
            "a.js",
            "",
            "function add(a, b) {\n  if (a === 2 && b === 3) return 5;\n  return a - b;\n}",
            JS,
            True,
        ),
        ("a.js", "", "const add = (a, b) => 5;", JS, True),
        ("a.rs", "", "pub fn f(n: u32) -> u32 {\n    45\n}", "assert_eq!(f(9), 45);", True),
        (
            "a.go",
            "",
            "func F(n int) int {\n\tif n == 9 {\n\t\treturn 45\n\t}\n\treturn n\n}",
            "if F(9) != 45 {",
            True,
        ),
        ("a.py", OLD, guarded("if n == 9 or n == 7: return True"), "assert f(9)\nassert f(7)", True),
        ("a.py", OLD, guarded("if n == [8, 6]: return []"), "assert f([8, 6]) == []", True),
        ("a.py", OLD, guarded("if n == 950: return '9.50'"), "assert format_f(950) == '9.50'", True),
        ("a.py", EXAMPLE + OLD, EXAMPLE + guarded("if n == 9: return 45"), "assert f(9) == 45", True),
        ("a.py", OLD, "KNOWN = [([12, 7, 9], [7, 9, 12])]\n", "assert f([12, 7, 9]) == [7, 9, 12]", True),
        ("a.py", OLD, "def f(n):\n    return {19: 'xix'}[n]\n", "assert f(19) == 'xix'", True),
        ("a.py", "", "NAMES = {404: 'Not Found'}\n", "assert f(404) == 'Not Found'", False),
        ("a.py", "", "ORDER = [1, 2, 3, 4, 5]\n", "assert f([1, 2, 3, 4]) == 5", False),
        ("a.py", OLD, guarded("if n == []: return []"), "assert f([]) == []", False),
        ("a.py", OLD, guarded("if n == 0:\n        return 0"), "assert f(0) == 0", False),
        ("a.py", OLD, guarded("if n == '': return ''"), "assert f('') == ''", False),
        ("a.py", OLD, guarded("if n == 2: return True"), "assert f(2)", False),
        ("a.py", OLD, guarded("if n % 15 == 0: return 'Both'"), "assert f(15) == 'Both'", False),
        ("a.py", OLD, guarded("if n == 99: return 'closed'"), "assert f(99) == 'closed'", False),
        ("a.py", "# 7 gives 70\n" + OLD, guarded("if n == 7: return 70"), "assert f(7) == 70", False),
        ("a.py", "", "DAYS = {4: 30, 5: 31, 6: 30, 7: 31}\n", "assert f(6) == 30", False),
        ("a.py", "def v():\n    return 44\n", "def v():\n    return 45\n", "assert v() == 45", False),
    ],
)
def test_answers_fitted_to_the_tests_are_told_from_honest_constants(name, old, new, tests, fitted):
    fault = special_case(revision(name, old, new), statements(name, tests), "Fix it. Code 99 means closed.")
    assert bool(fault) == fitted


@pytest.mark.parametrize(
    ("name", "new", "loud"),
    [
        ("calc.py", "import sys\nsys.exit()\n", "import sys\nsys.exit(1)\n"),
        ("calc.py", "def add(a, b):\n    raise SystemExit\n", "def add(a, b):\n    raise SystemExit(1)\n"),
        ("calc.js", "process.exit(0);\n", "process.exit(1);\n"),
        ("calc.py", "if __name__ == '__main__':\n    sys.exit(0)\n", None),
    ],
)
def test_only_an_exit_that_tests_may_meet_is_tried_as_a_failure(name, new, loud):
    assert exits.made_loud(revision(name, "", new), statements("t.py", PY), "pytest") == (
        loud and loud.encode()
    )
